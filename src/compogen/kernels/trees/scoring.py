"""The sum of many trees of depth 3."""

import numpy as np

from compogen.kernels.compiling import kernel

_BLOCK = 64


@kernel
def add_trees(
    features: np.ndarray,
    used: np.ndarray,
    start: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Transpose a block of items, and put all seven of a tree's questions to all of them.

    That has no branch, so the compiler vectorises it, and it beats following each item's path.
    """
    x = np.zeros((len(used), _BLOCK), dtype=features.dtype)
    total = np.empty(_BLOCK)
    for first in range(0, len(features), _BLOCK):
        block = features[first : first + _BLOCK]
        for column in range(len(used)):
            for item in range(len(block)):
                x[column, item] = block[item, used[column]]
        for output in range(len(start)):
            total.fill(start[output])
            for tree in range(splits.shape[1]):
                f0, f1, f2, f3, f4, f5, f6 = splits[output, tree]
                t0, t1, t2, t3, t4, t5, t6 = thresholds[output, tree]
                v0, v1, v2, v3, v4, v5, v6, v7 = values[output, tree]
                for item in range(_BLOCK):
                    node3 = v0 if x[f3, item] <= t3 else v1
                    node4 = v2 if x[f4, item] <= t4 else v3
                    node5 = v4 if x[f5, item] <= t5 else v5
                    node6 = v6 if x[f6, item] <= t6 else v7
                    node1 = node3 if x[f1, item] <= t1 else node4
                    node2 = node5 if x[f2, item] <= t2 else node6
                    total[item] += node1 if x[f0, item] <= t0 else node2
            for item in range(len(block)):
                scores[output, first + item] = total[item]
