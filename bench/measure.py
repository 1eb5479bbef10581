"""Times a training process from outside, in the same way for Keel and for its peers."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Failure(Exception):
    """A program that was to be timed did not finish."""


@dataclass(frozen=True)
class Contender:
    command: Sequence[str]
    #: What its output has on one line as each step ends.
    marker: str
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    #: The wall time of each step after the warm-up, loading included.
    steps: list[float]
    #: From the launch to the end of the first step.
    first_step: float
    #: The peak resident memory of its largest process, and what the others share with none.
    peak_mib: float
    #: The first process's resident memory after each step.
    resident_mib: list[float]

    @property
    def seconds(self) -> float:
        """The mean, since a loader that cannot keep up delivers its batches in bursts."""
        return statistics.mean(self.steps)


def torchrun(processes: int) -> list[str]:
    """The start of a command that runs a job on this machine, meeting on a free loopback port."""
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={processes}",
        *meeting,
    ]


def memory_of(pid: int, file: str) -> dict[str, float]:
    """The sizes in one of a process's files in /proc, in MiB. One that has ended has none."""
    try:
        lines = [line.split() for line in Path(f"/proc/{pid}/{file}").read_text().splitlines()]
    except OSError:
        return {}
    return {line[0].rstrip(":"): int(line[1]) / 1024 for line in lines if line[-1] == "kB"}


def family_of(pid: int) -> list[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def memory_beside_largest(pid: int) -> float:
    """Pages that a worker shares with its parent are in the parent's figure already."""
    family = sorted(family_of(pid), key=lambda member: memory_of(member, "status").get("VmHWM", 0))
    others = [memory_of(member, "smaps_rollup") for member in family[:-1]]
    return sum(sizes.get("Private_Clean", 0) + sizes.get("Private_Dirty", 0) for sizes in others)


def measure(contender: Contender, warm_up: int) -> Measurement:
    launch = time.perf_counter()
    process = subprocess.Popen(
        contender.command,
        env={**os.environ, **contender.environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.stdout is not None
    ends, resident, output, beside = [], [], [], 0.0
    for line in process.stdout:
        output.append(line)
        if contender.marker not in line:
            continue
        ends.append(time.perf_counter())
        resident.append(memory_of(process.pid, "status").get("VmRSS", 0))
        if (
            len(ends) == warm_up - 1
        ):  # This takes a while, so it is done in a step that is not timed.
            beside = memory_beside_largest(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or len(ends) <= warm_up:
        raise Failure(f"{' '.join(contender.command)} failed:\n{''.join(output[-30:])}")
    steps = [end - start for start, end in pairwise(ends[warm_up - 1 :])]
    return Measurement(steps, ends[0] - launch, usage.ru_maxrss / 1024 + beside, resident)


def interleave(runs: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Runs each in turn, backwards in every other round, so that drift in the machine cancels."""
    results: dict[str, list[T]] = {name: [] for name in runs}
    for number in range(rounds):
        for name in list(runs)[:: -1 if number % 2 else 1]:
            results[name].append(runs[name]())
    return results


def report(name: str, values: Sequence[float], digits: int = 2) -> dict[str, Any]:
    """Prints a figure, and returns its row for bench.json."""
    print(f"{name}: {spread(values, digits)}", flush=True)
    return {"measure": name, "median": statistics.median(values), "values": list(values)}


def spread(values: Sequence[float], digits: int) -> str:
    """The median, then the lowest and highest."""
    low, middle, high = (f"{pick(values):.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"
