"""A run's training log, in JSON Lines."""

import json
from dataclasses import dataclass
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

    def append(self, row: dict[str, Any]) -> None:
        with self.path.open("ab") as file:
            file.write(_line(row))

    def rewrite(self, rows: list[dict[str, Any]]) -> None:
        self.files.write(NAME, b"".join(map(_line, rows)))


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
