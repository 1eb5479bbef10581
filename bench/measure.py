"""Times a training process from outside, in the same way for Keel and for its peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

WARM_UP_STEPS = 3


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
    #: The peak resident memory of its largest process.
    peak_mib: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.steps)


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


def measure(contender: Contender) -> Measurement:
    process = subprocess.Popen(
        contender.command,
        env={**os.environ, **contender.environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.stdout is not None
    ends, output = [], []
    for line in process.stdout:
        if contender.marker in line:
            ends.append(time.perf_counter())
        output.append(line)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or len(ends) <= WARM_UP_STEPS:
        raise SystemExit(f"{' '.join(contender.command)} failed:\n{''.join(output[-30:])}")
    steps = [end - start for start, end in pairwise(ends[WARM_UP_STEPS - 1 :])]
    return Measurement(steps, usage.ru_maxrss / 1024)


def interleave(
    ours: Contender, theirs: Contender, pairs: int
) -> list[tuple[Measurement, Measurement]]:
    """Runs the two in turn, swapping which goes first, so that drift in the machine cancels."""
    results = []
    for pair in range(pairs):
        if pair % 2 == 0:
            results.append((measure(ours), measure(theirs)))
        else:
            first = measure(theirs)
            results.append((measure(ours), first))
    return results


def spread(values: Sequence[float], digits: int) -> str:
    """The median, then the lowest and highest."""
    low, middle, high = (f"{pick(values):.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"
