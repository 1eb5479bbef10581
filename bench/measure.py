"""Times a training process from outside, in the same way for Keel and for its peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise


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


def measure(contender: Contender, warm_up: int) -> Measurement:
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
    if status != 0 or len(ends) <= warm_up:
        raise SystemExit(f"{' '.join(contender.command)} failed:\n{''.join(output[-30:])}")
    steps = [end - start for start, end in pairwise(ends[warm_up - 1 :])]
    return Measurement(steps, usage.ru_maxrss / 1024)


def interleave(
    ours: Contender, theirs: Contender, pairs: int, warm_up: int
) -> list[tuple[Measurement, Measurement]]:
    """Runs the two in turn, swapping which goes first, so that drift in the machine cancels."""
    results = []
    for pair in range(pairs):
        if pair % 2 == 0:
            results.append((measure(ours, warm_up), measure(theirs, warm_up)))
        else:
            first = measure(theirs, warm_up)
            results.append((measure(ours, warm_up), first))
    return results


def spread(values: Sequence[float], digits: int) -> str:
    """The median, then the lowest and highest."""
    low, middle, high = (f"{pick(values):.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"
