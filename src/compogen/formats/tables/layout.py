"""The parts of a sheet of text, judged from its first rows.

Results, second try        titles
       colour   size       the header, if there is one
0      red      1.5        the body, with a margin of columns that are empty or only number the rows
1      blue     2
"""

import itertools
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from compogen.errors import CompogenWarning, InputError
from compogen.formats.spelling import looks_numeric, tidy_names
from compogen.formats.tables.cells import SAMPLE_ROWS, read_cells

MAX_TITLE_ROWS = 30
FEWEST_ROWS_OF_AN_INDEX = 50
ROW_NUMBER_NAMES = ("index", "idx", "level_0", "row", "#")


class Row(NamedTuple):
    number: int
    cells: list[str]
    """Without the empty ones at its end."""

    @property
    def is_numbers(self) -> bool:
        return all(looks_numeric(cell) or cell.lower() in ("", "nan", "inf", "-inf") for cell in self.cells)

    @property
    def is_words(self) -> bool:
        return not any(map(looks_numeric, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def could_name(self, rows: Sequence["Row"]) -> bool:
        """Whether some cell occurs nowhere in its column of `rows`, as a name would not."""
        return any(all(row.cell(column) != cell for row in rows) for column, cell in enumerate(self.cells))


@dataclass(frozen=True)
class Layout:
    header: list[str]
    """As it is written; empty if there is none."""
    body: list[Row]
    """Its first rows."""
    margin: int

    @property
    def indices(self) -> list[int]:
        """The margin's columns that hold pandas' index."""
        titles = tidy_names(self.header)[: self.margin]
        return [column for column, title in enumerate(titles) if not title and self.body[0].cell(column)]

    @property
    def width(self) -> int:
        return len(self.header) or max(len(row.cells) for row in self.body)

    @property
    def header_may_recur(self) -> bool:
        """As in files joined end to end; unless such a row could as well be data."""
        is_like_data = all(map(str.isdecimal, self.header + self.body[0].cells))
        return sum(map(bool, self.header)) > 1 and not is_like_data


def find_layout(path: Path, top: pd.DataFrame, *, expected: str | None, n_rows: int | None) -> Layout:
    """`expected` is a name that the header has, and `n_rows` the number of rows that the body should have."""
    rows = [
        _row(number, cells) for number, cells in zip(top.index, top[:SAMPLE_ROWS].to_numpy(), strict=False)
    ]
    if len(rows) > 2 and _is_count(*rows[:2]):
        del rows[0]
    indent = min(next(column for column, cell in enumerate(row.cells) if cell) for row in rows[-20:])
    n_titles = _count_titles(rows, indent, expected)
    _refuse_split_decimals(path, rows[:n_titles], rows[n_titles:])
    first, *rest = rows[n_titles:]
    first.cells[0] = first.cells[0].removeprefix("# ")  # as numpy.savetxt writes a header
    if _leaves_names_untitled(first, rest):
        first.cells.insert(0, "")
    if not _is_header(path, first, rest, indent, n_rows):
        return Layout([], [first, *rest], _margin(path, [], [first, *rest]))
    if not rest:
        raise InputError(f"{path} has a header and no rows")
    body = [row for row in rest if row.cells != first.cells] or rest
    return Layout(first.cells, body, _margin(path, tidy_names(first.cells), body))


def _row(number: int, padded: Sequence[str]) -> Row:
    cells = list(padded)
    while not cells[-1]:
        cells.pop()
    return Row(number, cells)


def _is_count(row: Row, below: Row) -> bool:
    """CelebA's lists start with their number of rows."""
    return len(row.cells) == 1 and row.cells[0].isdecimal() and below.is_words and not below.is_numbers


def _leaves_names_untitled(header: Row, body: list[Row]) -> bool:
    """R and CelebA give no title to a first column of names."""
    is_one_short = {len(row.cells) for row in body} == {len(header.cells) + 1}
    names = [row.cells[0] for row in body]
    are_names = len(set(names)) == len(names) > 1 and all(
        n.isdecimal() or not looks_numeric(n) for n in names
    )
    return header.is_words and is_one_short and are_names


def _count_titles(rows: list[Row], indent: int, expected: str | None) -> int:
    top = rows[: min(MAX_TITLE_ROWS, len(rows) - 1)]
    width = Counter(len(row.cells) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    widest = max([width, *(len(row.cells) for row in rows if row.is_numbers)])
    has_numbers = not rows[-1].is_words

    def is_one_cell(row: Row) -> bool:
        return sum(map(bool, row.cells)) == 1 and len(row.cells) < widest

    def misfits_a_header(row: Row, below: list[Row]) -> bool:
        headers = (later for later in below[:MAX_TITLE_ROWS] if later.is_words or not later.cell(indent))
        misfits = len(row.cells) != width if has_numbers else len(row.cells) < width
        return misfits and any(len(header.cells) >= width for header in headers)

    def is_set_apart(row: Row, below: list[Row]) -> bool:
        gaps = [later.number - earlier.number > 1 for earlier, later in itertools.pairwise([row, *below[:4]])]
        header, *body = below
        over_header = has_numbers and header.is_words and not header.is_numbers and header.could_name(body)
        return over_header and (width == 1 or (gaps[0] and not any(gaps[1:])))

    for position, row in enumerate(top):
        if expected in tidy_names(row.cells):
            return position
    for position, row in enumerate(top):
        below = rows[position + 1 :]
        if row.is_numbers or not (
            is_one_cell(row) or misfits_a_header(row, below) or is_set_apart(row, below)
        ):
            return position
    return len(top) if len(top) < MAX_TITLE_ROWS else 0


def _refuse_split_decimals(path: Path, titles: list[Row], rows: list[Row]) -> None:
    one_name = titles and len(titles[-1].cells) == 1 and " " not in titles[-1].cells[0]
    are_pairs = max(len(row.cells) for row in rows) == 2
    if one_name and are_pairs and all(re.fullmatch(r"-?\d+", "".join(row.cells)) for row in rows):
        raise InputError(
            f"{path} has one name above rows of two numbers, which may be one number with a decimal comma: "
            "use decimal points, or name both columns"
        )


def _is_header(path: Path, first: Row, rest: list[Row], indent: int, n_rows: int | None) -> bool:
    if not rest:
        return not first.is_numbers
    if first.is_numbers:
        return _is_pandas_header(path, first, rest, indent, n_rows)
    kinds, kinds_below = ([*map(looks_numeric, row.cells[indent:])] for row in (first, rest[0]))
    if (any(kinds) and kinds == kinds_below) or not first.could_name(rest):
        raise InputError(f"{path}, row {first.number}: this is data; add a header that names the columns")
    # Names such as `file, 0, 1, 2` count up. Other numbers with a word among them are a spoilt row of data.
    numbers = list(filter(looks_numeric, first.cells))
    count_up = all(map(str.isdecimal, numbers)) and all(
        int(a) < int(b) for a, b in itertools.pairwise(numbers)
    )
    return count_up or 2 * len(numbers) < len(kinds) or not rest[0].is_numbers


def _is_pandas_header(path: Path, first: Row, rest: list[Row], indent: int, n_rows: int | None) -> bool:
    """pandas names an array's columns 0, 1, 2, ..., and leaves its index unnamed."""
    cells = first.cells[indent:]
    counting = [str(column) for column in range(len(cells))]
    if cells != counting:
        return len(cells) > 1 and cells == ["", *counting[:-1]]
    if n_rows is not None:
        n_below = sum((block.index > first.number).sum() for block in read_cells(path)[0])
        if n_below in (n_rows, n_rows - 1):
            return n_below == n_rows
    if len(cells) > 1 and all(re.fullmatch(r"-?\d*", cell) for row in rest for cell in row.cells):
        raise InputError(
            f"{path}, row {first.number}: {', '.join(counting[:3])}, ... may be pandas' column names or a row "
            "of data: give the columns names that are not numbers"
        )
    return len(cells) > 1


def _margin(path: Path, names: list[str], body: list[Row]) -> int:
    last = max(len(row.cells) for row in body) - 1
    for column in range(last):
        name, cells = "".join(names[column : column + 1]), [row.cell(column) for row in body]
        counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
        is_empty = not name and not any(cells)
        is_index = bool(names) and not name and all(map(str.isdecimal, cells))
        if not names and counts and len(cells) >= FEWEST_ROWS_OF_AN_INDEX:
            message = f"{path}: column {column + 1} counts the rows, so it is left out"
            warnings.warn(message, CompogenWarning, stacklevel=2)
        elif not (is_empty or is_index or (counts and name in ROW_NUMBER_NAMES)):
            return column
    return last
