"""A split that a user wrote down: a table with a row for each item."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.data.columns import SIDES
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS, file_column, match_names
from compogen.errors import InputError
from compogen.formats.tables import read_table

Sides = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class SplitFile:
    path: Path
    table: pd.DataFrame
    rows: Sides
    """The positions of the train rows, in the order in which they get labels; of validation; of test."""

    @property
    def digest(self) -> str:
        """Of what the file says, however it is saved."""
        column = file_column(self.table)
        names = None if column is None else self.table[column].astype(str).tolist()
        digest = hashlib.sha256(json.dumps([names, [len(side) for side in self.rows]]).encode())
        digest.update(np.concatenate(self.rows).astype("<u8").data)
        return digest.hexdigest()[:16]

    def items_of(self, data: FactorDataset) -> Sides:
        """Rows are joined to items by file name where both have one, and else by position."""
        if len(self.table) != len(data):
            raise InputError(
                f"{self.path} has {len(self.table):,} rows, but {data.name} has {len(data):,} items: "
                "a split file has one row for each"
            )
        column = file_column(self.table)
        if column is not None and data.item_names is not None:
            items = match_names(self.table[column], data.item_names, str(self.path), data.name)
        else:
            items = np.arange(len(data))
            self._check_order(data)
        train, validation, test = (items[side] for side in self.rows)
        return train, np.sort(validation), np.sort(test)

    def _check_order(self, data: FactorDataset) -> None:
        """Refuse shuffled rows, where the file's other columns give them away."""
        advice = f"keep the rows in the order of {data.name}'s items, and shuffle with an `order` column"
        shared = [title for title in self.table.columns if title in data.factor_names]
        for title in shared:
            if (differs := _disagrees(self.table[title], data, data.column_of(title))).any():
                row = self.table.index[differs.argmax()]
                raise InputError(f"{self.path}, row {row}: its {title!r} is not that item's; {advice}")
        for title in () if shared else self.table.columns.intersection(["index", "item"]):
            column = self.table[title]
            counts = column.dtype.kind in "iu" and column.is_unique and np.ptp(column) == len(column) - 1
            if counts and not column.is_monotonic_increasing:
                raise InputError(
                    f"{self.path}: its column {title!r} shows that the rows are shuffled; {advice}"
                )


def _disagrees(cells: pd.Series, data: FactorDataset, column: int) -> np.ndarray:
    """For each row, whether its cell cannot be that item's value, be it as a label or in some other code."""
    codes, distinct = cells.factorize(use_na_sentinel=False)
    indices, levels = data.factors[:, column], data.factor_info[column].levels
    labels = [str(cell).removesuffix(".0") for cell in distinct]
    if set(labels) == set(levels):
        index_of = {level: index for index, level in enumerate(levels)}
        return np.array([index_of[label] for label in labels])[codes] != indices
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    return codes != codes[first][inverse]


def read_split_file(path: Path) -> SplitFile:
    table = read_table(path, text=("split", *FILE_COLUMNS), expected="split")
    if "split" not in table:
        raise InputError(
            f"{path} needs a column `split` of train or test; it has {', '.join(table.columns[:10])}"
        )
    codes, words = table["split"].factorize(use_na_sentinel=False)
    sides = np.array([SIDES.get(str(word).strip().lower(), "") for word in words])[codes]
    if (unknown := sides == "").any():
        cell = table["split"].fillna("").iloc[unknown.argmax()]
        raise InputError(
            f"{path}, row {table.index[unknown.argmax()]}, column 'split': {str(cell)[:40]!r} should be train, "
            "validation or test"
        )
    train, validation, test = (np.flatnonzero(sides == side) for side in ("train", "validation", "test"))
    for side, rows in (("train", train), ("test", test)):
        if not len(rows):
            raise InputError(f"{path} has no {side} rows")
    if "order" in table:
        train = train[np.argsort(_order(path, table["order"].iloc[train]), kind="stable")]
    return SplitFile(path, table, (train, validation, test))


def _order(path: Path, cells: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
    if (wrong := ~np.isfinite(numbers)).any():
        raise InputError(
            f"{path}, row {cells.index[wrong.argmax()]}, column 'order': a train row needs a number"
        )
    return numbers
