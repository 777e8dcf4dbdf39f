"""Joining a table's rows to files by name, however the table spells them."""

import functools
import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.caveats import caution
from compogen.errors import InputError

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
"""A path, as its folders and then its file."""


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
    positions, doubt = find_names(cells, files, where, folder)
    for row, cell in cells[positions < 0].items():
        raise InputError(f"{where}, row {row}: {folder} has no image {str(cell)!r}")
    if doubt:
        caution("data", doubt)
    return positions


def find_names(
    cells: pd.Series, files: Sequence[str], where: str, folder: str
) -> tuple[np.ndarray, str | None]:
    """For each cell, the position of its file or else -1; and a caveat's text if a cell names another folder.

    A cell may leave out the suffix or the subfolders, have more folders in front, use backslashes, or differ
    in letter case. The closest spelling wins, and two files that fit equally are an error.
    """

    @functools.cache  # Most tables need only the first spelling.
    def paths_and_endings(spelling: Callable[[str], Name]) -> Sequence[dict[Name, list[int]]]:
        paths, endings = defaultdict(list), defaultdict(list)
        for position, name in enumerate(map(spelling, files)):
            paths[name].append(position)
            for start in range(1, len(name)):
                endings[name[start:]].append(position)
        return paths, endings

    def fitting(cell: str) -> list[int]:
        for spelling in (_parts, _in_lower_case, _without_suffix):
            name, (paths, endings) = spelling(cell), paths_and_endings(spelling)
            shortened = (paths.get(name[start:]) for start in range(1, len(name)))
            if found := paths.get(name) or endings.get(name) or next(filter(None, shortened), None):
                return found
        return [-1]

    for row in cells.index[cells.isna()]:
        raise InputError(f"{where}, row {row}, column {cells.name!r}: the cell is empty")
    positions, doubt, home = [], None, Path(folder).resolve().name.casefold()
    for row, cell in cells.astype(str).items():
        position, *others = fitting(cell)
        if others:
            raise InputError(
                f"{where}, row {row}: {cell!r} may be {files[position]} or {files[others[0]]}; "
                f"give its whole path in {folder}"
            )
        above = _in_lower_case(cell)[: -len(_parts(files[position]))]
        if position >= 0 and above and above[-1] != home and not doubt:
            doubt = f"{where}, row {row}: {cell!r} names another folder, and is taken to be {files[position]}"
        positions.append(position)
    found = pd.Series(positions, cells.index, np.int64)
    for row, position in found[found.duplicated() & (found >= 0)].items():
        first = (found == position).idxmax()
        raise InputError(f"{where}, row {row}: {files[position]} is listed twice, here and in row {first}")
    return found.to_numpy(), doubt


def _parts(name: str) -> Name:
    # macOS stores accents apart from their letters.
    parts = unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _in_lower_case(name: str) -> Name:
    return _parts(name.casefold())


def _without_suffix(name: str) -> Name:
    """Leading zeros go too, since a spreadsheet drops them from a name that is all digits."""
    *folders, last = _in_lower_case(name) or ("",)
    stem = last.rpartition(".")[0] if last.endswith(IMAGE_SUFFIXES) else last
    return (*folders, stem.lstrip("0") if stem.isdecimal() else stem)
