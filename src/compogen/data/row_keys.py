"""Finding which item of a data set each row of a table belongs to.

A key is a column that names rows: file names, ids or pandas' index. The table's keys are joined to the data's. Failing
that, a key may hold the items' row numbers. A table with no keys has its rows in the data's order.
"""

import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.file_names import find_names, holds_file_names
from compogen.errors import InputError
from compogen.formats.spelling import FILE_ROWS, IDENTIFIER, INDEX, tidy_names

Keys = Mapping[str, pd.Series]
"""A table's keys, by their titles."""

INDEX_TITLE = re.compile(rf"{re.escape(INDEX)}\d*|index|idx|level_0|#")
ITEM_TITLE = re.compile(r"item|row|id|(item|row|sample)[ _]?(id|idx|index)")
FEWEST_ROWS_OF_A_NAME = 20
BY_POSITION = "to match the rows by position, leave it out (index=False, or .to_numpy())"


def names_rows(title: str, column: pd.Series) -> bool:
    """Whether a column beside the factors is a key. As a factor, it would make every row its own combination."""
    if title.startswith(INDEX) or (INDEX_TITLE.fullmatch(title) and column.dtype.kind in "iu"):
        return True
    if column.dtype.kind == "f" or column.isna().any():
        return False
    is_text = column.dtype.kind == "O" and len(column) >= FEWEST_ROWS_OF_A_NAME
    may_name = is_text or IDENTIFIER.fullmatch(title.lower()) or holds_file_names(column)
    return bool(may_name) and seldom_repeats(column)


def seldom_repeats(column: pd.Series) -> bool:
    return column.astype(str).nunique() > 0.9 * len(column)


def numbers_rows(column: pd.Series) -> bool:
    """Whether a column holds each number from 0 to N - 1, or from 1 to N, once."""
    is_whole = column.dtype.kind in "iu" and column.is_unique
    return is_whole and column.min() in (0, 1) and column.max() - column.min() == len(column) - 1


def index_keys(index: pd.Index) -> dict[str, pd.Series]:
    if index.name == FILE_ROWS:
        return {}
    return {tidy_names([index.name or ""])[0] or INDEX: pd.Series(index.to_flat_index(), name=None)}


class Match(NamedTuple):
    items: np.ndarray | None = None
    """Each row's item, or -1 where it has none. None if the rows are in the data's order."""
    key: str | None = None
    """The title of the key that decided it."""
    doubt: str | None = None
    """The text of a caveat, where the user may have meant something else."""


class _Key:
    def __init__(self, title: str, cells: pd.Series) -> None:
        if cells.dtype.kind not in "iu":
            text = cells.astype(object).map(str)
            cells = text.astype(np.int64 if text.str.fullmatch("[0-9]{1,18}").all() else object)
        self.title, self.cells, self.values = title, cells, cells.to_numpy()
        self.is_text = cells.dtype.kind == "O"
        self.is_sorted = not self.is_text and cells.is_monotonic_increasing
        self.is_counter = self.is_sorted and numbers_rows(cells)
        """Any table can be given 0, 1, 2, ..., whether or not they stand for anything."""
        self.is_index = not self.is_text and INDEX_TITLE.fullmatch(title) is not None

    def __str__(self) -> str:
        is_unnamed = not self.title or self.title.startswith((INDEX, "unnamed"))
        return "its index" if is_unnamed else f"its column {self.title!r}"

    def is_like(self, other: "_Key") -> bool:
        return self.title == other.title or (self.is_index and other.is_index)

    def may_join(self, other: "_Key") -> bool:
        """Whether its values can be looked up in `other`, a key of the data."""
        if not other.cells.is_unique or (other.is_counter and (self.is_counter or other.is_index)):
            return False
        if other.is_text:  # Ids may be the stems of file names.
            return self.is_text or (self.title.endswith("id") if self.is_counter else not self.is_index)
        are_ids = not (self.is_text or self.is_index or other.is_index or numbers_rows(self.cells))
        return are_ids or self.is_like(other)


def match_rows(
    given: Keys, data: FactorDataset, where: str, *, is_part: bool = False, is_in_order: bool = False
) -> Match:
    """Find each row's item: by name, or else by number, or else by position.

    `is_part` says that the table need not list every item, so that even 0, 1, 2, ... names its rows. `is_in_order`
    says that something else in the table shows its rows to be in the data's order.
    """
    keys, known = ([_Key(*key) for key in side.items() if len(key[1])] for side in (given, data.row_keys))
    names = [key for key in keys if is_part or not (key.is_counter and key.is_index)]
    if match := _by_name(names, known, where, data.name):
        return match
    for key in names:
        is_explicit = key.title == "item"
        is_needed = is_explicit or is_part or not (key.is_counter or is_in_order)
        if is_needed and (items := _by_number(key, len(data), where)) is not None:
            has_saved_index = any(other.is_index and other.title != INDEX for other in known)
            doubt = f"{where} is put in order by {key}, which is taken to number the items; {BY_POSITION}"
            return Match(items, key.title, None if is_explicit or key.is_sorted or has_saved_index else doubt)
    return Match() if is_in_order or is_part else _by_position(keys, known, where)


def _by_name(keys: list[_Key], known: list[_Key], where: str, owner: str) -> Match | None:
    """Join the first pair of keys that accounts for every row or for every item. Text goes first, indices last."""
    pairs = sorted(
        itertools.product(keys, known), key=lambda p: (not p[0].is_text, p[0].is_index, p[1].is_index)
    )
    complaints = []
    for key, other in pairs:
        if np.array_equal(key.values, other.values) and (key.is_like(other) or not key.is_counter):
            return Match(np.arange(len(key.values)), key.title)
        if not key.may_join(other):
            continue
        items, doubt = pd.Index(other.values).get_indexer(pd.Index(key.values)), None
        n_needed = min(len(items), len(other.values))
        if other.is_text and (items >= 0).sum() < n_needed:
            items, doubt = find_names(key.cells, other.values.tolist(), where, owner)
        _refuse_repeats(items, key, where)
        if (items >= 0).sum() == n_needed:
            return Match(items, key.title, doubt)
        is_meant = key.is_like(other) and not (key.is_counter or key.is_index)
        if is_meant or ((items >= 0).any() and (other.is_text or key.is_like(other))):
            row = items.argmin()
            complaints.append(
                f"{where}, row {key.cells.index[row]}: the data has no item {key.values[row]}, though {key} "
                f"seems to name items, such as {other.values[0]}; correct it or, {BY_POSITION}"
            )
    if complaints:
        raise InputError(complaints[0])
    return None


def _by_number(key: _Key, n_items: int, where: str) -> np.ndarray | None:
    """The items, if the key holds their row numbers."""
    if key.is_text or not (key.is_index or ITEM_TITLE.fullmatch(key.title)):
        return None
    numbers = key.values.astype(np.int64)
    if len(numbers) == n_items:
        return numbers - numbers.min() if numbers_rows(key.cells) else None
    if not (key.is_index or key.title == "item"):
        return None
    for number in numbers[(numbers < 0) | (numbers >= n_items)]:
        raise InputError(
            f"{where} has {len(numbers):,} rows, but the data has {n_items:,} items, numbered from 0, "
            f"and no item {number}"
        )
    _refuse_repeats(numbers, key, where)
    return numbers


def _by_position(keys: list[_Key], known: list[_Key], where: str) -> Match:
    """Take the rows as they stand, unless a key suggests that they are in another order."""
    doubt = None
    for key in keys:
        if not key.is_sorted and seldom_repeats(key.cells):
            remedy = (
                "call it `item` if it gives each row's item"
                if numbers_rows(key.cells)
                else "add it to the factors"
            )
            raise InputError(
                f"{where}: {key} names the rows, as in {str(key.values[0])[:40]!r}, but nothing in the data "
                f"matches it, so their order is not known: {remedy} or, {BY_POSITION}"
            )
        if not (key.is_counter or (key.is_index and key.is_sorted)):
            doubt = f"{where} is matched by position, since nothing in the data matches {key}"
    for key, other in itertools.product(keys, known):
        is_shuffled = other.is_index and not other.is_sorted and other.cells.isin(key.values).all()
        if key.is_index and key.is_sorted and is_shuffled:
            cause = f"{where} has its index in order, and the factors have theirs shuffled"
            remedy = "give it the factors' index if its rows are in their order, or else sort them by theirs"
            if key.title != INDEX:  # An index in a file may be meant. In memory, every table has one.
                raise InputError(f"{cause}, so its rows can be matched in two ways: {remedy}")
            doubt = doubt or f"{cause}, and its rows are matched by position: {remedy}"
    return Match(doubt=doubt)


def _refuse_repeats(items: np.ndarray, key: _Key, where: str) -> None:
    for row in np.flatnonzero(pd.Index(items).duplicated() & (items >= 0)):
        raise InputError(f"{where}, row {key.cells.index[row]}: {key.values[row]} is listed twice")
