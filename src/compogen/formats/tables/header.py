"""Finding the header and the data in a text file or a worksheet, from its first lines.

    Results, second try        a title, which is skipped
           colour   size       the header, which a table of numbers may lack
    0      red      1.5        the data, here with an index in its first column
    1      blue     2

A first line that could be either a header or data is refused, so that no item is lost.
"""

import itertools
import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from compogen.caveats import caution
from compogen.errors import InputError
from compogen.formats.spelling import INDEX, looks_numeric, tidy_names
from compogen.formats.tables.cells import SAMPLE_ROWS, read_cells

MAX_TITLE_LINES = 30
MIN_ROWS_OF_UNNAMED_INDEX = 50
"""In fewer rows, a column of a table with no header may count 0, 1, 2, ... by chance."""
MIN_WORDS_OF_SENTENCE = 4
TEXT_KINDS = {"file name": r".+\.[A-Za-z]{3,4}", "phrase": r"(?s).*\s.*", "code": r".*\d.*", "word": r".*"}


class NoHeader(InputError):
    """A table that has text in it starts with data, where the names of its columns should be."""


class Header(NamedTuple):
    """What the top of a table says about the rest."""

    cells: list[str]
    """The header as it is written, or empty if there is none."""
    first_data_row: int
    width: int
    leading: list[str | None]
    """The name of each index column on the left, or None for an empty column there."""
    may_recur: bool = False
    """Whether a later row with the same cells is a header too, as in files that were joined end to end."""

    def names(self, width: int) -> dict[int, str]:
        """The name of each column, by its position. With no header they are "0", "1", ..."""
        start, written = len(self.leading), tidy_names(self.cells) + [""] * width
        names = written[start:width] if self.cells else map(str, range(width - start))
        return {column: name for column, name in enumerate([*self.leading, *names]) if name is not None}


class Line(NamedTuple):
    number: int
    cells: list[str]
    """Without the empty cells at its end."""

    @property
    def is_all_numbers(self) -> bool:
        return all(looks_numeric(cell) or cell.lower() in ("", "nan", "inf", "-inf") for cell in self.cells)

    @property
    def is_all_text(self) -> bool:
        return not any(map(looks_numeric, self.cells)) and not self.is_all_numbers

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def find_header(
    path: Path, top: pd.DataFrame, expected: str | None, n_rows: int | None, *, exists: bool
) -> Header:
    """`expected` is a name that the header is known to have, and `n_rows` the expected number of data rows."""
    lines = list(map(Line, top.index, top[:SAMPLE_ROWS].to_numpy().tolist()))
    for line in lines:
        while not line.cells[-1]:
            line.cells.pop()
    # A worksheet's table may start some columns from the left.
    indent = min(next(column for column, cell in enumerate(line.cells) if cell) for line in lines[-20:])
    n_titles = _count_titles(lines, indent, expected)
    _refuse_split_decimals(path, lines[:n_titles], lines[n_titles:])
    first, *below = lines[n_titles:]
    first.cells[0] = first.cells[0].removeprefix("# ")  # numpy.savetxt writes its header as a comment.
    if exists and _omits_first_name(first, below):
        first.cells.insert(0, "")

    if not (exists and _is_header(path, first, below, indent, n_rows)):
        data = [first, *below]
        return Header(
            [], first.number, max(len(line.cells) for line in data), _leading_columns(path, [], data)
        )
    if not below:
        raise InputError(f"{path} has a header and no rows")
    cells, data = first.cells, [line for line in below if line.cells != first.cells] or below
    may_recur = sum(map(bool, cells)) > 1 and not all(map(str.isdecimal, cells + data[0].cells))
    return Header(cells, data[0].number, len(cells), _leading_columns(path, cells, data), may_recur)


def _count_titles(lines: list[Line], indent: int, expected: str | None) -> int:
    """Count the lines of titles and notes above the table."""
    if len(lines) > 2 and len(lines[0].cells) == 1 and lines[0].cells[0].isdecimal() and lines[1].is_all_text:
        return 1 + _count_titles(
            lines[1:], indent, expected
        )  # CelebA's lists start with their number of rows.
    candidates = lines[: min(MAX_TITLE_LINES, len(lines) - 1)]
    for position, line in enumerate(candidates):
        if expected in tidy_names(line.cells):
            return position
    usual_width = Counter(len(line.cells) for line in lines[len(lines) // 2 :]).most_common(1)[0][0]
    widest = max([usual_width, *(len(line.cells) for line in lines if line.is_all_numbers)])
    has_numbers = not lines[-1].is_all_text

    def is_title(line: Line, below: list[Line]) -> bool:
        width = len(line.cells)
        # One cell above a wider table.
        if sum(map(bool, line.cells)) == 1 and width < widest:
            return True
        # Its width is wrong for a header, and a later line would make one.
        headers = (later for later in below[:MAX_TITLE_LINES] if later.is_all_text or not later.cell(indent))
        has_wrong_width = width != usual_width if has_numbers else width < usual_width
        if has_wrong_width and any(len(header.cells) >= usual_width for header in headers):
            return True
        # Its width says nothing, but a header follows: after an empty line, or in a table of one column.
        gaps = [b.number - a.number > 1 for a, b in itertools.pairwise([line, *below[:4]])]
        stands_apart = usual_width == 1 or (gaps[0] and not any(gaps[1:]))
        return stands_apart and has_numbers and below[0].is_all_text and _has_new_cell(below[0], below[1:])

    for position, line in enumerate(candidates):
        if line.is_all_numbers or not is_title(line, lines[position + 1 :]):
            return position
    return len(candidates) if len(candidates) < MAX_TITLE_LINES else 0


def _refuse_split_decimals(path: Path, titles: list[Line], lines: list[Line]) -> None:
    is_one_name = titles and len(titles[-1].cells) == 1 and " " not in titles[-1].cells[0]
    are_pairs = max(len(line.cells) for line in lines) == 2
    if is_one_name and are_pairs and all(re.fullmatch(r"-?\d+", "".join(line.cells)) for line in lines):
        raise InputError(
            f"{path} has one name above rows of two numbers, which may be one number with a decimal comma: "
            "use decimal points, or name both columns"
        )


def _omits_first_name(header: Line, data: list[Line]) -> bool:
    """R and CelebA leave the column that names the rows out of the header, which is then one cell short."""
    if not header.is_all_text or {len(line.cells) for line in data} != {len(header.cells) + 1}:
        return False
    names = [line.cells[0] for line in data]
    return len(set(names)) == len(names) > 1 and all(n.isdecimal() or not looks_numeric(n) for n in names)


def _is_header(path: Path, first: Line, below: list[Line], indent: int, n_rows: int | None) -> bool:
    """Whether the first line is a header. If it is data that has text in it, raise `NoHeader`."""
    if not below:
        return not first.is_all_numbers
    if first.is_all_numbers:
        return _is_numbered_header(path, first, below, indent, n_rows)
    data = [line for line in below if line.cells != first.cells]
    texts = {k: cell for k, cell in enumerate(first.cells) if cell and not looks_numeric(cell)}
    likeness = sum(_likeness(cell, [line.cell(k) for line in data]) for k, cell in texts.items())
    # Numbers in a header rise, as pandas' default names do in `file,0,1,2`.
    numbers = list(filter(looks_numeric, first.cells))
    rise = all(map(str.isdecimal, numbers)) and all(int(a) < int(b) for a, b in itertools.pairwise(numbers))

    places, places_below = ([*map(looks_numeric, line.cells[indent:])] for line in (first, below[0]))
    if numbers and places == places_below:
        above_fractions = not all(map(str.isdecimal, filter(looks_numeric, below[0].cells)))
        could_be_names = rise and (likeness == -math.inf or (len(numbers) > 1 and above_fractions))
    else:
        could_be_names = _has_new_cell(first, below)
    if likeness > 0 or not could_be_names:
        raise NoHeader(f"{path}, row {first.number}: this is data; add a header that names the columns")
    # Mostly numbers above a line of numbers are data with a bad cell, which is reported later.
    return rise or 2 * len(numbers) < len(places) or not below[0].is_all_numbers


def _has_new_cell(line: Line, below: list[Line]) -> bool:
    """Whether any cell occurs nowhere in the column below it, as the name of a column would not."""
    return any(all(other.cell(k) != cell for other in below) for k, cell in enumerate(line.cells))


def _likeness(cell: str, column: list[str]) -> float:
    """Positive if a text seems to be one of the column's values, and negative if it seems to be its name."""
    if cell in column:
        return 1
    if _kind(cell) not in map(_kind, column):  # Such as "file" above file names, or "size" above numbers.
        return -math.inf
    if 2 * len(set(column)) <= len(column):  # The column holds a few classes, and this is none of them.
        return -1
    return _kind(cell) == "file name" or len(cell.split()) >= MIN_WORDS_OF_SENTENCE


def _kind(cell: str) -> str:
    kinds = (kind for kind, pattern in TEXT_KINDS.items() if re.fullmatch(pattern, cell))
    return "number" if looks_numeric(cell) else next(kinds)


def _is_numbered_header(path: Path, first: Line, below: list[Line], indent: int, n_rows: int | None) -> bool:
    """Whether a line of numbers is pandas' default header: 0, 1, 2, ..., perhaps after an unnamed index."""
    cells = first.cells[indent:]
    counting = [str(column) for column in range(len(cells))]
    if cells != counting:
        return len(cells) > 1 and cells == ["", *counting[:-1]]
    if n_rows is not None:
        n_below = sum((block.index > first.number).sum() for block in read_cells(path)[0])
        if n_below in (n_rows, n_rows - 1):
            return n_below == n_rows
    if len(cells) > 1 and all(re.fullmatch(r"-?\d*", cell) for line in below for cell in line.cells):
        raise InputError(
            f"{path}, row {first.number}: {', '.join(counting[:3])}, ... may be pandas' column names or a row "
            "of data: give the columns names that are not numbers"
        )
    return len(cells) > 1


def _leading_columns(path: Path, header: list[str], data: list[Line]) -> list[str | None]:
    """Find the unnamed columns on the left that are empty or number the rows. The last column is never one."""
    names, leading = tidy_names(header), list[str | None]()
    for column in range(max(len(line.cells) for line in data) - 1):
        cells = [line.cell(column) for line in data]
        counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
        if not header and counts and len(cells) >= MIN_ROWS_OF_UNNAMED_INDEX:
            caution("data", f"{path.name} has no header, and column {column + 1} is taken to number its rows")
        elif any(names[column : column + 1]) or (
            any(cells) and not (header and all(map(str.isdecimal, cells)))
        ):
            break
        leading.append(f"{INDEX}{column}" if any(cells) else None)
    return leading
