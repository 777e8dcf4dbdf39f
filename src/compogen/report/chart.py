"""What a figure shows, apart from how it is drawn. `draw` turns it into files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from compogen.report.stats import Sample
from compogen.report.table import footnotes

# Okabe and Ito's colours, which stay apart under colour blindness. Each has its own marker as well.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# None points down or left, as the marks of values below an axis do.
_MARKERS = ("o", "s", "^", "D", ">", "P", "h", "*")
DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str = "o"
    dash: str = "-"
    hollow: bool = False


GREY = "#666666"


def style(index: int, *, dash: str = "-", hollow: bool = False) -> Style:
    return Style(_COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)], dash, hollow)


def mode_styles(modes: Iterable[str]) -> dict[str, Style]:
    """An autoencoder's modes look the same in every figure."""
    order = list(dict.fromkeys(["pre", "latent", "post", "latent_onehot", *modes]))
    return {mode: style(index) for index, mode in enumerate(order)}


@dataclass(frozen=True)
class Series:
    """A sample at each position: its mean is drawn large, and its seeds small."""

    label: str
    style: Style
    points: Sequence[tuple[float, Sample]]
    joined: bool = True

    def __bool__(self) -> bool:
        return any(sample.n for _, sample in self.points)

    def samples(self) -> list[Sample]:
        return [sample for _, sample in self.points]


@dataclass(frozen=True)
class Scatter:
    """One point for each run."""

    label: str
    style: Style
    pairs: Sequence[tuple[Sample, Sample]]

    def __bool__(self) -> bool:
        return any(x.values.keys() & y.values.keys() for x, y in self.pairs)

    def samples(self) -> list[Sample]:
        return [y for _, y in self.pairs]


@dataclass(frozen=True)
class Curve:
    label: str
    style: Style
    x: Sequence[float]
    y: Sequence[float]

    def __bool__(self) -> bool:
        return bool(self.x)

    def samples(self) -> list[Sample]:
        return []


Mark = Series | Scatter | Curve


@dataclass(frozen=True)
class Grid:
    """Shaded cells, from 0 to `darkest`. The first row is at the top, and a cell of None stays empty."""

    values: Sequence[Sequence[float | None]]
    rows: Sequence[str]
    columns: Sequence[str]
    darkest: float
    unit: str
    outlined: Sequence[Sequence[bool]] = ()
    shows_values: bool = False


@dataclass(frozen=True)
class Panel:
    marks: Sequence[Mark]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    ticks: Mapping[Any, str] = field(default_factory=dict)
    """The positions' labels, where they are not plain numbers."""
    grid: Grid | None = None
    """In place of marks."""


Panels = Sequence[Sequence[Panel]]


def in_rows(panels: list[Panel], width: int) -> list[list[Panel]]:
    return [panels[start : start + width] for start in range(0, len(panels), width)]


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    panels: Panels
    """Rows of panels. Unless `values` is `free`, a row shares its scale."""
    footer: str
    """Drawn in a corner, so that the figure says what it is of wherever it goes."""
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()
    """What the page has said already, and the exported caption must say again."""
    values: Literal["score", "correlation", "free"] = "score"
    sideways: bool = False
    """Positions run down the side, which suits long names, and values along the bottom."""

    def own_notes(self) -> list[str]:
        return [*self.notes, *self.footnotes()]

    def footnotes(self) -> list[str]:
        """The caveats on the numbers that it draws."""
        return footnotes(
            (self.panels[0][0].ticks[at] if self.sideways else mark.label, note)
            for mark in self.marks()
            for at, sample in (mark.points if isinstance(mark, Series) else enumerate(mark.samples()))
            for note in sample.notes
        )

    def marks(self) -> list[Mark]:
        return [mark for row in self.panels for panel in row for mark in panel.marks if mark]
