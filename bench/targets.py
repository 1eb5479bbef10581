"""The benchmark's summary: each figure against the fastest peer that was run, beside its target.

As a program, it prints the summary of one or more files of results: targets.py build/bench.json
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from contenders import PEERS, WORKLOADS
from measure import spread

Row = dict[str, Any]
#: The least geometric mean of the speed-ups in training, and the least speed-up of any model.
TRAINING = {"fp32": (2.2, 1.3), "bf16": (1.8, 1.2)}
LARGEST_SPREAD = 0.1


def line(measure: str, figure: float, target: float, is_a_cost: bool = False) -> str:
    verdict = "met" if (figure <= target if is_a_cost else figure >= target) else "missed"
    bound = "at most" if is_a_cost else "at least"
    return f"| {measure} | {figure:.2f} | {bound} {target} | {verdict} |"


def against_each_peer(rows: Sequence[Row], precision: str) -> dict[str, list[Row]]:
    """Each workload's comparisons with both sides in that precision, the fastest peer's first."""
    found: dict[str, list[Row]] = {}
    for row in rows:
        is_level = row.get("precision") == row.get("peer_precision") == precision
        if is_level and row["workload"] in WORKLOADS:
            found.setdefault(row["workload"], []).append(row)
    return {name: sorted(own, key=lambda row: row["speedup"]) for name, own in found.items()}


def workload_lines(found: dict[str, list[Row]], precision: str) -> Iterator[str]:
    yield f"| training in {precision} | Keel, ms a step | speed-up | fastest peer | memory | note |"
    yield "|---|---|---|---|---|---|"
    for name, own in found.items():
        best = own[0]
        possible = [peer for peer in WORKLOADS[name] if peer != "stock" or precision == "fp32"]
        absent = [peer for peer in PEERS if peer in set(possible) - {row["peer"] for row in own}]
        notes = [f"not run: {', '.join(absent)}"] if absent else []
        if max(best["speedups"]) - min(best["speedups"]) > LARGEST_SPREAD * best["speedup"]:
            notes.append("too wide a spread: raise --steps")
        figures = f"{best['keel_step_ms']:,.0f} | {spread(best['speedups'], 2)} | {best['peer']}"
        yield f"| {name} | {figures} | {median(best['memory_ratios']):.2f} | {'; '.join(notes)} |"


def target_lines(rows: Sequence[Row]) -> Iterator[str]:
    for precision, (mean, least) in TRAINING.items():
        if best := [own[0] for own in against_each_peer(rows, precision).values()]:
            of = f"in {precision}, {len(best)} of {len(WORKLOADS)} models"
            speedups = [row["speedup"] for row in best]
            yield line(f"Training {of}: geometric mean", geometric_mean(speedups), mean)
            yield line(f"Training {of}: lowest", min(speedups), least)
            memory = geometric_mean(median(row["memory_ratios"]) for row in best)
            yield line(f"Peak memory {of}: geometric mean", memory, 0.7, is_a_cost=True)

    def by_model(target: str) -> list[float]:
        own = [row for row in rows if row.get("target") == target]
        models = {row["model"] for row in own}
        return [min(row["median"] for row in own if row["model"] == name) for name in models]

    for target in ("validation", "loading"):
        if speedups := by_model(target):
            measure = f"{target.capitalize()}, {len(speedups)} models: geometric mean"
            yield line(measure, geometric_mean(speedups), 2)
    if slowdowns := by_model("sharing"):
        yield line("Time beside a busy process: highest", max(slowdowns), 2.5, is_a_cost=True)


def print_summary(rows: Sequence[Row]) -> None:
    rows = [row for row in rows if row.get("device", "cpu") == "cpu"]
    for precision in TRAINING:
        if found := against_each_peer(rows, precision):
            print("", *workload_lines(found, precision), sep="\n")
    if lines := list(target_lines(rows)):
        print("", "| measure | figure | target | |", "|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    print_summary([row for path in sys.argv[1:] for row in json.loads(Path(path).read_text())])
