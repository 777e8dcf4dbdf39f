"""Keeping each group on one side, and the kind of split that asks for nothing more."""

import math
from fractions import Fraction

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.factor import rank_combinations
from compogen.data.splits.kind import GROUP_STREAM, SplitSpec
from compogen.errors import InputError, option
from compogen.shuffling import shuffle
from compogen.split import Split


class Groups(SplitSpec):
    kind, default, unit = "groups", 0.5, "groups"
    summary = "all but a random share of the groups, whether or not train has their combinations"

    def units(self, data: FactorDataset) -> np.ndarray:
        if data.groups is None:
            raise InputError(f"name the column that holds the groups with {option('group')}")
        return data.groups

    def order(self, data: FactorDataset, n_units: int, seed: int) -> np.ndarray:
        return _balanced_order(data, self.units(data), np.arange(n_units), seed)


def separate(
    data: FactorDataset, kept: np.ndarray, held_out: np.ndarray, share: Fraction, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give `share` of the groups that both sides have to the held-out one, and the rest to the other.

    A group's items on the side that lost it are dropped: moving them would put a combination on both sides.
    """
    if (groups := data.groups) is None:
        return kept, held_out
    contested = _balanced_order(data, groups, np.intersect1d(groups[kept], groups[held_out]), seed)
    given, withheld = np.split(contested, [math.ceil(share * len(contested))])
    return kept[~np.isin(groups[kept], given)], held_out[~np.isin(groups[held_out], withheld)]


def _balanced_order(data: FactorDataset, groups: np.ndarray, members: np.ndarray, seed: int) -> np.ndarray:
    """A random order of these groups in which any first part has its share of each stratum.

    Strata go by the factors that never vary within a group, such as an object's category.
    """
    first_items = np.unique(groups, return_index=True)[1]
    columns = (data.column(factor.name) for factor in data.combined)
    constant = [column for column in columns if (column.indices[first_items][groups] == column.indices).all()]
    members = members[shuffle(len(members), seed, GROUP_STREAM)]
    strata = rank_combinations(constant, len(data))[first_items[members]]
    return members[np.argsort((ranks_within(strata) + 0.5) / np.bincount(strata)[strata], kind="stable")]


def ranks_within(keys: np.ndarray) -> np.ndarray:
    """How many earlier entries have each entry's key.

    >>> ranks_within(np.array([7, 3, 7, 7, 3])).tolist()
    [0, 0, 1, 2, 1]
    """
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def check_groups(data: FactorDataset, split: Split) -> None:
    if data.roles.group is None:
        return
    factor, groups = data.column(data.roles.group)
    for first, second in (("train", "test"), ("train", "validation"), ("validation", "test")):
        if len(shared := np.intersect1d(groups[getattr(split, first)], groups[getattr(split, second)])):
            raise InputError(
                f"split {split.spec} has {len(shared):,} of the groups of {factor.name!r} in both {first} and "
                f"{second}, such as {factor.levels[shared[0]][:40]!r}: put each on one side, or leave out "
                f"{option('group')}"
            )
