"""Times whole training steps of Keel beside its Python peers, and writes build/bench.json."""

import argparse
import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import clips
import coco
import costs
import images
import kitti
import predicting
import validating
from contenders import (
    COMPARISONS,
    DEVICES,
    HEADLINE,
    OTHERS,
    PEERS,
    REAL_TIME,
    ROOT,
    Setup,
    classifies,
    keel,
    set_up,
    stock,
    tuned,
)
from measure import Contender, Failure, Measurement, interleave, measure, spread
from results import Results
from targets import print_summary

#: BEiT's pipeline is PSPNet's, and Faster R-CNN's is RetinaNet's.
PIPELINES = (
    "stock",
    *(f"{name}-stock" for name in ("retinanet", *REAL_TIME, "pspnet", "dbnet", "crnn", "csn")),
)
SHARING = ("tuned", "rtmdet-tuned")
GRAPHED = ("stock", "retinanet-stock", "faster_rcnn-stock")
SIMULATED = (
    "stock",
    *(f"{name}-stock" for name in (*HEADLINE[1:], *OTHERS)),
    "two_stream-tuned",
)


def summarize(setup: Setup, own: list[Measurement], theirs: list[Measurement]) -> dict[str, Any]:
    case = setup.case
    pairs = list(zip(own, theirs, strict=True))
    speedups = [peer.seconds / run.seconds for run, peer in pairs]
    row: dict[str, Any] = {
        "workload": case.workload + ("_two_processes" if case.processes == 2 else ""),
        "device": setup.device.name,
        "peer": case.peer,
        "precision": setup.precision,
        "peer_precision": "fp32" if case.peer == "stock" else setup.precision,
        "speedup": statistics.median(speedups),
        "speedups": speedups,
        "launch_ratios": [run.first_step / peer.first_step for run, peer in pairs],
        "memory_ratios": [run.peak_mib / peer.peak_mib for run, peer in pairs],
    }
    print(f"{row['workload']} in {setup.precision}: {spread(speedups, 2)} x the {case.peer} peer")
    for side, runs in (("keel", own), ("peer", theirs)):
        times = [1000 * run.seconds for run in runs]
        peaks = [run.peak_mib for run in runs]
        firsts = [run.first_step for run in runs]
        row[f"{side}_step_ms"] = statistics.median(times)
        row[f"{side}_peak_mib"] = max(peaks)
        row[f"{side}_first_step_s"] = statistics.median(firsts)
        print(f"  {side}  {spread(times, 1)} ms a step, peak {spread(peaks, 0)} MiB,", end=" ")
        print(f"first step done after {spread(firsts, 1)} s", flush=True)
    return row


def compare(setups: Sequence[Setup], rounds: int, results: Results) -> None:
    """Comparisons of one workload, which share the runs that they have in common."""
    failures: dict[str, Failure] = {}

    def attempt(name: str, contender: Contender, warm_up: int) -> Measurement | None:
        try:
            return None if name in failures else measure(contender, warm_up)
        except Failure as failure:
            failures[name] = failure
            return None

    runs, sides = {}, []
    for setup in setups:
        peer = stock(setup) if setup.case.peer == "stock" else tuned(setup)
        names = [" ".join(contender.command) for contender in (keel(setup), peer)]
        for name, contender in zip(names, (keel(setup), peer), strict=True):
            runs[name] = partial(attempt, name, contender, setup.device.warm_up)
        sides.append(names)
    measured = interleave(runs, rounds)

    def runs_of(name: str) -> list[Measurement]:
        if name in failures:
            raise failures[name]
        return [run for run in measured[name] if run]

    def rows_of(setup: Setup, own: str, theirs: str) -> list[dict[str, Any]]:
        return [summarize(setup, runs_of(own), runs_of(theirs))]

    for setup, (own, theirs) in zip(setups, sides, strict=True):
        title = f"{setup.case.workload} against the {setup.case.peer} peer"
        results.add(title, partial(rows_of, setup, own, theirs))


def generate_data(scratch: Path, workloads: set[str], sign_frames: int, steps: int) -> Path:
    generated = scratch / "images"
    images.generate(generated)
    images.annotate(generated)
    images.draw_masks(generated, scratch / "masks")
    images.transcribe(generated, scratch / "pages")
    images.cut_words(generated, scratch / "words")
    if "csn" in workloads:
        clips.film(generated, scratch / "videos")
    if "mvxnet" in workloads:
        kitti.generate(scratch / "kitti", count=8)
    if "two_stream" in workloads:
        clips.sign(generated, scratch / "signs", sign_frames, count=steps)
    return generated


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    others = ["validation", "loading", "sharing", "predict", "runner", "memory", "matrices"]
    others += ["launches", "overheads"]
    parts = ["coco", *COMPARISONS, *others]
    cpu_only = {"coco", "ddp", *others}
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--pairs", type=int, default=3, help="interleaved pairs of runs")
    parser.add_argument("--steps", type=int, help="steps a run, with the untimed first ones")
    parser.add_argument("--images", type=int, default=1000, help="how many `predict` gets")
    parser.add_argument("--only", choices=parts, action="append", help="only this part")
    parser.add_argument("--peer", choices=PEERS, action="append", help="only this peer")
    parser.add_argument("--precision", choices=["fp32", "bf16"], help="the default is the fastest")
    parser.add_argument("--data", type=Path, help="class folders of JPEGs for the classifiers")
    arguments = parser.parse_args()
    device = DEVICES[arguments.device]
    device = replace(device, fastest=arguments.precision or device.fastest)
    peers = arguments.peer or list(PEERS)
    steps = arguments.steps or device.steps
    possible = [part for part in parts if device.name == "cpu" or part not in cpu_only]
    left_out = {
        name for name, case in COMPARISONS.items() if case.as_shipped and device.fastest == "fp32"
    }
    wanted = arguments.only or [part for part in possible if part not in left_out]
    if set(wanted) - set(possible):
        parser.error(f"{', '.join(sorted(cpu_only))} are measured on the CPU only")

    results = Results(ROOT / "build" / "bench.json")
    pairs = arguments.pairs
    if "coco" in wanted:  # It comes first, since a child's peak memory starts from its parent's.
        results.add("coco", partial(coco.benchmark, pairs))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        steps_of = [
            name for name, case in COMPARISONS.items() if name in wanted and case.peer in peers
        ]
        pipelines = PIPELINES if "loading" in wanted else ()
        simulated = SIMULATED if "launches" in wanted else ()
        workloads = {COMPARISONS[name].workload for name in (*steps_of, *pipelines, *simulated)}
        generated = generate_data(scratch, workloads, device.sign_frames, steps)

        def setup_of(name: str) -> Setup:
            case = COMPARISONS[name]
            data = arguments.data if arguments.data and classifies(case.workload) else generated
            overrides = [f"steps={steps}", f"data_root={json.dumps(str(data))}"]
            if classifies(case.workload):
                labels = images.list_labels(data, scratch / "labels.txt")
                overrides += [f"train_dataloader.dataset.ann_file={json.dumps(str(labels))}"]
            return set_up(case, device, scratch, overrides)

        def workload_of(setup: Setup) -> str:
            return setup.case.workload

        for _, setups in groupby(sorted(map(setup_of, steps_of), key=workload_of), workload_of):
            compare(list(setups), pairs, results)
        for workload in validating.WORKLOADS if "validation" in wanted else ():
            setup = setup_of("tuned" if workload == "resnet50" else f"{workload}-tuned")
            results.add(
                f"validation, {workload}", partial(validating.benchmark, setup, peers, pairs)
            )
        for name in SHARING if "sharing" in wanted else ():
            results.add(f"sharing, {name}", partial(costs.sharing, setup_of(name), pairs))
        for name in pipelines:
            results.add(f"loading, {name}", partial(costs.loading, setup_of(name), pairs))
        if "predict" in wanted:
            inputs = setup_of("rtmdet-stock"), generated, arguments.images, pairs
            results.add("predict", partial(predicting.benchmark, *inputs))
        if "runner" in wanted:
            results.add("runner", partial(costs.runner_overhead, setup_of("tuned"), pairs))
        if "memory" in wanted:
            results.add("memory", partial(costs.memory_drift, setup_of("retinanet-tuned")))
        if "matrices" in wanted:
            results.add("matrices", partial(costs.matrix_rate, setup_of("tuned"), pairs))
        for name in simulated:
            for graphs in (False, True) if name in GRAPHED else (False,):
                results.add(f"launches, {name}", partial(costs.launches, setup_of(name), graphs))
        if "overheads" in wanted:
            results.add("overheads", partial(costs.print_overheads, setup_of("tuned"), 2 * steps))
    print_summary(results.rows)
    if results.failed:
        raise SystemExit(f"not measured: {'; '.join(results.failed)}")


if __name__ == "__main__":
    main()
