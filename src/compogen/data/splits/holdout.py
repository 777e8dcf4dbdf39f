"""A region that the user states, as Montero et al. (ICLR 2021) state theirs."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.conditions import OPERATORS, listing, marks_of
from compogen.data.splits.kind import SplitSpec
from compogen.errors import InputError


class Holdout(SplitSpec):
    kind, operators, read_argument = "holdout", OPERATORS, None
    summary = "the region to hold out, as in holdout:shape=ellipse,x>=16"

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return np.logical_and.reduce(marks_of(data, self.conditions))


def holding_out(data: FactorDataset, combinations: Collection[Any]) -> Holdout:
    """The spec for a list of dicts from factor to value, or of tuples with a value for each factor."""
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
