"""How far an item is from the train side: the fewest factors in which it differs from a train item."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.data.dataset import FactorDataset
from compogen.split import Split

BLOCK_CELLS = 2**18
COMPARISONS_IN_A_LOOKUP = 100


def distance(data: FactorDataset, split: Split, items: ArrayLike) -> np.ndarray:
    """For each item, the Hamming distance from its factors to the nearest train item's."""
    narrow = np.min_scalar_type(max(data.sizes))
    ours, train = (
        data.factors[rows].T.astype(narrow, order="C") for rows in (np.asarray(items, int), split.train)
    )
    # A continuous factor, which never agrees, would only double the search.
    shared = [np.isin(a, b, kind="table").any() for a, b in zip(ours, train, strict=True)]
    ours, train = ours[shared], train[shared]
    (n_factors, n_items), n_train = ours.shape, train.shape[1]
    lookups, comparisons = 2**n_factors * (n_items + n_train), n_factors * n_items * n_train
    search = _by_subsets if COMPARISONS_IN_A_LOOKUP * lookups < comparisons else _by_pairs
    return len(data.sizes) - search(ours, train)


def _by_subsets(ours: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The most factors on which each item agrees with a train item, found by joining on each set of factors."""
    best = np.zeros(ours.shape[1], np.int64)

    def extend(first: int, agreed: int, rows: np.ndarray, keys: np.ndarray, train_keys: np.ndarray) -> None:
        """`rows` agree with some train item on `agreed` of the factors before `first`, whose values `keys` number."""
        for column in range(first, len(ours)):
            can_gain = best[rows] < agreed + len(ours) - column
            rows, keys = rows[can_gain], keys[can_gain]
            if not len(rows):
                return
            known, joined_train = np.unique(train_keys << 32 | train[column], return_inverse=True)
            wanted = keys << 32 | ours[column, rows]
            joined = np.searchsorted(known, wanted).clip(max=len(known) - 1)
            matches = known[joined] == wanted
            best[rows[matches]] = np.maximum(best[rows[matches]], agreed + 1)
            extend(column + 1, agreed + 1, rows[matches], joined[matches], joined_train)

    extend(0, 0, np.arange(len(best)), np.zeros_like(best), np.zeros(train.shape[1], np.int64))
    return best


def _by_pairs(ours: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The same by comparing every pair, for factors that have too many subsets."""
    best, step = np.zeros(ours.shape[1], np.int64), max(1, BLOCK_CELLS // train.shape[1])
    for start in range(0, len(best), step):
        block = ours[:, start : start + step]
        agreed = np.zeros((block.shape[1], train.shape[1]), np.min_scalar_type(len(ours)))
        for values, train_values in zip(block, train, strict=True):
            agreed += (values[:, None] == train_values).view(np.uint8)
        best[start : start + step] = agreed.max(axis=1)
    return best
