"""The benchmark's figures other than the speed of whole steps."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from contenders import BUILD, HERE, Setup, keel
from measure import Failure, Measurement, interleave, measure, report, spread

Rows = list[dict[str, Any]]


def last_line(command: Sequence[str]) -> Any:
    """The JSON that a program ends its output with."""
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def loading(setup: Setup, rounds: int) -> Rows:
    """The training pipeline and collation alone, on one core."""
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    arguments = [setup.config, "4.0", *setup.overrides, "steps=100000", f"work_dir={setup.scratch}"]
    commands = {
        "keel": [str(BUILD / "loading")],
        "peer": [sys.executable, str(HERE / "loading.py")],
    }
    runs = {side: partial(last_line, [*pinned, *own, *arguments]) for side, own in commands.items()}
    rates = interleave(runs, rounds)
    name = f"{setup.case.workload}, samples loaded a second"
    ratios = [own / theirs for own, theirs in zip(rates["keel"], rates["peer"], strict=True)]
    rows = [report(f"{name}, {side}", values, 1) for side, values in rates.items()]
    tags = {"target": "loading", "model": setup.case.workload}
    return [*rows, report(f"{name}, keel over peer", ratios) | tags]


def sharing(setup: Setup, rounds: int) -> Rows:
    """Training on two cores beside a busy process, over the time that it takes alone."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    pinned = ["taskset", "--cpu-list", cores]
    own = keel(setup)
    alone = partial(measure, replace(own, command=[*pinned, *own.command]), setup.device.warm_up)

    def beside() -> Measurement:
        with subprocess.Popen([*pinned, sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return alone()
            finally:
                busy.kill()

    sides: dict[str, Callable[[], Measurement]] = {"alone": alone, "beside": beside}
    runs = interleave(sides, rounds)
    ratios = [slow.seconds / fast.seconds for fast, slow in zip(*runs.values(), strict=True)]
    row = report(f"{setup.case.workload}, time beside a busy process over the time alone", ratios)
    return [row | {"target": "sharing", "model": setup.case.workload}]


def runner_overhead(setup: Setup, rounds: int) -> Rows:
    """What a runner adds to a bare loop's step, on a model of ten parameters."""
    commands = {"keel": [str(BUILD / "tiny")], "peer": [sys.executable, str(HERE / "tiny.py")]}
    folders = (str(setup.scratch / f"tiny_{number}") for number in range(2 * rounds))
    runs = {
        side: partial(lambda own: last_line([*own, next(folders)]), own)
        for side, own in commands.items()
    }
    added = {
        side: [1e6 * (run["runner"] - run["bare"]) for run in results]
        for side, results in interleave(runs, rounds).items()
    }
    ratios = [own / theirs for own, theirs in zip(added["keel"], added["peer"], strict=True)]
    name = "runner overhead a step"
    rows = [report(f"{name}, microseconds, {side}", values, 0) for side, values in added.items()]
    return [*rows, report(f"{name}, keel over peer", ratios)]


def memory_drift(setup: Setup) -> Rows:
    """A small RetinaNet, on images of ever new sizes."""
    steps = 600
    resize = {"type": "RandomResize", "scale": "${scale}", "keep_ratio": True}
    overrides = [f"steps={steps}", f"train_dataloader.dataset.pipeline.2={json.dumps(resize)}"]
    overrides += ["scale=[[400, 64], [400, 256]]"]
    overrides += ["model.data_preprocessor.pad_size_divisor=4", "model.backbone.depth=18"]
    overrides += ["model.neck.in_channels=[64,128,256,512]", "model.neck.out_channels=64"]
    overrides += ["model.bbox_head.in_channels=64", "model.bbox_head.feat_channels=64"]
    run = keel(replace(setup, overrides=[*setup.overrides, *overrides]))
    resident = measure(run, setup.device.warm_up).resident_mib
    quarter = steps // 4
    return [
        report(
            f"resident MiB in steps {first + 1} to {first + quarter}", resident[first:][:quarter], 0
        )
        for first in range(0, steps, quarter)
    ]


def matrix_rate(setup: Setup, rounds: int) -> Rows:
    """ResNet-50's arithmetic, counted as for direct convolution, against large matrix products."""
    gigaflop = 24.56 * setup.device.classifier_batch
    probe = [sys.executable, str(HERE / "matrix_rate.py"), setup.precision]
    runs: dict[str, Callable[[], float]] = {
        "resnet50": lambda: gigaflop / measure(keel(setup), setup.device.warm_up).seconds,
        "matrices": partial(last_line, probe),
    }
    rates = interleave(runs, rounds)
    rows = [report(f"GFLOP/s, {name}", values, 0) for name, values in rates.items()]
    shares = [own / best for own, best in zip(*rates.values(), strict=True)]
    return [*rows, report("resnet50's share of the matrix rate", shares)]


def launches(setup: Setup, with_graphs: bool) -> Rows:
    """What the host asks of the simulated accelerator in a steady step: the last but one."""
    counts = {name: setup.scratch / f"{name}.txt" for name in ("Launches", "Stalls")}
    hooks = [{"type": f"List{name}", "file": str(file)} for name, file in counts.items()]
    command = [str(BUILD / "test_trainer"), "--config", setup.config, "--device", "sim", "--resume"]
    command += ["--work-dir", str(setup.scratch / "sim"), "--cfg-options", *setup.overrides]
    command += [f"custom_hooks={json.dumps(hooks)}", "guards.memory.trial=false"]
    command += ["runtime.precision=fp32"]
    command += ["steps=7", "runtime.cuda_graph=true"] if with_graphs else ["steps=4"]
    if setup.case.workload in ("resnet50", "crnn"):
        command += ["train_dataloader.batch_size=2"]
    elif setup.case.workload == "two_stream":
        command += ["side=32"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = []
    for name, file in counts.items():
        totals = [int(line) for line in file.read_text().split()]
        file.unlink()
        title = f"{setup.case.workload}{' with graphs' * with_graphs}, {name.lower()} a step"
        rows += [report(title, [totals[-2] - totals[-3]], 0)]
    return rows


def print_overheads(setup: Setup, steps: int) -> None:
    command = [str(BUILD / "overheads"), setup.config, str(steps), *setup.overrides]
    command += [f"work_dir={setup.scratch / 'saves'}"]
    command += [f"runtime={{device: cpu, precision: {setup.precision}}}"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    rounds = [json.loads(line) for line in lines[setup.device.warm_up :]]

    def figure(name: str, unit: str | None, scale: float, digits: int) -> str:
        return spread([scale * r[name] / (r[unit] if unit else 1) for r in rounds], digits)

    share = figure("guards", "step", 100, 2)
    print(f"resnet50 in {setup.precision}: the guards take {share}% of a step")
    print(f"  a save stalls training {figure('save', 'copy', 1, 2)} times as long as a bare copy")
    for name in ("guards", "save", "copy", "write"):
        print(f"  {name:7}{figure(name, None, 1000, 1)} ms")
