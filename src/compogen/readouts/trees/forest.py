"""Fitted trees, and their scores for new items."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from compogen.kernels.trees.scoring import add_trees
from compogen.readouts.trees.sharing import side_by_side, threads_for

_LEAST_SCORES = 10_000


@dataclass(frozen=True)
class Forest:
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
        return cls(
            *(np.concatenate([getattr(forest, part.name) for forest in forests]) for part in fields(cls))
        )


def scores_of(forests: Sequence[Forest], features: np.ndarray) -> list[np.ndarray]:
    """In one pass over the features."""
    exact = np.float32 if np.can_cast(features.dtype, np.float32) else np.float64
    features = np.ascontiguousarray(features, dtype=exact).view()
    # Numba would compile once for arrays that can be written, and once more for mapped files.
    features.flags.writeable = False

    joined = Forest.join(forests)
    is_used = np.bincount(joined.features.ravel()) > 0
    used = np.flatnonzero(is_used).astype(np.uint64)
    splits = (np.cumsum(is_used) - 1).astype(np.uint64)[joined.features]

    def score(items: np.ndarray) -> np.ndarray:
        scores = np.empty((len(joined.start), len(items)))
        add_trees(items, used, joined.start, splits, joined.thresholds, joined.values, scores)
        return scores

    shares = np.array_split(
        features, threads_for(len(features) * len(joined.start), least_each=_LEAST_SCORES)
    )
    scores = np.hstack(side_by_side(score, shares)).T
    return np.split(scores, np.cumsum([len(forest.start) for forest in forests[:-1]], dtype=int), axis=1)
