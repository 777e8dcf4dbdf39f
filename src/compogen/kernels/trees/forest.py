"""Fitted trees, and their scores for new items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compogen.kernels.compiling import kernel

_BLOCK = 64


class Forest(NamedTuple):
    """Complete trees of depth 3. An item goes left where its feature is at most the threshold."""

    start: np.ndarray
    """Each output's score before any tree."""
    features: np.ndarray
    """Outputs × rounds × branches."""
    thresholds: np.ndarray
    values: np.ndarray
    """Outputs × rounds × leaves."""
    importances: np.ndarray
    """Problems × features: how much the splits on each feature lowered the residuals' squared error."""

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        """One forest with all of these forests' outputs, in order."""
        return cls(*map(np.concatenate, zip(*forests, strict=True)))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Items × outputs."""
        exact = np.float32 if np.can_cast(features.dtype, np.float32) else np.float64
        features = np.ascontiguousarray(features, dtype=exact).view()
        # Numba would compile once for arrays that can be written, and once more for mapped files.
        features.flags.writeable = False
        is_used = np.bincount(self.features.ravel()) > 0
        renumbered = self._replace(features=(np.cumsum(is_used) - 1).astype(np.uint64)[self.features])
        return _add_trees(renumbered, features, np.flatnonzero(is_used).astype(np.uint64)).T


@kernel
def _add_trees(forest: Forest, features: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Transpose a block of items, and put all seven of a tree's questions to all of them.

    That has no branch, so the compiler vectorises it, and it beats following each item's path.
    """
    start, splits, thresholds, values, _ = forest
    scores = np.empty((len(start), len(features)), np.float64)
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
    return scores
