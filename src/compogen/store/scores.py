"""The scores of one readout or one metric at one step, which a run's folder stores as one file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from compogen.caveats import Caveat, write_note

REVISION = 2
"""Raised by each fix that may change scores. `store.migration` marks what was stored before it."""


class ScoreRow(NamedTuple):
    """One row of the results table, without the columns that its run and its step supply."""

    mode: str | None
    readout: str | None
    n_labels: int | None
    subset: str | None
    factor: str | None
    metric: str
    value: float | None
    status: Literal["ok", "undefined", "failed"] = "ok"
    reason: str = ""
    """Why it has no value, or why the model counts as collapsed."""
    n_items: int | None = None
    caveats: tuple[Caveat, ...] = ()

    @property
    def note(self) -> str:
        return write_note([self.reason, *self.caveats])

    def with_caveats(self, caveats: Iterable[Caveat]) -> "ScoreRow":
        return self._replace(caveats=tuple(dict.fromkeys([*self.caveats, *caveats])))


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
class ScoreFile:
    rows: list[ScoreRow] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)
    revision: int = REVISION
    evidence: dict[str, str] = field(default_factory=dict)
    """For each mode, the test items' predictions, where the kind of task keeps them."""
    slot_modes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Rows and matrices are stored with the names of their fields."""
        return vars(self) | {
            key: [each._asdict() for each in vars(self)[key]] for key in ("rows", "matrices")
        }

    def with_caveats(self, caveats: tuple[Caveat, ...]) -> Self:
        return replace(self, rows=[row.with_caveats(caveats) for row in self.rows]) if caveats else self

    @property
    def caveats(self) -> list[Caveat]:
        return list(dict.fromkeys(caveat for row in self.rows for caveat in row.caveats))

    @property
    def is_stale(self) -> bool:
        """Whether a fix that came after it was stored may change its scores."""
        return self.revision < REVISION and any(caveat.about == "version" for caveat in self.caveats)

    @property
    def failure(self) -> str | None:
        """Why the first failed row failed."""
        return next((row.reason for row in self.rows if row.status == "failed"), None)

    @property
    def collapse(self) -> Collapse | None:
        return next(
            (Collapse(row.reason) for row in self.rows if row.metric == "collapsed" and row.value), None
        )
