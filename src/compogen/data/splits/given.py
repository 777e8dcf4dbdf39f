"""A split that a user holds: a table of sides, a column of the data, or the indices of each side."""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS, file_column
from compogen.data.readers.arrays import as_frame
from compogen.data.readers.sides import SIDES, WORDS, Meanings, says_sides, sides_of, spelled
from compogen.data.row_keys import Match, index_keys, keys_of, match_rows
from compogen.errors import CompogenWarning, InputError, suggest
from compogen.formats.arrays import is_array_file, read_arrays
from compogen.formats.files import reading
from compogen.formats.spelling import INDEX
from compogen.formats.tables import read_table
from compogen.formats.text import read_text
from compogen.shuffling import shuffle
from compogen.split import Split

COLUMN = "column:"
GIVEN = "given"
"""What results call a split that was passed in Python."""
MEANINGS = re.compile(r"(,\s*(train|validation|val|test|unused)\s*=[^,]*)+$")
EXAMPLE = ",train=0,validation=1,test=2"

Sides = Sequence[np.ndarray]
"""Train, in the order in which it gets labels; validation; test."""


def is_given(split: Any, data: FactorDataset | None = None) -> bool:
    """Whether `given_split` takes it, leaving aside the name of a file."""
    if isinstance(split, str):
        return split.startswith(COLUMN) or (
            data is not None and source_of(split).lower() in data.side_columns
        )
    if isinstance(split, list | tuple):
        return any(isinstance(cell, str) and spelled(cell) in WORDS for cell in split[:100])
    return isinstance(split, os.PathLike | Split | Mapping | pd.DataFrame | pd.Series | np.ndarray)


def source_of(split: str | os.PathLike[str]) -> str:
    """The file or the column, without what its cells stand for.

    >>> source_of("column:fold,test=0+1")
    'column:fold'
    """
    text = os.fspath(split)
    return text if os.path.isfile(text) else MEANINGS.sub("", text)  # noqa: PTH113 (Path fails on a long text)


def name_and_digest(split: str | os.PathLike[str]) -> tuple[str, str | None]:
    """As far as they can be known without the data. A file that cannot be a split is refused."""
    meanings = _meanings(split)
    if (source := source_of(split)).startswith(COLUMN):
        return _name(source.lower(), meanings), None
    path = Path(source).expanduser()
    content = _read(path)
    digest = _file_table(content, path, meanings).digest if isinstance(content, pd.DataFrame) else None
    return _name(path.name, meanings), digest


def given_split(data: FactorDataset, given: Any) -> Split:
    if isinstance(given, Split):
        return _from_indices(data, {side: getattr(given, side) for side in SIDES}, given.spec, "the split")
    if isinstance(given, Mapping):
        return _from_indices(data, given, GIVEN, "the split")
    if not isinstance(given, str | os.PathLike):
        frame = as_frame(given, None, "the split")
        return _SideTable.of(frame, {}, "the split", "map its cells to these words").split(data, GIVEN)
    source, meanings = source_of(given), _meanings(given)
    if isinstance(given, str) and is_given(given, data):
        return _from_column(data, source.removeprefix(COLUMN).strip().lower(), meanings)
    path = Path(source).expanduser()
    if isinstance(content := _read(path), pd.DataFrame):
        return _file_table(content, path, meanings).split(data, _name(path.name, meanings))
    return _from_indices(data, content, path.name, str(path))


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


def _read(path: Path) -> pd.DataFrame | Mapping[str, Any]:
    """A table, or the indices under each side's name."""
    if is_array_file(path):
        arrays = {key: array.read() for key, array in read_arrays(path).items()}
        return arrays if any(map(_side_named, arrays)) else as_frame(arrays, None, str(path))
    if path.suffix.lower() == ".json":
        with reading(path, "JSON"):
            content, _ = json.JSONDecoder().raw_decode(read_text(path).lstrip())
        if isinstance(content, dict) and any(map(_side_named, content)):
            return content
    return read_table(path, text=("split", *FILE_COLUMNS), expected="split")


def _file_table(table: pd.DataFrame, path: Path, meanings: Meanings) -> "_SideTable":
    return _SideTable.of(
        table, meanings, str(path), f"or say what each stands for, as in {path.name}{EXAMPLE}"
    )


def _from_column(data: FactorDataset, title: str, meanings: Meanings) -> Split:
    columns = data.side_columns
    if title not in columns:
        hint = suggest(title, columns) if columns else "call it `split` in the table of factors"
        raise InputError(f"{data.name} has no column of sides called {title!r}; {hint}")
    remedy = f"or say what each stands for, as in {COLUMN}{title}{EXAMPLE}"
    sides = sides_of(columns[title], meanings, data.name, remedy)
    train, *rest = _rows(sides, columns.get("order"), data.name)
    # A table of factors is often sorted, and its first train rows would make a poor labelled set.
    train = train if "order" in columns else train[shuffle(len(train), 0, 0)]
    return _split(_name(COLUMN + title, meanings), [train, *rest], data.name)


def _from_indices(data: FactorDataset, given: Mapping[Any, Any], name: str, where: str) -> Split:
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
    return _split(name, [sides.get(side, counts[:0]) for side in SIDES], where)


def _side_named(key: object) -> str | None:
    return WORDS.get(re.sub(r"[_ ]?(idx|index|indices|ids|items|mask)$", "", spelled(key)) or "?")


def _items(data: FactorDataset, members: Any, where: str) -> np.ndarray:
    """Numbers are positions. Names, and the labels of pandas' index, are looked up."""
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
        raise InputError(f"{where} does not name items of {data.name}: give their row numbers, from 0")
    return items[items >= 0]


def _positions(cells: np.ndarray, n_items: int, where: str) -> np.ndarray:
    if cells.ndim == 2 and 1 in cells.shape:  # as numpy.where and numpy.argwhere give them
        cells = cells.ravel()
    if cells.ndim != 1 or cells.dtype.kind not in "biuf" or (cells % 1 != 0).any():
        raise InputError(f"{where} should be a list of whole row numbers, or a mask")
    if cells.dtype.kind == "b" or (len(cells) == n_items > 2 and np.isin(cells, (0, 1)).all()):
        if len(cells) != n_items:
            raise InputError(f"{where} is a mask of {len(cells):,} rows, but the data has {n_items:,} items")
        return np.flatnonzero(cells)
    if (outside := (cells < 0) | (cells >= n_items)).any():
        raise InputError(
            f"{where}: index {cells[outside][0]} is out of range, since the items run from 0 to {n_items - 1:,}"
        )
    return cells.astype(np.int64)


@dataclass(frozen=True)
class _SideTable:
    where: str
    table: pd.DataFrame
    rows: Sides

    @classmethod
    def of(cls, table: pd.DataFrame, meanings: Meanings, where: str, remedy: str) -> "_SideTable":
        titles = [title for title, column in table.items() if says_sides(str(title), column)]
        titles = (
            ["split"] if "split" in table else titles or list(table.columns.difference(list(keys_of(table))))
        )
        if len(titles) != 1:
            raise InputError(
                f"{where} needs a column `split` of train or test; it has {', '.join(table.columns[:10])}"
            )
        sides = sides_of(table[titles[0]], meanings, where, remedy)
        return cls(where, table.drop(columns=titles), _rows(sides, table.get("order"), where))

    @property
    def digest(self) -> str:
        """Of what the table says, however it is saved."""
        column = file_column(self.table)
        return _digest(self.rows, None if column is None else self.table[column].astype(str).tolist())

    def split(self, data: FactorDataset, name: str) -> Split:
        keys = {
            title: cells for title, cells in keys_of(self.table).items() if title not in data.factor_names
        }
        for column in (file_column(self.table), "item"):
            if column in self.table and column not in data.factor_names:
                keys[str(column)] = self.table[column]
        is_whole, in_order = len(self.table) == len(data), np.arange(len(data))
        if not is_whole and isinstance(self.table.index, pd.RangeIndex):
            keys.pop(INDEX, None)  # or else a table that is too short would pass for the first items
        match = match_rows(keys, data, self.where, is_part=not is_whole)
        if match.items is None and not is_whole:
            raise InputError(
                f"{self.where} has {len(self.table):,} rows, but {data.name} has {len(data):,} items: give it a "
                "row for each, or a column `item` or `file` that names its rows"
            )
        by_file = data.item_names is not None and file_column(self.table) is not None
        has_factors = any(title in data.factor_names for title in self.table)
        if match.doubt and is_whole and has_factors and not self._disagreement(data, in_order):
            match = Match(None)
        items = in_order if match.items is None else match.items
        if not by_file and (disagreement := self._disagreement(data, items)):
            raise InputError(disagreement)
        if match.doubt:
            warnings.warn(match.doubt, CompogenWarning, stacklevel=2)
        if n_unlisted := len(data) - (items >= 0).sum():
            message = (
                f"{self.where} has no row for {n_unlisted:,} of the {len(data):,} items, so they are not used"
            )
            warnings.warn(message, CompogenWarning, stacklevel=2)
        sides = [items[rows][items[rows] >= 0] for rows in self.rows]
        return _split(
            name, sides, self.where, self.digest if by_file or np.array_equal(items, in_order) else None
        )

    def _disagreement(self, data: FactorDataset, items: np.ndarray) -> str | None:
        """Where the table has factors too, they give away rows that are in another order."""
        table = self.table[items >= 0]
        for title in table.columns.intersection(data.factor_names):
            column = data.column_of(title)
            differs = _differs(
                table[title], data.factors[items[items >= 0], column], data.factor_info[column].levels
            )
            if differs.any():
                return (
                    f"{self.where}, row {table.index[differs.argmax()]}: its {title!r} is not that item's; keep the "
                    f"rows in the order of {data.name}'s items, or number them in a column `item`"
                )
        return None


def _differs(cells: pd.Series, indices: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    """For each row, whether its cell cannot be that item's value, be it as a label or in some other code."""
    codes, distinct = cells.factorize(use_na_sentinel=False)
    labels = [str(cell).removesuffix(".0") for cell in distinct]
    if set(labels) == set(levels):
        return pd.Index(levels).get_indexer(pd.Index(labels))[codes] != indices
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    return codes != codes[first][inverse]


def _rows(sides: np.ndarray, order: pd.Series | None, where: str) -> Sides:
    train, validation, test = (np.flatnonzero(sides == side) for side in SIDES)
    if order is not None:
        numbers = pd.to_numeric(order.iloc[train], errors="coerce").astype(np.float64)
        if (wrong := ~np.isfinite(numbers)).any():
            raise InputError(f"{where}, row {wrong.idxmax()}, column 'order': a train row needs a number")
        train = train[np.argsort(numbers.to_numpy(), kind="stable")]
    return train, validation, test


def _split(name: str, sides: Sides, where: str, digest: str | None = None) -> Split:
    train, validation, test = sides[0], np.sort(sides[1]), np.sort(sides[2])
    for side, items in (("train", train), ("test", test)):
        if not len(items):
            raise InputError(f"{where} has no {side} rows")
    return Split(name, digest or _digest([train, validation, test]), train, validation, test)


def _digest(sides: Sides, names: list[str] | None = None) -> str:
    digest = hashlib.sha256(json.dumps([names, [len(side) for side in sides]]).encode())
    digest.update(np.concatenate(sides).astype("<u8").data)
    return digest.hexdigest()[:16]
