"""The features, sorted once for every tree."""

from typing import NamedTuple

import numpy as np

from compogen.kernels.compiling import kernel

_BLOCK_VALUES = 2**22
"""Sorted at once. The walks of a wide one-hot table are far smaller than its order would be."""


class SortedColumns(NamedTuple):
    """Each feature as up to two walks over the items, one from each end, that stop at its commonest value.

    A split's gain can be told from either side of it, so the walks pass every threshold without visiting
    the items that have the commonest value. After a ReLU, those are most items.
    """

    values: np.ndarray
    """Features × items."""
    items: np.ndarray
    """The item at each step, walk after walk."""
    can_split: np.ndarray
    """Whether the value changes after each step."""
    starts: np.ndarray
    """Each walk's first step, and then the number of steps."""
    features: np.ndarray
    """Each walk's feature."""
    ascending: np.ndarray


def sort_columns(features: np.ndarray) -> SortedColumns:
    values = np.ascontiguousarray(features.T, dtype=np.float64)
    blocks = np.array_split(values, 1 + values.size // _BLOCK_VALUES)
    items, can_split, lengths = map(np.concatenate, zip(*map(_walks, blocks), strict=True))
    feature, end = np.nonzero(lengths)
    starts = np.append(0, np.cumsum(lengths[feature, end])).astype(np.uint64)
    return SortedColumns(values, items, can_split, starts, feature.copy(), end == 0)


def _walks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    items, can_split = np.empty(values.size, dtype=np.uint32), np.empty(values.size, dtype=np.bool_)
    lengths = np.empty((len(values), 2), dtype=np.int64)
    _lay_out_walks(values, np.argsort(values, axis=1), items, can_split, lengths)
    return items[: lengths.sum()].copy(), can_split[: lengths.sum()].copy(), lengths


@kernel
def _lay_out_walks(
    values: np.ndarray, orders: np.ndarray, items: np.ndarray, can_split: np.ndarray, lengths: np.ndarray
) -> None:
    n_features, n_items = values.shape
    step = 0
    for feature in range(n_features):
        column, order = values[feature], orders[feature]
        run_start = common_start = common_stop = 0
        for rank in range(1, n_items + 1):
            if rank == n_items or column[order[rank]] != column[order[run_start]]:
                if rank - run_start > common_stop - common_start:
                    common_start, common_stop = run_start, rank
                run_start = rank
        lengths[feature, 0], lengths[feature, 1] = common_start, n_items - common_stop
        for first, stop, stride in ((0, common_start, 1), (n_items - 1, common_stop - 1, -1)):
            for rank in range(first, stop, stride):
                items[step] = order[rank]
                can_split[step] = column[order[rank]] != column[order[rank + stride]]
                step += 1
