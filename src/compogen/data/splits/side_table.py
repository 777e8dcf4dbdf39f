"""A split that is given as a table with a side for each row, or as such a column beside the factors."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from compogen.caveats import caution
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import file_column
from compogen.data.readers.sides import SIDES, Meanings, says_sides, sides_of
from compogen.data.row_keys import index_keys, match_rows, names_rows
from compogen.data.splits.kind import Sides
from compogen.errors import InputError
from compogen.formats.spelling import INDEX
from compogen.split import Split


class SideTable:
    def __init__(self, table: pd.DataFrame, meanings: Meanings, where: str, remedy: str) -> None:
        """`remedy` tells the user how to say what the table's cells stand for."""
        titles = side_titles(table) or [title for title in table if title not in keys_of(table)]
        if len(titles) != 1:
            raise InputError(
                f"{where} needs a column `split` of train or test, unless it lists combinations to hold out under "
                f"their factors' names; it has {', '.join(table.columns[:10])}"
            )
        self.where, self.table = where, table.drop(columns=titles)
        self.rows = rows_by_side(
            sides_of(table[titles[0]], meanings, where, remedy), table.get("order"), where
        )
        files = file_column(self.table)
        self.digest = digest_of_sides(self.rows, None if files is None else table[files].astype(str).tolist())
        """Of what the table says, however it is saved."""

    def split(self, data: FactorDataset, name: str) -> Split:
        items, files = self._items(data), file_column(self.table)
        by_file = data.item_names is not None and files is not None
        if not by_file and (disagreement := self._disagreement(data, items)):
            raise InputError(disagreement)
        n_listed = (items >= 0).sum()
        if n_listed < len(data):
            missing = f"{len(data) - n_listed:,} of the {len(data):,} items"
            caution("split", f"{self.where} has no row for {missing}, so they are not used")
        if n_extra := len(items) - n_listed:
            caution(
                "split", f"{self.where}: {n_extra:,} of its rows name no item of the data, and are left out"
            )
        sides = [items[rows][items[rows] >= 0] for rows in self.rows]
        keeps_digest = by_file or np.array_equal(items, np.arange(len(data)))
        return split_of(name, sides, self.where, self.digest if keeps_digest else None)

    def _items(self, data: FactorDataset) -> np.ndarray:
        """Each row's item, or -1."""
        table, in_order = self.table, np.arange(len(data))
        factors, is_whole = table.columns.intersection(data.factor_names), len(table) == len(data)
        others = table.drop(columns=[*factors, "order"], errors="ignore")
        # Whatever their title, whole numbers that never repeat can only be there to name the rows.
        keys = keys_of(others) | {
            str(title): cells
            for title, cells in others.items()
            if title in (file_column(table), "item") or (cells.dtype.kind in "iu" and cells.is_unique)
        }
        if not is_whole and isinstance(table.index, pd.RangeIndex):
            keys.pop(INDEX, None)  # Otherwise a table that is too short would pass for the first items.
        is_in_order = is_whole and len(factors) > 0 and not self._disagreement(data, in_order)
        items, _, doubt = match_rows(keys, data, self.where, is_part=not is_whole, is_in_order=is_in_order)
        if items is None and not is_whole:
            raise InputError(
                f"{self.where} has {len(table):,} rows, but {data.name} has {len(data):,} items: give it a row for "
                "each, or a column `item` or `file` that names its rows, or list only the combinations to hold out"
            )
        if doubt:
            caution("split", doubt)
        return in_order if items is None else items

    def _disagreement(self, data: FactorDataset, items: np.ndarray) -> str | None:
        """Where the table has factors too, they show whether its rows belong to these items."""
        table = self.table[items >= 0]
        for title in table.columns.intersection(data.factor_names):
            factor, indices = data.column(title)
            for row in table.index[_differs(table[title], indices[items[items >= 0]], factor.levels)]:
                return (
                    f"{self.where}, row {row}: its {title!r} is not that item's; keep the rows in the order of "
                    f"{data.name}'s items, or number them in a column `item`"
                )
        return None


def side_titles(table: pd.DataFrame) -> list[str]:
    return (
        ["split"] if "split" in table else [title for title in table if says_sides(str(title), table[title])]
    )


def keys_of(table: pd.DataFrame) -> dict[str, pd.Series]:
    named = {str(title): cells for title, cells in table.items() if names_rows(str(title), cells)}
    return index_keys(table.index) | named


def _differs(cells: pd.Series, indices: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    """For each row, whether its cell cannot be that item's value, either as a label or in some other code."""
    codes, distinct = cells.factorize(use_na_sentinel=False)
    labels = [str(cell).removesuffix(".0") for cell in distinct]
    if set(labels) == set(levels):
        return pd.Index(levels).get_indexer(pd.Index(labels))[codes] != indices
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    return codes != codes[first][inverse]


def rows_by_side(sides: np.ndarray, order: pd.Series | None, where: str) -> Sides:
    train, validation, test = (np.flatnonzero(sides == side) for side in SIDES)
    if order is not None:
        numbers = pd.to_numeric(order.iloc[train], errors="coerce").astype(np.float64)
        if (wrong := ~np.isfinite(numbers)).any():
            raise InputError(f"{where}, row {wrong.idxmax()}, column 'order': a train row needs a number")
        train = train[np.argsort(numbers.to_numpy(), kind="stable")]
    return train, validation, test


def split_of(name: str, sides: Sequence[np.ndarray], where: str, digest: str | None = None) -> Split:
    train, validation, test = sides[0], np.sort(sides[1]), np.sort(sides[2])
    if not (len(train) and len(test)):
        raise InputError(f"{where} has no {'test' if len(train) else 'train'} rows")
    return Split(name, digest or digest_of_sides((train, validation, test)), train, validation, test)


def digest_of_sides(sides: Sides, names: list[str] | None = None) -> str:
    digest = hashlib.sha256(json.dumps([names, [len(side) for side in sides]]).encode())
    digest.update(np.concatenate(sides).astype("<u8").data)
    return digest.hexdigest()[:16]
