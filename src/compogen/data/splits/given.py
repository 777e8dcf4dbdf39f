"""A split that the user gives: a file, a table or a column of sides, or the items of each side."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS
from compogen.data.readers.arrays import as_frame
from compogen.data.readers.sides import SIDES, WORDS, Meanings, sides_of, spelled
from compogen.data.row_keys import index_keys, match_rows
from compogen.data.splits.holdout import Holdout, holding_out_rows
from compogen.data.splits.parsing import KINDS, kind_of
from compogen.data.splits.side_table import SideTable, keys_of, rows_by_side, side_titles, split_of
from compogen.errors import InputError, suggest
from compogen.formats.arrays import is_array_file, read_arrays
from compogen.formats.tables import NoHeader, read_table
from compogen.formats.tables.typed import read_json
from compogen.shuffling import shuffle
from compogen.split import Split

COLUMN = "column:"
GIVEN = "given"
"""What results call a split that was passed in Python."""
MEANINGS = re.compile(r"(,\s*(train|validation|val|test|unused)\s*=[^,]*)+$")
OR_COMBINATIONS = "to hold out combinations, give the list of them alone as the split"
HOW_TO_EXPLAIN = "or say what each stands for, as in {},train=0,validation=1,test=2"


def is_given(split: Any, data: FactorDataset | None = None) -> bool:
    """Whether it is for `given_split`, as opposed to a spec or a list of combinations."""
    if isinstance(split, str):
        is_column = data is not None and source_of(split).lower() in data.side_columns
        return is_column or split.startswith(COLUMN) or _is_file(split)
    if isinstance(split, list | tuple):
        return any(isinstance(cell, str) and spelled(cell) in WORDS for cell in split[:100])
    return isinstance(split, os.PathLike | Split | Mapping | pd.DataFrame | pd.Series | np.ndarray)


def _is_file(split: str) -> bool:
    path = Path(source_of(split)).expanduser()
    exists, has_suffix = os.path.isfile(path), path.suffix[1:].isalpha()  # noqa: PTH113 (Path fails on a long spec)
    return (exists and has_suffix) if kind_of(split) in KINDS else (exists or has_suffix)


def source_of(split: str | os.PathLike[str]) -> str:
    """The file or the column, without what its cells stand for.

    >>> source_of("column:fold,test=0+1")
    'column:fold'
    """
    text = os.fspath(split)
    return text if os.path.isfile(text) else MEANINGS.sub("", text)  # noqa: PTH113 (Path fails on a long text)


def name_and_digest(split: str | os.PathLike[str]) -> tuple[str, str | None]:
    """Find as much as can be known without the data. A table with bad sides is refused."""
    source, meanings = source_of(split), _meanings(split)
    if source.startswith(COLUMN):
        return _name(source.lower(), meanings), None
    path = Path(source).expanduser()
    content = _read(path)
    has_sides = isinstance(content, pd.DataFrame) and (meanings or side_titles(content))
    digest = (
        SideTable(content, meanings, str(path), HOW_TO_EXPLAIN.format(path.name)).digest
        if has_sides
        else None
    )
    return _name(path.name, meanings), digest


def given_split(data: FactorDataset, given: Any) -> Split | Holdout:
    """A table that lists combinations, and no sides, gives the spec that holds them out."""
    if isinstance(given, Split):
        return _from_items(data, {side: getattr(given, side) for side in SIDES}, given.spec, "the split")
    if isinstance(given, Mapping):
        return _from_items(data, given, GIVEN, "the split")
    if not isinstance(given, str | os.PathLike):
        return _from_table(data, as_frame(given, None, "the split"), {}, GIVEN, "the split")
    source, meanings = source_of(given), _meanings(given)
    if isinstance(given, str) and (source.startswith(COLUMN) or source.lower() in data.side_columns):
        return _from_column(data, source.removeprefix(COLUMN).strip().lower(), meanings)
    path = Path(source).expanduser()
    if isinstance(content := _read(path), pd.DataFrame):
        return _from_table(data, content, meanings, path.name, str(path))
    return _from_items(data, content, path.name, str(path))


def _meanings(split: str | os.PathLike[str]) -> Meanings:
    parts = [part.partition("=") for part in os.fspath(split).removeprefix(source_of(split)).split(",")[1:]]
    meanings = {WORDS[side.strip()]: sorted(map(spelled, cells.split("+"))) for side, _, cells in parts}
    cells = [cell for its_cells in meanings.values() for cell in its_cells]
    if len(meanings) < len(parts) or len(set(cells)) < len(cells):
        raise InputError(f"split {split} names a side or a value twice; join values as in train=0+1")
    return meanings


def _name(source: str, meanings: Meanings) -> str:
    said = (f"{side}={'+'.join(meanings[side])}" for side in (*SIDES, "unused") if side in meanings)
    return ",".join([source, *said])


def _read(path: Path) -> Any:
    """A table, or a mapping from each side's name to its items."""
    if is_array_file(path):
        arrays = {key: array.read() for key, array in read_arrays(path).items()}
        return arrays if any(map(_side_named, arrays)) else as_frame(arrays, None, str(path))
    content = read_json(path) if path.suffix.lower() == ".json" else None
    if isinstance(content, dict) and any(map(_side_named, content)):
        return content
    if isinstance(content, list) and all(isinstance(row, list) for row in content):
        return as_frame(content, None, str(path))
    try:
        return read_table(path, text=("split", *FILE_COLUMNS), expected="split")
    except NoHeader:
        return read_table(path, header=False)


def _from_table(
    data: FactorDataset, table: pd.DataFrame, meanings: Meanings, name: str, where: str
) -> Split | Holdout:
    if not (meanings or side_titles(table)) and (spec := holding_out_rows(data, table, name)):
        return spec
    remedy = "map its cells to these words" if name == GIVEN else HOW_TO_EXPLAIN.format(name)
    return SideTable(table, meanings, where, remedy).split(data, _name(name, meanings))


def _from_column(data: FactorDataset, title: str, meanings: Meanings) -> Split:
    columns = data.side_columns
    if title not in columns:
        hint = suggest(title, columns) if columns else "call it `split` in the table of factors"
        raise InputError(f"{data.name} has no column of sides called {title!r}; {hint}")
    sides = sides_of(columns[title], meanings, data.name, HOW_TO_EXPLAIN.format(COLUMN + title))
    train, *rest = rows_by_side(sides, columns.get("order"), data.name)
    # A table of factors is often sorted, and its first train rows would make a poor labelled set.
    train = train if "order" in columns else train[shuffle(len(train), 0, 0)]
    return split_of(_name(COLUMN + title, meanings), [train, *rest], data.name)


def _from_items(data: FactorDataset, given: Mapping[Any, Any], name: str, where: str) -> Split:
    sides: dict[str, np.ndarray] = {}
    for key, members in given.items():
        if (side := _side_named(key)) is None or side in sides:
            raise InputError(f"{where} has the key {key!r}; its keys are train, test and perhaps validation")
        sides[side] = _items(data, members, f"{where}, side {key!r}")
    counts = np.bincount(np.concatenate([np.zeros(0, np.int64), *sides.values()]), minlength=len(data))
    if counts.max() > 1:
        owners = " and ".join(
            side for side, items in sides.items() for _ in np.flatnonzero(items == counts.argmax())[:2]
        )
        raise InputError(f"{where}: item {counts.argmax()} is in {owners}; list each item once, on one side")
    return split_of(name, [sides.get(side, counts[:0]) for side in SIDES], where)


def _side_named(key: object) -> str | None:
    return WORDS.get(re.sub(r"[_ ]?(idx|index|indices|ids|items|mask)$", "", spelled(key)) or "?")


def _items(data: FactorDataset, members: Any, where: str) -> np.ndarray:
    """Numbers are row numbers. Names, and the labels of pandas' index, are looked up."""
    if isinstance(members, pd.Series) and members.dtype.kind == "b":
        members = members.index[members]
    if isinstance(members, pd.DataFrame):
        keys = keys_of(as_frame(members, None, where))
    elif isinstance(members, pd.Index):
        keys = index_keys(members)
    else:
        cells = np.asarray(
            sorted(members) if isinstance(members, set) else () if members is None else members
        )
        if cells.dtype.kind not in "OUS" or cells.ndim != 1:
            return _positions(cells, len(data), where)
        keys = {"name": pd.Series(cells)}
    if not len(members):
        return np.zeros(0, np.int64)
    items = match_rows(keys, data, where, is_part=True).items
    if items is None:
        raise InputError(
            f"{where} does not name items of {data.name}: give their row numbers; {OR_COMBINATIONS}"
        )
    return items[items >= 0]


def _positions(cells: np.ndarray, n_items: int, where: str) -> np.ndarray:
    if cells.ndim == 2 and 1 in cells.shape:  # as numpy.where and numpy.argwhere give them
        cells = cells.ravel()
    if cells.ndim != 1 or cells.dtype.kind not in "biuf" or (cells % 1 != 0).any():
        raise InputError(f"{where} should be a list of whole row numbers or a mask; {OR_COMBINATIONS}")
    if cells.dtype.kind == "b" or (len(cells) == n_items > 2 and np.isin(cells, (0, 1)).all()):
        if len(cells) != n_items:
            raise InputError(f"{where} is a mask of {len(cells):,} rows, but the data has {n_items:,} items")
        return np.flatnonzero(cells)
    if (outside := (cells < 0) | (cells >= n_items)).any():
        raise InputError(
            f"{where}: index {cells[outside][0]} is out of range, since the items run from 0 to {n_items - 1:,}"
        )
    return cells.astype(np.int64)
