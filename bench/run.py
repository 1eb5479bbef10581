"""Times whole training steps of Keel beside its Python peers, and writes build/bench.json."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import images
from measure import WARM_UP_STEPS, Contender, interleave, spread, torchrun

ROOT = Path(__file__).resolve().parent.parent
HERE = ROOT / "bench"
CONFIG = str(HERE / "resnet50.yaml")
BUILD = ROOT / "build" / "cpu"
TRAINER = str(BUILD / "trainer")

# jemalloc with huge pages that it never returns: faster here than tcmalloc or glibc's malloc.
CACHING_MALLOC = {
    "LD_PRELOAD": str(Path(sys.prefix) / "lib" / "libjemalloc.so"),
    "MALLOC_CONF": "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always,"
    "dirty_decay_ms:-1,muzzy_decay_ms:-1",
}

# Without the instructions, PyTorch emulates bf16 so slowly that beating it would say nothing.
FASTEST = "bf16" if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else "fp32"


@dataclass(frozen=True)
class Comparison:
    workload: str
    peer: str
    precision: str
    processes: int = 1


COMPARISONS = {
    "stock": Comparison("resnet50", "stock", "fp32"),
    "tuned": Comparison("resnet50", "tuned", FASTEST),
    "ddp": Comparison("resnet50_two_processes", "stock", "fp32", processes=2),
}


def keel(case: Comparison, scratch: Path, overrides: list[str]) -> Contender:
    # With no checkpoint to go on from, --resume starts afresh in the folder of the run before.
    command = [TRAINER, "--config", CONFIG, "--work-dir", str(scratch / "keel"), "--resume"]
    command += ["--device", "cpu", "--nproc", str(case.processes)]
    precision = f"runtime.precision={case.precision}"
    return Contender([*command, "--cfg-options", *overrides, precision], "(train)")


def stock(case: Comparison, scratch: Path, overrides: list[str]) -> Contender:
    script = [str(HERE / "stock.py"), CONFIG, str(scratch / "stock"), *overrides]
    if case.processes == 1:
        return Contender([sys.executable, *script], "step done")
    # torchrun's default of one thread each would leave cores idle on a larger machine.
    threads = max(1, len(os.sched_getaffinity(0)) // case.processes)
    environment = {"OMP_NUM_THREADS": str(threads), "GLOO_SOCKET_IFNAME": "lo"}
    return Contender([*torchrun(case.processes), *script], "step done", environment)


def tuned(case: Comparison, scratch: Path, overrides: list[str]) -> Contender:
    path = scratch / "config.yaml"
    with path.open("w") as file:
        command = [TRAINER, "config", "--config", CONFIG, "--cfg-options", *overrides]
        subprocess.run(command, check=True, stdout=file)
    script = [str(HERE / "tuned.py"), str(path), case.precision]
    return Contender([sys.executable, *script], "step done", CACHING_MALLOC)


def compare(case: Comparison, scratch: Path, overrides: list[str], pairs: int) -> dict[str, Any]:
    overrides = [*overrides, f"train_dataloader.batch_size={16 // case.processes}"]
    peer = {"stock": stock, "tuned": tuned}[case.peer]
    results = interleave(keel(case, scratch, overrides), peer(case, scratch, overrides), pairs)
    speedups = [theirs.seconds / own.seconds for own, theirs in results]
    row: dict[str, Any] = {
        "workload": case.workload,
        "peer": case.peer,
        "precision": case.precision,
        "speedup": statistics.median(speedups),
        "speedups": speedups,
    }
    print(f"{case.workload} in {case.precision}: {spread(speedups, 2)} times the {case.peer} peer")
    for side, runs in zip(("keel", "peer"), zip(*results, strict=True), strict=True):
        times = [1000 * run.seconds for run in runs]
        peaks = [run.peak_mib for run in runs]
        row |= {f"{side}_step_ms": statistics.median(times), f"{side}_peak_mib": max(peaks)}
        print(f"  {side}  {spread(times, 0)} ms a step, peak {spread(peaks, 0)} MiB", flush=True)
    return row


def print_overheads(scratch: Path, overrides: list[str], steps: int) -> None:
    command = [str(BUILD / "overheads"), CONFIG, str(steps), *overrides]
    command += [f"work_dir={scratch / 'saves'}", f"runtime={{device: cpu, precision: {FASTEST}}}"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    rounds = [json.loads(line) for line in lines[WARM_UP_STEPS:]]

    def figure(name: str, unit: str | None, scale: float, digits: int) -> str:
        return spread([scale * r[name] / (r[unit] if unit else 1) for r in rounds], digits)

    print(f"resnet50 in {FASTEST}: the guards take {figure('guards', 'step', 100, 2)}% of a step")
    print(f"  a save stalls training {figure('save', 'copy', 1, 2)} times as long as a bare copy")
    for name in ("guards", "save", "copy", "write"):
        print(f"  {name:7}{figure(name, None, 1000, 1)} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parts = [*COMPARISONS, "overheads"]
    parser.add_argument("--pairs", type=int, default=5, help="interleaved pairs of runs")
    parser.add_argument("--steps", type=int, default=6, help="steps a run, the first 3 untimed")
    parser.add_argument("--only", choices=parts, action="append", help="only this part")
    parser.add_argument("--data", type=Path, help="class folders of JPEGs (default: generated)")
    arguments = parser.parse_args()
    wanted = arguments.only or parts

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        data = arguments.data or scratch / "images"
        if not arguments.data:
            images.generate(data)
        overrides = [f"steps={arguments.steps}", f"data_root={json.dumps(str(data))}"]
        cases = [case for name, case in COMPARISONS.items() if name in wanted]
        rows = [compare(case, scratch, overrides, arguments.pairs) for case in cases]
        if rows:
            (ROOT / "build" / "bench.json").write_text(json.dumps(rows, indent=2) + "\n")
        if "overheads" in wanted:
            print_overheads(scratch, overrides, 2 * arguments.steps)


if __name__ == "__main__":
    main()
