"""The benchmark's results, which are on the disk as soon as each is measured."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from measure import Failure


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[dict[str, Any]] = []
        self.failed: list[str] = []

    def add(self, name: str, measure: Callable[[], Iterable[dict[str, Any]] | None]) -> None:
        """Records the rows that `measure` gives. If a program fails, only they are lost."""
        try:
            self.rows += measure() or []
        except (Failure, subprocess.CalledProcessError) as error:
            print(f"{name} was not measured: {error}", file=sys.stderr, flush=True)
            self.failed.append(name)
        if self.rows:
            self.path.parent.mkdir(exist_ok=True)
            partial = self.path.with_suffix(".partial")
            partial.write_text(json.dumps(self.rows, indent=2) + "\n")
            partial.replace(self.path)
