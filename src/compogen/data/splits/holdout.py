"""A region that the user states, as Montero et al. (ICLR 2021) state theirs. One held-out object holds out its item."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.readers.sides import spelled
from compogen.data.splits.conditions import OPERATORS, listing, marks_of
from compogen.data.splits.kind import SplitSpec
from compogen.errors import InputError
from compogen.formats.spelling import INDEX


class Holdout(SplitSpec):
    kind, operators, read_argument = "holdout", OPERATORS, None
    summary = "the region to hold out, as in holdout:shape=ellipse,x>=16"

    def held_out(self, data: FactorDataset) -> np.ndarray:
        if (objects := self.held_out_objects(data)) is None:
            return np.logical_and.reduce(marks_of(data, self.conditions))
        assert data.object_source is not None
        return np.isin(np.arange(len(data)), data.object_source.table.items[objects], kind="table")

    def held_out_objects(self, data: FactorDataset) -> np.ndarray | None:
        """Where the conditions are on the objects' columns: whether each object meets them all."""
        holder = data.holder_of(name for condition in self.conditions for name in condition.factor.split("+"))
        return None if holder is data else np.logical_and.reduce(marks_of(holder, self.conditions))


def holding_out(data: FactorDataset, combinations: Collection[Any]) -> Holdout:
    """The spec for a list of dicts from factor to value, or of tuples with a value for each factor."""
    data = data.scored_data
    names = [factor.name for factor in data.combined]
    rows = []
    for given in combinations:
        if isinstance(given, list | tuple) and len(given) == len(names):
            given = dict(zip(names, given, strict=True))
        if not isinstance(given, Mapping):
            raise InputError(
                f"the held-out combination {given!r} should have a value for each of {', '.join(names)}, "
                "or be a dict that names its factors"
            )
        rows.append({data.column(str(name)).factor.name: value for name, value in given.items()})
    if not rows or not rows[0] or any(row.keys() != rows[0].keys() for row in rows):
        raise InputError("list at least one combination to hold out, and give each the same factors")
    named = [name for name in data.columns if name in rows[0]]
    return Holdout(conditions=(listing(named, ([row[name] for name in named] for row in rows)),))


def holding_out_rows(data: FactorDataset, table: pd.DataFrame, name: str) -> Holdout | None:
    """The spec for a table with one combination in each row, or None if it is no such table.

    Unless the header names factors, each column goes to the one factor that has all its values.
    """
    table = table.loc[:, ~table.columns.str.startswith(INDEX)]
    if set(table.columns) <= set(map(str.lower, data.columns)):
        return holding_out(data, table.to_dict("records"))
    if all(dtype.kind != "O" for dtype in table.dtypes):
        return None
    levels = {
        title: {spelled(level): level for level in c.factor.levels} for title, c in data.columns.items()
    }
    known = set().union(*levels.values())
    rows = [list(map(spelled, row)) for row in (table.columns, *table.to_numpy())]
    if table.shape[1] == 1 and rows[-1][0] not in known:
        rows = [cell.split() if " " in cell else re.split("[_+]", cell) for (cell,) in rows]
    rows = rows[1:] if table.columns[0] == "0" or known.isdisjoint(rows[0]) else rows
    if not any(cell in known and cell.strip("-.0123456789") for cell in rows[0]):
        return None
    if re.search("(?<![a-z])train", name.lower()):
        raise InputError(f"{name} seems to list the combinations to train on: list those to hold out")
    columns = {}
    for _, cells in pd.DataFrame(rows).items():
        hits = {title: cells.isin(its_levels) for title, its_levels in levels.items() if title not in columns}
        fitting = [title for title, hit in hits.items() if hit.all()]
        if len(fitting) != 1:
            nearest = max(hits.values(), key=sum, default=cells.isna())
            cause = f"may be {' or '.join(fitting)}" if fitting else "is no value of its column's factor"
            raise InputError(
                f"{name}: {cells[nearest.argmin()]!r} {cause}; list each combination to hold out on one line, with "
                f"commas, under a header of the factors' names ({', '.join(data.factor_names[:10])})"
            )
        columns[fitting[0]] = cells.map(levels[fitting[0]])
    return holding_out(data, pd.DataFrame(columns).to_dict("records"))
