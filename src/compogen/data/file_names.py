"""Joining a table's rows to files by name, however the table spells them."""

import itertools
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.errors import CompogenWarning, InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm")
FILE_COLUMNS: tuple[str, ...] = ("file", "path", "image", "img")
FILE_COLUMNS += tuple(
    f"{kind}{gap}{part}"
    for kind, part, gap in itertools.product(
        ("file", "image", "img"), ("name", "path", "file", "id"), ("", "_", " ")
    )
)
"""The usual titles of a column of file names, the likeliest first."""

Name = tuple[str, ...]


def holds_file_names(column: pd.Series) -> bool:
    cells = column.dropna().head(100)
    named = sum(isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells)
    return named > len(cells) / 2


def file_column(table: pd.DataFrame) -> str | None:
    """The column that names the image files, by its cells or else by its title."""
    titled = [title for title in FILE_COLUMNS if title in table]
    by_cells = [title for title in dict.fromkeys([*titled, *table.columns]) if holds_file_names(table[title])]
    return next(iter(by_cells + titled), None)


def match_names(cells: pd.Series, files: Sequence[str], where: str, folder: str) -> np.ndarray:
    """For each cell, the position of the one file that it names."""
    positions = find_names(cells, files, where, folder)
    for row, cell in cells[positions < 0].items():
        raise InputError(f"{where}, row {row}: {folder} has no image {str(cell)!r}")
    return positions


def find_names(cells: pd.Series, files: Sequence[str], where: str, folder: str) -> np.ndarray:
    """The same, with -1 where a cell names none.

    A cell may leave out the suffix or the subfolders, have more folders in front, use backslashes, or differ
    in letter case. The closest spelling wins, and two files that fit equally are an error.
    """
    spellings: list[Callable[[str], Name]] = [_parts, lambda name: _parts(name.casefold()), _without_suffix]
    finders = [_finder(files, spelling) for spelling in spellings]
    rows_of: dict[int, object] = {}
    home, has_warned = Path(folder).resolve().name.casefold(), False
    positions = np.full(len(cells), -1)
    for k, (row, cell, is_empty) in enumerate(zip(cells.index, cells, cells.isna(), strict=True)):
        place = f"{where}, row {row}"
        if is_empty:
            raise InputError(f"{place}, column {cells.name!r}: the cell is empty")
        fitting = next(filter(None, (find(str(cell)) for find in finders)), [])
        if not fitting:
            continue
        if len(fitting) > 1:
            first, second = (files[position] for position in fitting[:2])
            raise InputError(
                f"{place}: {str(cell)!r} may be {first} or {second}; give its whole path in {folder}"
            )
        if fitting[0] in rows_of:
            raise InputError(
                f"{place}: {files[fitting[0]]} is listed twice, here and in row {rows_of[fitting[0]]}"
            )
        positions[k], rows_of[fitting[0]] = fitting[0], row
        above = _parts(str(cell).casefold())[: -len(_parts(files[fitting[0]]))]
        if above and above[-1] != home and not has_warned:
            message = f"{place}: {str(cell)!r} names another folder, and is taken to be {files[fitting[0]]} in {folder}"
            warnings.warn(message, CompogenWarning, stacklevel=2)
            has_warned = True
    return positions


def _finder(files: Sequence[str], spelling: Callable[[str], Name]) -> Callable[[str], list[int]]:
    """Finds the files that a name may stand for, in one spelling. Most tables need only the first finder."""
    whole: dict[Name, list[int]] = defaultdict(list)
    tails: dict[Name, list[int]] = defaultdict(list)

    def find(cell: str) -> list[int]:
        for position, name in enumerate(() if whole else map(spelling, files)):
            whole[name].append(position)
            for start in range(1, len(name)):
                tails[name[start:]].append(position)
        name = spelling(cell)
        shortened = (whole.get(name[start:]) for start in range(1, len(name)))
        return whole.get(name) or tails.get(name) or next(filter(None, shortened), [])

    return find


def _parts(name: str) -> Name:
    # macOS stores accents apart from their letters.
    parts = unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _without_suffix(name: str) -> Name:
    """Leading zeros go too, since a spreadsheet drops them from a name that is all digits."""
    *folders, last = _parts(name.casefold()) or ("",)
    stem = last.rpartition(".")[0] if last.endswith(IMAGE_SUFFIXES) else last
    return (*folders, stem.lstrip("0") if stem.isdecimal() else stem)
