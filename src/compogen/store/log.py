"""A run's training log, in JSON Lines."""

import json
import statistics
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from compogen.store.files import Files

NAME = "log.jsonl"


@dataclass(frozen=True)
class Log:
    """Each row has `step`, `seconds`, `threads`, `loss`, and whatever diagnostics the model names."""

    files: Files

    @property
    def path(self) -> Path:
        return self.files.path / NAME

    def rows(self) -> list[dict[str, Any]]:
        """Each step's row. A line that a crash cut short is passed over, and so is a replaced owner's late one."""
        rows: dict[int, dict[str, Any]] = {}
        for line in (self.files.read(NAME) or b"").splitlines():
            try:
                row = json.loads(line)
            except ValueError:
                continue
            if isinstance(row, dict) and isinstance(row.get("step"), int):
                rows.setdefault(row["step"], row)
        return [rows[step] for step in sorted(rows)]

    def last_step(self) -> int:
        return max((row["step"] for row in self.rows()), default=0)

    def core_seconds(self) -> float:
        """The steps times the median step's time on its threads, so that a busy spell of the machine does not count."""
        rows = [row for row in self.rows() if "seconds" in row]
        each = [
            (row["seconds"] - before["seconds"]) / (row["step"] - before["step"]) * row.get("threads", 1)
            for before, row in pairwise([{"step": 0, "seconds": 0}, *rows])
            if row["step"]
        ]
        return statistics.median(each) * rows[-1]["step"] if each else 0.0

    def append(self, row: dict[str, Any]) -> None:
        with self.path.open("ab") as file:
            file.write(_line(row))

    def rewrite(self, rows: list[dict[str, Any]]) -> None:
        self.files.write(NAME, b"".join(map(_line, rows)))


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
