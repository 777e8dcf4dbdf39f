"""Matching a table's rows to a data set's items by what names them: a file name, an id or pandas' index."""

import itertools
import re
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.file_names import find_names, holds_file_names
from compogen.errors import CompogenWarning, InputError
from compogen.formats.spelling import FILE_ROWS, IDENTIFIER, INDEX, tidy_names

Keys = Mapping[str, pd.Series]
"""What names a table's rows, by its title."""

INDEX_TITLE = re.compile(rf"{re.escape(INDEX)}\d*|index|idx|level_0|#")
ITEM_TITLE = re.compile(r"item|row|id|(item|row|sample)[ _]?(id|idx|index)")
FEWEST_ROWS_OF_A_NAME = 20
DISTINCT_SHARE_OF_NAMES = 0.9
BY_POSITION = "to match the rows by position, leave it out (index=False, or .to_numpy())"


def names_rows(title: str, column: pd.Series) -> bool:
    """Whether a column is an identifier. As a factor, it would make every row its own combination."""
    if title.startswith(INDEX):
        return True
    if column.dtype.kind == "f" or column.isna().any():
        return False
    if INDEX_TITLE.fullmatch(title) and column.dtype.kind in "iu":
        return True
    is_long_text = column.dtype.kind == "O" and len(column) >= FEWEST_ROWS_OF_A_NAME
    suspect = is_long_text or IDENTIFIER.fullmatch(title.lower()) or holds_file_names(column)
    return bool(suspect) and column.astype(str).nunique() > DISTINCT_SHARE_OF_NAMES * len(column)


def index_keys(index: pd.Index) -> dict[str, pd.Series]:
    if index.name == FILE_ROWS:
        return {}
    return {tidy_names([index.name or ""])[0] or INDEX: pd.Series(index.to_flat_index(), name=None)}


def keys_of(frame: pd.DataFrame) -> dict[str, pd.Series]:
    named = {str(title): column for title, column in frame.items() if names_rows(str(title), column)}
    return index_keys(frame.index) | named


class Match(NamedTuple):
    items: np.ndarray | None
    """Each row's item, or -1 where it has none. None where the rows are taken by position."""
    doubt: str | None = None
    """Why the user may have meant something else."""


class _Key:
    def __init__(self, title: str, cells: pd.Series) -> None:
        self.title = title
        if cells.dtype.kind not in "iu":
            text = cells.astype(object).map(
                lambda cell: cell.decode() if isinstance(cell, bytes) else str(cell)
            )
            cells = text.astype(np.int64 if text.str.fullmatch("[0-9]{1,18}").all() else object)
        self.cells, self.values = cells, cells.to_numpy()
        self.is_text = self.values.dtype.kind == "O"
        self.is_index = not self.is_text and INDEX_TITLE.fullmatch(title) is not None
        self.rises = not self.is_text and bool((self.values[1:] > self.values[:-1]).all())
        # Any table can be given such numbers, whether or not they stand for anything.
        self.counts = self.rises and self.values[0] in (0, 1) and np.ptp(self.values) == len(cells) - 1

    def __str__(self) -> str:
        return (
            "its index"
            if re.match(rf"{re.escape(INDEX)}|unnamed|$", self.title)
            else f"its column {self.title!r}"
        )

    def is_like(self, other: "_Key") -> bool:
        return (self.is_index and other.is_index) or self.title == other.title


def match_rows(given: Keys, data: FactorDataset, where: str, *, is_part: bool = False) -> Match:
    """Names come first, then numbers of items, then position. With `is_part`, even 0, 1, 2, ... names its rows."""
    keys, known = ([_Key(*key) for key in side.items() if len(key[1])] for side in (given, data.row_keys))
    telling = [key for key in keys if is_part or not (key.counts and key.is_index)]
    if (items := _by_names(telling, known, where, data.name)) is not None:
        return Match(items)
    for key in (key for key in telling if is_part or not key.counts):
        if (items := _as_item_numbers(key, len(data), where)) is not None:
            has_saved_index = any(other.is_index and other.title != INDEX for other in known)
            is_sure = key.title == "item" or key.rises or has_saved_index
            doubt = f"{where} is put in order by {key}, which is taken to number the items; {BY_POSITION}"
            return Match(items, None if is_sure else doubt)
    for key in (key for key in telling if not key.rises):
        doubt = f"{where} is matched by position, since nothing among the factors matches {key}"
        return Match(None, f"{doubt}; if its rows are in another order, give the factors that column too")
    for key, other in itertools.product(keys, known):
        if key.is_index and other.is_index and not other.rises and np.isin(other.values, key.values).all():
            doubt = f"{where} has its index in order, and the factors have theirs shuffled"
            remedy = "give it the factors' index if its rows are in their order, or else sort them by theirs"
            if key.title != INDEX:  # It was saved, and so may be meant.
                raise InputError(f"{doubt}, so its rows can be matched in two ways: {remedy}")
            return Match(None, f"{doubt}, and its rows are matched by position: {remedy}")
    return Match(None)


def rows_of_items(given: Keys, data: FactorDataset, where: str) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """For each item its row, or None where they go by position; and any caveat on that."""
    items, doubt = match_rows(given, data, where) if given else Match(None)
    if items is None:
        return None, (doubt,) if doubt else ()
    if len(items) < len(data):
        raise InputError(f"{where} has {len(items):,} rows, but the data has {len(data):,} items")
    if extra := len(items) - len(data):
        doubt = f"{where}: {extra:,} of its rows name no item of the data, and are left out"
    if doubt:
        warnings.warn(doubt, CompogenWarning, stacklevel=2)
    return np.argsort(items)[extra:], ()


def _by_names(keys: list[_Key], known: list[_Key], where: str, owner: str) -> np.ndarray | None:
    """By the likeliest pair of keys that accounts for every row, or for every item."""
    misfit = None
    pairs = itertools.product(keys, known)
    for key, other in sorted(
        pairs, key=lambda pair: (not pair[0].is_text, pair[0].is_index, pair[1].is_index)
    ):
        if np.array_equal(key.values, other.values):
            return np.arange(len(key.values))
        may_name = (
            key.is_like(other) or (key.is_text and other.is_text) or (other.is_text and not key.is_index)
        )
        if not may_name or not other.cells.is_unique or (other.counts and (key.counts or other.is_index)):
            continue
        items = pd.Index(other.values).get_indexer(pd.Index(key.values))
        n_needed = min(len(items), len(other.values))
        if other.is_text and (items >= 0).sum() < n_needed:
            items = find_names(key.cells, other.values.tolist(), where, owner)
        _refuse_repeats(items, key, where)
        if (items >= 0).sum() == n_needed:
            return items
        if (items >= 0).any() or (key.is_text and key.is_like(other)):
            row = items.argmin()
            misfit = misfit or InputError(
                f"{where}, row {key.cells.index[row]}: the data has no item {key.values[row]}, though {key} "
                f"seems to name items, such as {other.values[0]}; correct it or, {BY_POSITION}"
            )
    if misfit:
        raise misfit
    return None


def _as_item_numbers(key: _Key, n_items: int, where: str) -> np.ndarray | None:
    if key.is_text or not (key.is_index or ITEM_TITLE.fullmatch(key.title)):
        return None
    numbers = key.values.astype(np.int64)
    if len(numbers) == n_items:
        items = numbers - (numbers.min() == 1)
        return items if np.array_equal(np.sort(items), np.arange(n_items)) else None
    if not (key.is_index or key.title == "item"):
        return None
    for number in numbers[(numbers < 0) | (numbers >= n_items)]:
        raise InputError(
            f"{where} has {len(numbers):,} rows, but the data has {n_items:,} items, numbered from 0, "
            f"and no item {number}"
        )
    _refuse_repeats(numbers, key, where)
    return numbers


def _refuse_repeats(items: np.ndarray, key: _Key, where: str) -> None:
    for row in np.flatnonzero(pd.Index(items).duplicated() & (items >= 0)):
        raise InputError(f"{where}, row {key.cells.index[row]}: {key.values[row]} is listed twice")
