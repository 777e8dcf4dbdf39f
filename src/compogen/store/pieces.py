"""A finished piece of evaluation: rows of the results table, and the matrices behind them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

REVISION = 1
"""Raised by a fix that may change scores. `revisions` says what is then in doubt."""
BETWEEN_NOTES = "; "
LEFT_OUT = "takes one value in all the data, and is left out of the means"


def joined(notes: Iterable[str]) -> str:
    """One note with each caveat of these once.

    >>> joined(["a; b", "", "b; c"])
    'a; b; c'
    """
    return BETWEEN_NOTES.join(
        dict.fromkeys(part for note in notes for part in note.split(BETWEEN_NOTES) if part)
    )


class Row(NamedTuple):
    """One number, less the columns that its run and step supply."""

    mode: str | None
    readout: str | None
    n_labels: int | None
    subset: str | None
    factor: str | None
    metric: str
    value: float | None
    status: Literal["ok", "undefined", "failed"] = "ok"
    note: str = ""
    n_items: int | None = None

    def noting(self, caveat: str) -> "Row":
        return self._replace(note=joined([self.note, caveat]))


class Matrix(NamedTuple):
    """A metric's table of codes (rows) by factors (columns). None marks an undefined cell."""

    metric: str
    mode: str
    subset: str
    name: str
    factors: list[str]
    values: list[list[float | None]]


@dataclass(frozen=True)
class Collapse:
    """A trained model that learned nothing of its items."""

    reason: str

    def __str__(self) -> str:
        return f"collapsed: {self.reason}"


@dataclass(frozen=True)
class Piece:
    rows: list[Row] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)
    revision: int = REVISION
    stale: bool = False
    """Whether a later fix may have changed its scores."""

    @classmethod
    def from_json(cls, content: Any) -> Self:
        """Raises KeyError or TypeError where the content is not a piece's."""
        rows, matrices = [Row(**row) for row in content["rows"]], [Matrix(**m) for m in content["matrices"]]
        return cls(rows, matrices, int(content.get("revision", 0)))

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": [row._asdict() for row in self.rows],
            "matrices": [m._asdict() for m in self.matrices],
            "revision": self.revision,
        }

    def noting(self, caveat: str) -> Self:
        return replace(self, rows=[row.noting(caveat) for row in self.rows])

    def caveats(self) -> list[str]:
        """On the readouts' numbers."""
        notes = (
            row.note for row in self.rows if row.readout and (row.status == "ok" or LEFT_OUT in row.note)
        )
        return list(filter(None, joined(notes).split(BETWEEN_NOTES)))

    @property
    def failure(self) -> str | None:
        """Why the first of the rows that failed did so."""
        return next((row.note for row in self.rows if row.status == "failed"), None)

    @property
    def collapse(self) -> Collapse | None:
        return next(
            (Collapse(row.note) for row in self.rows if row.metric == "collapsed" and row.value), None
        )
