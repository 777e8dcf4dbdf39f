"""The distances between all pairs of messages, and of factor vectors, in the order of SciPy's `pdist`."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from compogen.errors import InputError
from compogen.metrics._messages import PaddedMessages

Distance = Callable[[np.ndarray, np.ndarray], float]

_EDIT_DIVISORS: dict[str, Callable[[Any, Any], Any]] = {
    "edit": np.maximum,
    "edit_mean": lambda first, second: (first + second) / 2,
    "edit_count": lambda first, second: 1.0,
}
"""What each edit distance is divided by, from the lengths of the two messages."""
MESSAGE_DISTANCES = (*_EDIT_DIVISORS, "hamming")
FACTOR_DISTANCES = ("cosine", "hamming", "euclidean", "cityblock")


def between_messages(spoken: PaddedMessages, distance: str | Distance) -> np.ndarray:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    if distance == "hamming":
        return between_factors(spoken.symbols, distance)
    words = [row[:length] for row, length in zip(spoken.symbols, spoken.lengths, strict=True)]
    if callable(distance):
        return _by_function(distance, "message_distance", [spoken.vocabulary[word - 1] for word in words])

    # rapidfuzz reads text much faster than lists, if there are characters enough.
    as_text = len(spoken.vocabulary) < 0xD800
    texts: list[Any] = ["".join(map(chr, word.tolist())) if as_text else word.tolist() for word in words]
    edits = cdist(texts, texts, scorer=Levenshtein.distance)
    # Two empty messages need no edit, so any divisor but 0 will do for them.
    sizes, divisor = np.maximum(spoken.lengths, 1e-300), _EDIT_DIVISORS[distance]
    return np.concatenate([row[k + 1 :] / divisor(sizes[k], sizes[k + 1 :]) for k, row in enumerate(edits)])


def between_factors(factors: np.ndarray, distance: Any) -> np.ndarray:
    from scipy.spatial.distance import pdist

    if callable(distance):
        return _by_function(distance, "factor_distance", list(factors))
    # Only the distances' ranks matter, and a root could merge two of them.
    distances = pdist(factors, "sqeuclidean" if distance == "euclidean" else distance)
    if distance == "cosine" and (is_zero := ~factors.any(axis=1, keepdims=True)).any():
        # A zero vector has no direction: it is at 0 from another, and at 1 from all else.
        np.copyto(distances, pdist(is_zero, "hamming"), where=np.isnan(distances))
    return distances


def _by_function(distance: Distance, name: str, rows: Sequence[np.ndarray]) -> np.ndarray:
    def checked(i: int, j: int) -> float:
        if not np.isfinite(value := float(distance(rows[i], rows[j]))):
            raise InputError(f"{name} gave {value} for rows {i} and {j} (counting from 0)")
        return value

    return np.fromiter((checked(i, j) for i, j in combinations(range(len(rows)), 2)), np.float64)
