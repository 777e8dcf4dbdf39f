"""Distances between all pairs of messages, and of factor vectors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from compogen.errors import InputError
from compogen.metrics._messages import Messages

Distance = Callable[[np.ndarray, np.ndarray], float]
Between = Callable[[slice, slice], np.ndarray]
"""The matrix of distances from one range of rows to another."""

MESSAGE_DISTANCES = ("edit", "edit_mean", "edit_count", "hamming")
FACTOR_DISTANCES = ("cosine", "hamming", "euclidean", "cityblock")
_BLOCK = 64


def all_pairs(n_rows: int, between: Between) -> np.ndarray:
    """Every pair's distance once, in `scipy.spatial.distance.pdist`'s order."""
    distances = np.empty(n_rows * (n_rows - 1) // 2)
    filled = 0
    for start in range(0, n_rows, _BLOCK):
        for index, row in enumerate(between(slice(start, start + _BLOCK), slice(start, None))):
            later = row[index + 1 :]
            distances[filled : filled + len(later)] = later
            filled += len(later)
    return distances


def between_messages(spoken: Messages, distance: str | Distance) -> Between:
    if distance == "hamming":
        return partial(_by_scipy, distance, spoken.symbols)
    lengths = spoken.lengths
    words = [row[:length] for row, length in zip(spoken.symbols, lengths, strict=True)]
    if callable(distance):
        return partial(_called, distance, "message_distance", [spoken.vocabulary[word - 1] for word in words])

    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    # rapidfuzz reads text much faster than lists, if there are characters enough.
    as_text = len(spoken.vocabulary) < 0xD800
    texts: list[Any] = ["".join(map(chr, word.tolist())) if as_text else word.tolist() for word in words]
    # Two empty messages need no edit, so any divisor but 0 will do for them.
    sizes = np.maximum(lengths, 1e-300)

    def between(left: slice, right: slice) -> np.ndarray:
        edits = cdist(texts[left], texts[right], scorer=Levenshtein.distance)
        if distance == "edit":
            return edits / np.maximum.outer(sizes[left], sizes[right])
        if distance == "edit_mean":
            return 2 * edits / np.add.outer(sizes[left], sizes[right])
        return edits

    return between


def between_factors(factors: np.ndarray, distance: str | Distance) -> Between:
    if callable(distance):
        return partial(_called, distance, "factor_distance", list(factors))
    return partial(_by_scipy, distance, factors)


def _by_scipy(distance: Any, table: np.ndarray, left: slice, right: slice) -> np.ndarray:
    from scipy.spatial.distance import cdist

    # Only the distances' ranks matter, and a root could merge two of them.
    distances = cdist(table[left], table[right], "sqeuclidean" if distance == "euclidean" else distance)
    if distance == "cosine":
        # A zero vector has no direction: it is at 0 from another, and at 1 from all else.
        is_zero = np.count_nonzero(table, axis=1) == 0
        return np.where(np.isnan(distances), ~np.outer(is_zero[left], is_zero[right]), distances)
    return distances


def _called(
    distance: Distance, name: str, rows: Sequence[np.ndarray], left: slice, right: slice
) -> np.ndarray:
    indices = range(len(rows))
    distances = np.zeros((len(indices[left]), len(indices[right])))
    for i in indices[left]:
        for j in indices[i + 1 :]:
            distances[i - left.start, j - right.start] = value = float(distance(rows[i], rows[j]))
            if not np.isfinite(value):
                raise InputError(f"{name} gave {value} for rows {i} and {j} (counting from 0)")
    return distances
