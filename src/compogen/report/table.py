"""A table, before it becomes HTML, LaTeX, Markdown or terminal text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from compogen.report.labels import listing, prose
from compogen.report.stats import Sample

ABSENT = "–"
COLLAPSED = "†"
NOTED = "‡"
MOST_NOTES = 6
COLLAPSED_NOTE = (
    f"{COLLAPSED} includes a collapsed run: it gives all images one code, or rebuilds them barely better than "
    "the mean image does."
)


@dataclass(frozen=True)
class Cell:
    """Every format shows `text`. The rest is for the page."""

    text: str
    hint: str = ""
    dots: tuple[float, ...] = ()
    """Each seed's score, to be drawn on a line from 0 to 1."""
    shade: float | None = None
    """How strongly to colour the cell, from 0 to 1."""
    style: str = ""
    notes: tuple[str, ...] = ()
    """The caveats on its number."""
    anchor: str = ""
    """Where on the page it links to."""


@dataclass(frozen=True)
class Table:
    name: str | None
    """The stem of its files. A table with no name is for the page alone."""
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    """How many columns, from the left, hold words. The others hold numbers."""
    caveats: list[str] = field(default_factory=list)
    """What the headline has said already, and a file that travels alone must say again."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What its scores mean. A page says that once, and a file or a terminal with each table."""

    def own_notes(self) -> list[str]:
        flagged = any(cell.text.rstrip(NOTED).endswith(COLLAPSED) for row in self.rows for cell in row[1:])
        noted = ((row[0].text, note) for row in self.rows for cell in row for note in cell.notes)
        return [*self.notes, *[COLLAPSED_NOTE] * flagged, *footnotes(noted)]

    def definitions(self) -> list[str]:
        return [f"{term}: {meaning}" for term, meaning in self.terms.items() if term != "accuracy"]

    def all_notes(self) -> list[str]:
        return [*self.own_notes(), *self.definitions(), *self.caveats]


def footnotes(noted: Iterable[tuple[str, str]]) -> list[str]:
    """From pairs of a row's name and a caveat on it.

    >>> footnotes([("a", "it is odd"), ("b", "it is odd"), ("a", "it is old"), ("b", "it is old")])
    ['‡ a and b: it is odd; it is old.']
    """
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for name, note in noted:
        names[note][name] = None
    together: dict[str, list[str]] = defaultdict(list)
    for note in list(names)[:MOST_NOTES]:
        together[listing(names[note], most=4)].append(prose(note))
    rest = [f"{NOTED} results.csv has {len(names) - MOST_NOTES:,} more caveats."] * (len(names) > MOST_NOTES)
    return [f"{NOTED} {who}: {'; '.join(notes)}." for who, notes in together.items()] + rest


def flags(sample: Sample) -> str:
    return COLLAPSED * bool(sample.collapsed) + NOTED * bool(sample.notes)


def number(value: float, *, digits: int = 1, signed: bool = False) -> str:
    """R² has no lower bound, so huge values must stay short.

    >>> number(-0.04), number(2.0, signed=True), number(-31415926.0)
    ('0.0', '+2.0', '-3.1e+07')
    """
    sign = "+" if signed else ""
    return f"{value:{sign}.1e}" if abs(value) >= 1e6 else f"{value:{sign}z.{digits}f}"


def by_seed(sample: Sample, *, scale: float = 100, digits: int = 1) -> str:
    values = {seed: number(value * scale, digits=digits) for seed, value in sample.values.items()}
    return "; ".join(f"seed {seed}: {values.get(seed, 'undefined')}" for seed in sorted(sample.evaluated))


def spread_cell(
    sample: Sample,
    *,
    seeds: int = 0,
    scale: float = 100,
    digits: int = 1,
    dots: bool = False,
    shade: bool = False,
) -> Cell:
    """The mean and SD. The cell gives its own count of seeds where that is not the row's, `seeds`."""
    flag = flags(sample)
    if not sample.n:
        return Cell(f"undefined{flag}" if sample.undefined else ABSENT, style="absent")
    text = number(sample.mean * scale, digits=digits)
    if sample.n > 1:
        text += f" ± {number(sample.sd * scale, digits=digits)}"
    if seeds and sample.n != seeds:
        text += f" (n={sample.n})"
    return Cell(
        text + flag,
        hint=by_seed(sample, scale=scale, digits=digits),
        dots=tuple(_within_unit(value) for value in sample.values.values()) if dots else (),
        shade=_within_unit(sample.mean) if shade else None,
        notes=sample.notes,
    )


def interval_text(sample: Sample, *, among: int = 1, scale: float = 100, digits: int = 1) -> str:
    """An end near zero gets more digits, since its sign says whether the interval holds zero.

    >>> interval_text(Sample({0: -0.00026, 1: -0.00026}))
    '[-0.03, -0.03]'
    """

    def end_text(end: float) -> str:
        enough = next((n for n in range(digits, digits + 4) if round(end, n)), digits)
        return number(end, digits=enough, signed=True)

    interval = sample.interval(among)
    return f"[{', '.join(end_text(end * scale) for end in interval)}]" if interval else ABSENT


def _within_unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)
