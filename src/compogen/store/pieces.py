"""A finished piece of evaluation: rows of the results table, and the matrices behind them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self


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

    @classmethod
    def from_json(cls, content: Any) -> Self:
        """Raises KeyError or TypeError where the content is not a piece's."""
        return cls([Row(**row) for row in content["rows"]], [Matrix(**each) for each in content["matrices"]])

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": [row._asdict() for row in self.rows],
            "matrices": [m._asdict() for m in self.matrices],
        }

    @property
    def failure(self) -> str | None:
        """Why the first of the rows that failed did so."""
        return next((row.note for row in self.rows if row.status == "failed"), None)

    @property
    def collapse(self) -> Collapse | None:
        return next(
            (Collapse(row.note) for row in self.rows if row.metric == "collapsed" and row.value), None
        )
