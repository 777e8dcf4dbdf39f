"""Matching one table's rows to a data set's items by what names them: a file name, an id or pandas' index."""

import itertools
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.data.file_names import find_names, holds_file_names, refuse_repeats
from compogen.errors import CompogenWarning, InputError
from compogen.formats.spelling import FILE_COLUMNS, FILE_ROWS, INDEX, tidy_names

Keys = Mapping[str, pd.Series]
"""The columns that name a table's rows, by their titles."""

INDEX_TITLE = re.compile(rf"{re.escape(INDEX)}|index|idx|level_0|#|unnamed: \d+")
ITEM_TITLE = re.compile(r"item|row|id|(item|row|sample)[ _]?(id|idx|index)")


@dataclass(frozen=True)
class LeftOut:
    """The columns of a table of factors that are no factors."""

    keys: Keys = field(default_factory=dict)
    sides: Mapping[str, pd.Series] = field(default_factory=dict)
    """The columns that say which side each row is on, and any `order` that goes with them."""
    titles: tuple[str, ...] = ()
    """Of all the table's columns, in their order."""


class Match(NamedTuple):
    items: np.ndarray | None
    """Each row's item, or -1 where it has none. None if the rows can only be taken by position."""
    doubt: str | None = None
    """Why the user may have meant something else."""

    def warn(self) -> None:
        if self.doubt:
            warnings.warn(self.doubt, CompogenWarning, stacklevel=3)


class _Key:
    def __init__(self, title: str, cells: pd.Series) -> None:
        self.title, self.cells = title, _comparable(cells).rename(title)
        self.values = self.cells.to_numpy()
        self.is_text = self.values.dtype.kind == "O"
        self.is_file = title in FILE_COLUMNS or holds_file_names(self.cells)
        self.is_index = not self.is_text and INDEX_TITLE.fullmatch(title) is not None
        # pandas gives every table such an index, whether or not it stands for anything.
        self.is_default = self.is_index and self.values[0] in (0, 1) and (np.diff(self.values) == 1).all()

    def __str__(self) -> str:
        return "its index" if self.title == INDEX or "unnamed" in self.title else f"its column {self.title!r}"

    def lies_below(self, limit: int) -> bool:
        return not self.is_text and 0 <= self.values.min() <= self.values.max() < limit


def index_keys(index: pd.Index) -> Keys:
    if index.name == FILE_ROWS:
        return {}
    return {tidy_names([index.name or ""])[0] or INDEX: pd.Series(index.to_flat_index())}


def match_rows(given: Keys, known: Keys, n_items: int, where: str, *, is_part: bool = False) -> Match:
    """Names come first, then an index, then position. With `is_part`, even 0, 1, 2, ... names its rows."""
    keys, item_keys = ([_Key(*key) for key in side.items() if len(key[1])] for side in (given, known))
    telling = [key for key in keys if is_part or not key.is_default]
    index = next((key for key in item_keys if key.is_index and not key.is_default), None)
    if (items := _by_names(telling, [key for key in item_keys if not key.is_default], where)) is not None:
        return Match(items)

    by_position = "if its rows are in the items' order already, leave that out (index=False, or .to_numpy())"
    for key in sorted(keys, key=lambda key: key.is_default):
        if key.is_index and index is not None:
            if index.cells.is_unique and np.isin(index.values, key.values).all():
                doubt = f"{where} is joined by {key} to the factors, whose index is in another order; {by_position}"
                return Match(_look_up(key, index, where), doubt)
        elif key in telling and (items := _as_item_numbers(key, n_items, where)) is not None:
            is_sure = (
                key.title == "item" or any(key.is_index for key in item_keys) or (np.diff(items) > 0).all()
            )
            doubt = f"{where} is put in order by {key}, which is taken to number the items; {by_position}"
            return Match(items, None if is_sure else doubt)

    for key in telling:
        if key.is_text or (np.diff(key.values) <= 0).any():
            return Match(
                None,
                f"{where}: nothing among the factors matches {key}, so its rows are taken to be in the items' "
                "order; if they are not, give the factors that column too",
            )
    return Match(None)


def rows_of_items(given: Keys, known: Keys, n_items: int, where: str) -> np.ndarray | None:
    """For each item, its row; None if the rows can only be taken by position."""
    match = match_rows(given, known, n_items, where)
    if match.items is not None and len(match.items) < n_items:
        raise InputError(f"{where} has {len(match.items):,} rows, but the data has {n_items:,} items")
    match.warn()
    if match.items is None:
        return None
    if extra := len(match.items) - n_items:
        message = f"{where}: {extra:,} of its rows name no item of the data, and are left out"
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return np.argsort(match.items)[extra:]


def _by_names(keys: list[_Key], item_keys: list[_Key], where: str) -> np.ndarray | None:
    """By the likeliest pair of columns that accounts for every row, or for every item."""

    def are_alike(key: _Key, known: _Key) -> bool:
        return (key.title == known.title and not INDEX_TITLE.fullmatch(key.title)) or (
            key.is_file and known.is_file
        )

    def unlikeliness(pair: tuple[_Key, _Key]) -> tuple[bool, ...]:
        return (
            not are_alike(*pair),
            not all(key.is_text for key in pair),
            not all(key.is_index for key in pair),
        )

    misfit = None
    for key, known in sorted(itertools.product(keys, item_keys), key=unlikeliness):
        if np.array_equal(key.values, known.values):
            return np.arange(len(key.values))
        is_same_kind = are_alike(key, known) or (key.is_index and known.is_index)
        numbers_items = key.title == "item" or (key.is_index and key.lies_below(len(known.values)))
        if not known.cells.is_unique or (
            not is_same_kind and (numbers_items or (key.is_index and known.is_text))
        ):
            continue
        items = _look_up(key, known, where)
        n_found = int((items >= 0).sum())
        if n_found == min(len(items), len(known.values)):
            return items
        if are_alike(key, known) or (n_found and (is_same_kind or (key.is_text and known.is_text))):
            misfit = misfit or InputError(
                f"{where}, row {key.cells.index[items.argmin()]}: the data has no item {key.values[items.argmin()]}, "
                f"though {key} seems to name items (such as {known.values[0]}); correct it, or leave it out to "
                "match the rows by position"
            )
    if misfit:
        raise misfit
    return None


def _look_up(key: _Key, known: _Key, where: str) -> np.ndarray:
    if key.is_text or known.is_text:
        return find_names(key.cells, known.cells.astype(str).tolist(), where)
    items = pd.Index(known.values).get_indexer(pd.Index(key.values))
    refuse_repeats(items, key.cells, where)
    return items


def _as_item_numbers(key: _Key, n_items: int, where: str) -> np.ndarray | None:
    if key.is_text or not (key.is_index or ITEM_TITLE.fullmatch(key.title)):
        return None
    if len(key.values) == n_items:
        items = key.values - (key.values.min() == 1)
        return items if np.array_equal(np.sort(items), np.arange(n_items)) else None
    if not (key.is_index or key.title == "item"):
        return None
    if not key.lies_below(n_items):
        row = ((key.values < 0) | (key.values >= n_items)).argmax()
        raise InputError(
            f"{where} has {len(key.values):,} rows, but the data has {n_items:,} items, numbered from 0, "
            f"and no item {key.values[row]}"
        )
    refuse_repeats(key.values, key.cells, where)
    return key.values


def _comparable(cells: pd.Series) -> pd.Series:
    """Whole numbers as int64, however they were saved; anything else as text."""
    if cells.dtype.kind in "iuf" and cells.notna().all() and (cells % 1 == 0).all():
        return cells.astype(np.int64)
    text = cells.astype(object).map(lambda cell: cell.decode() if isinstance(cell, bytes) else str(cell))
    return text.astype(np.int64 if text.str.fullmatch(r"[0-9]{1,18}").all() else object)
