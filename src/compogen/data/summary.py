"""What a split holds, lacks and leaks, in a form that is stored with a run and drawn by the report."""

import itertools
from typing import Any

import numpy as np

from compogen.data.dataset import Factor, FactorDataset
from compogen.split import Split

MAX_BINS = 40
MAX_DRAWN_FACTORS = 7
MAX_LISTED_VALUES = 40


def describe_split(data: FactorDataset, split: Split) -> dict[str, Any]:
    """The split's sizes, the values that train lacks, its copies and its counts, as JSON's own types.

    Counts go by bin. A bin is one value of a factor or, past 40 values, a run of neighbouring ones.
    `pairs` has the counts for every two factors, among the seven on which the sides differ most.
    """
    sides = {"train": data.factors[split.train], "test": data.factors[split.test]}
    factors = [
        _describe_factor(factor, {side: indices[:, column] for side, indices in sides.items()})
        for column, factor in enumerate(data.factor_info)
    ]
    varying = [column for column, size in enumerate(data.sizes) if size > 1]
    drawn = sorted(sorted(varying, key=lambda column: -_imbalance(factors[column]))[:MAX_DRAWN_FACTORS])
    bins = {
        side: {column: bins_of(indices[:, column], data.sizes[column]) for column in drawn}
        for side, indices in sides.items()
    }
    pairs = []
    for first, second in itertools.combinations(drawn, 2):
        shape = len(factors[first]["bins"]), len(factors[second]["bins"])
        counts = {side: _cross(bins[side][first], bins[side][second], shape) for side in sides}
        pairs.append({"rows": data.factor_names[first], "columns": data.factor_names[second], **counts})
    hashes, groups = data.hashes, data.groups
    lacks_a_value = np.zeros(len(split.test), bool)
    for train, test in zip(sides["train"].T, sides["test"].T, strict=True):
        lacks_a_value |= np.isin(test, train, invert=True, kind="table")
    members = {side: getattr(split, side) for side in ("train", "validation", "test")}
    return {
        "split": split.spec,
        "n_items": len(data),
        "n_train": len(split.train),
        "n_validation": len(split.validation),
        "n_test": len(split.test),
        "n_test_with_copy_in_train": None if hashes is None else split.count_shared(hashes),
        "n_test_with_combination_in_train": split.count_shared(data.combinations),
        "n_test_with_value_not_in_train": int(lacks_a_value.sum()),
        "n_groups": None
        if groups is None
        else {side: len(np.unique(groups[items])) for side, items in members.items()},
        "factors": factors,
        "pairs": pairs,
    }


def _describe_factor(factor: Factor, sides: dict[str, np.ndarray]) -> dict[str, Any]:
    lacking = np.flatnonzero(np.bincount(sides["train"], minlength=factor.size) == 0)
    n_bins = min(factor.size, MAX_BINS)
    return {
        "name": factor.name,
        "size": factor.size,
        "categorical": factor.categorical,
        "period": factor.period,
        "levels": list(factor.levels[:MAX_LISTED_VALUES]),
        "n_missing_in_train": len(lacking),
        "missing_in_train": [factor.levels[index] for index in lacking[:MAX_LISTED_VALUES]],
        "bins": bin_labels(factor),
        **{
            side: np.bincount(bins_of(indices, factor.size), minlength=n_bins).tolist()
            for side, indices in sides.items()
        },
    }


def bins_of(indices: np.ndarray, size: int, most: int = MAX_BINS) -> np.ndarray:
    return (indices * min(size, most) // size).astype(np.int16)


def bin_labels(factor: Factor, most: int = MAX_BINS) -> list[str]:
    bins = bins_of(np.arange(factor.size), factor.size, most)
    starts = np.searchsorted(bins, np.arange(bins[-1] + 2))
    ends = [(factor.levels[start], factor.levels[stop - 1]) for start, stop in itertools.pairwise(starts)]
    return [first if first == last else f"{first} to {last}" for first, last in ends]


def _imbalance(described: dict[str, Any]) -> float:
    train, test = (np.array(described[side]) / max(1, sum(described[side])) for side in ("train", "test"))
    return float(np.abs(train - test).sum())


def _cross(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> list[list[int]]:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).tolist()
