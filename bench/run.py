"""Times whole training steps of Keel beside its Python peers, and writes build/bench.json."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import images
from measure import Contender, interleave, spread

ROOT = Path(__file__).resolve().parent.parent
HERE = ROOT / "bench"
CONFIG = str(HERE / "resnet50.yaml")
TRAINER = str(ROOT / "build" / "cpu" / "trainer")

# jemalloc with huge pages that it never returns: faster here than tcmalloc or glibc's malloc.
CACHING_MALLOC = {
    "LD_PRELOAD": str(Path(sys.prefix) / "lib" / "libjemalloc.so"),
    "MALLOC_CONF": "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always,"
    "dirty_decay_ms:-1,muzzy_decay_ms:-1",
}


def keel(scratch: Path, overrides: list[str]) -> Contender:
    # With no checkpoint to go on from, --resume starts afresh in the folder of the run before.
    command = [TRAINER, "--config", CONFIG, "--work-dir", str(scratch / "keel"), "--resume"]
    return Contender([*command, "--device", "cpu", "--cfg-options", *overrides], "(train)")


def stock(scratch: Path, overrides: list[str]) -> Contender:
    command = [sys.executable, str(HERE / "stock.py"), CONFIG, str(scratch / "stock"), *overrides]
    return Contender(command, "step done")


def tuned(scratch: Path, overrides: list[str]) -> Contender:
    path = scratch / "config.yaml"
    with path.open("w") as file:
        command = [TRAINER, "config", "--config", CONFIG, "--cfg-options", *overrides]
        subprocess.run(command, check=True, stdout=file)
    return Contender(
        [sys.executable, str(HERE / "tuned.py"), str(path)], "step done", CACHING_MALLOC
    )


PEERS: dict[str, tuple[Callable[[Path, list[str]], Contender], str]] = {
    "stock": (stock, "fp32"),
    "tuned": (tuned, "bf16"),
}


def compare(peer: str, scratch: Path, overrides: list[str], pairs: int) -> dict[str, Any]:
    make, precision = PEERS[peer]
    ours = keel(scratch, [*overrides, f"runtime.precision={precision}"])
    results = interleave(ours, make(scratch, overrides), pairs)
    speedups = [theirs.seconds / own.seconds for own, theirs in results]
    row: dict[str, Any] = {
        "workload": "resnet50",
        "peer": peer,
        "precision": precision,
        "speedup": statistics.median(speedups),
        "speedups": speedups,
    }
    print(f"resnet50 in {precision}: {spread(speedups, 2)} times the speed of the {peer} peer")
    for side, (name, runs) in enumerate(
        zip(("keel", peer), zip(*results, strict=True), strict=True)
    ):
        times = [1000 * run.seconds for run in runs]
        peaks = [run.peak_mib for run in runs]
        prefix = "peer" if side else "keel"
        row |= {f"{prefix}_step_ms": statistics.median(times), f"{prefix}_peak_mib": max(peaks)}
        print(
            f"  {name:6}{spread(times, 0)} ms a step, peak memory {spread(peaks, 0)} MiB",
            flush=True,
        )
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--pairs", type=int, default=5, help="interleaved pairs of runs")
    parser.add_argument("--steps", type=int, default=12, help="steps a run, the first 3 untimed")
    parser.add_argument("--peer", choices=PEERS, action="append", help="only this peer")
    parser.add_argument("--data", type=Path, help="class folders of JPEGs (default: generated)")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        data = arguments.data or scratch / "images"
        if not arguments.data:
            images.generate(data)
        overrides = [f"steps={arguments.steps}", f"data_root={json.dumps(str(data))}"]
        rows = [
            compare(peer, scratch, overrides, arguments.pairs) for peer in arguments.peer or PEERS
        ]
    (ROOT / "build" / "bench.json").write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
