"""The kit's report, which is on the disk as soon as each check has ended."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path


class Failed(Exception):
    """A check did not pass."""


class Unavailable(Exception):
    """This machine lacks what a check needs, and a cluster can do without."""


class Report:
    def __init__(self, path: Path, seconds: float) -> None:
        """`seconds` is the time limit of each command."""
        self.path = path
        self.seconds = seconds
        self.verdicts: list[str] = []
        self.details: list[str] = []
        self.has_failures = False

    def check(self, name: str, work: Callable[[], None]) -> None:
        self.details.append(f"\n===== {name} =====")
        start = time.monotonic()
        try:
            work()
            verdict = "passed", ""
        except Unavailable as reason:
            verdict = "not run", f": {reason}"
        except Failed as reason:
            verdict = "FAILED", f": {reason}"
            self.has_failures = True
        self.verdicts.append(f"{verdict[0]:8}{time.monotonic() - start:5.0f} s  {name}{verdict[1]}")
        print(self.verdicts[-1], flush=True)
        self.save()

    def run(self, command: Sequence[str | Path], folder: Path, status: int = 0) -> str:
        """Returns the command's output. Raises Failed unless it ends in time, with `status`."""
        words = [str(word) for word in command]
        self.details.append(f"$ {' '.join(words)}")
        self.save()
        with subprocess.Popen(
            words,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, _ = process.communicate(timeout=self.seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                self.details.append(process.communicate()[0])
                raise Failed(f"it took over {self.seconds:.0f} s") from None
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        self.details.append(output)
        if process.returncode != status:
            raise Failed(f"it ended with status {process.returncode}")
        return output

    def save(self) -> None:
        partial = self.path.with_name(self.path.name + ".partial")
        partial.write_text("\n".join([*self.verdicts, *self.details, ""]))
        partial.replace(self.path)
