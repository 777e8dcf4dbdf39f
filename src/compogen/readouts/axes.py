"""The principal axes of the labelled items: the decomposition that both linear readouts work on.

An L2 penalty does not change under rotation, and keeps the weights in the span of the labelled items. So a fit to
the items' coordinates on these axes equals a fit to the features, with at most as many unknowns as items.
"""

from dataclasses import dataclass

import numpy as np

from compogen.readouts.problem import unit_of

EPSILON = float(np.finfo(np.float64).eps)
_CHEAP_SVD = 64
"""Up to this many items or features, the SVD costs too little to be worth avoiding."""
_RESOLVED = 1e-10
"""A Gram matrix's eigenvalue above this share of the largest is right to about six digits."""
_NEGLIGIBLE_VARIANCE = 1e-7
"""Far below `linear`'s smallest penalty, so that an axis with this sum of squares would get no weight."""
_SPREADS_IN_A_RANGE = 8
_FLOAT32_ERROR = 2.0**-22
"""The relative error to allow for. A network that computes in float32 leaves several times that of one rounding."""


@dataclass(frozen=True)
class PrincipalAxes:
    """`features - mean = basis @ diag(lengths) @ directions.T`, over the axes of non-zero length."""

    mean: np.ndarray
    basis: np.ndarray
    lengths: np.ndarray
    """The singular values, longest first."""
    directions: tuple[np.ndarray, ...]
    """Matrices whose product holds the directions; it is cheaper to apply them in turn."""

    @property
    def coordinates(self) -> np.ndarray:
        return self.basis * self.lengths

    def keeping(self, kept: np.ndarray) -> "PrincipalAxes":
        directions = (*self.directions[:-1], self.directions[-1][:, kept])
        return PrincipalAxes(self.mean, self.basis[:, kept], self.lengths[kept], directions)

    def to_features(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on the axes into weights on the features."""
        for matrix in reversed(self.directions):
            weights = matrix @ weights
        return weights


def principal_axes(features: np.ndarray, *, any_scale: bool = False) -> PrincipalAxes:
    """Decompose the centred features. With `any_scale`, no axis is neglected for being short in their units."""
    centred = features.astype(np.float64)
    mean = centred.mean(axis=0)
    centred -= mean
    # A large mean leaves a rounding error that would pass for an axis.
    centred -= centred.mean(axis=0)
    unit = unit_of(centred)
    centred /= unit

    parts = _by_gram_matrix(centred, unit, any_scale) if min(centred.shape) > _CHEAP_SVD else None
    basis, lengths, directions = parts or _by_svd(centred)
    return PrincipalAxes(mean, basis, lengths * unit, directions)


def resolved_axes(features: np.ndarray, *, any_scale: bool) -> PrincipalAxes:
    """The principal axes, less those that float32's rounding would explain. The longest always stays.

    Errors of spread σ in an n × d table make axes of up to σ (√n + √d). Each column's σ follows its size, so
    an axis along a small column counts, however large the others are. In half precision that bound is as large
    as real signals are, so every axis is kept, and the penalty deals with the noise.
    """
    highest, lowest = features.max(axis=0).astype(np.float64), features.min(axis=0)
    sizes = np.maximum(highest, -lowest.astype(np.float64))
    reach = _FLOAT32_ERROR * _is_float32(features[:100]) * np.sqrt(features.shape).sum()
    # A column that hardly varies beyond its rounding is held constant, or it would take others' signal with its axis.
    is_flat = (highest - lowest) * np.sqrt(len(features)) < _SPREADS_IN_A_RANGE * reach * sizes
    if (is_flat & (highest > lowest)).any() and not is_flat.all():
        features, sizes = np.where(is_flat, 0, features), np.where(is_flat, 0, sizes)
    axes = principal_axes(features, any_scale=any_scale)
    kept = axes.lengths > reach * sizes.max()
    if not kept.all():
        unit = unit_of(sizes)
        mean_squares = np.square(features / unit, dtype=np.float64).mean(axis=0)
        directions = axes.to_features(np.eye(len(kept))[:, ~kept])
        kept[~kept] = axes.lengths[~kept] / unit > reach * np.sqrt(mean_squares @ directions**2)
    kept[0] = True
    return axes.keeping(kept)


def _is_float32(values: np.ndarray) -> bool:
    """Whether they use all 24 bits of float32 and no more, whatever their type is now. Whole numbers are exact.

    >>> [_is_float32((np.arange(50) / 3).astype(kind).astype(float)) for kind in ("f2", "f4", "f8")]
    [False, True, False]
    """
    fractions = np.frexp(values[values != np.round(values)] if values.dtype.kind == "f" else [])[0]
    digits = np.ldexp(fractions.astype(np.float64), 24)
    return bool((digits % 1 == 0).all() and (digits % 2).any())


_Parts = tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]


def _by_svd(centred: np.ndarray) -> _Parts:
    basis, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    rank = np.count_nonzero(lengths > lengths[0] * max(centred.shape) * EPSILON)
    return basis[:, :rank], lengths[:rank], (directions[:rank].T,)


def _by_gram_matrix(centred: np.ndarray, unit: float, any_scale: bool) -> _Parts | None:
    """Several times faster than the SVD, with half of its digits. None where those are too few."""
    wide = centred.shape[1] >= centred.shape[0]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares, vectors = squares[::-1], vectors[:, ::-1]
    rank = np.count_nonzero(squares > _RESOLVED * squares[0])
    if rank < min(centred.shape[0] - 1, centred.shape[1]):
        noise = 100 * EPSILON * float(squares[0])
        if squares[rank] > noise:
            return None
        if any_scale:
            # What the remaining vectors hold of the features shows axes far shorter than the eigenvalues can.
            rest = vectors[:, rank:].T @ (centred if wide else centred.T)
            if np.linalg.norm(rest) > _RESOLVED * np.sqrt(squares[0]):
                return None
        elif noise * unit * unit > _NEGLIGIBLE_VARIANCE:
            return None
    lengths, vectors = np.sqrt(squares[:rank]), np.ascontiguousarray(vectors[:, :rank])
    if wide:
        return vectors, lengths, (centred.T, vectors / lengths)
    return centred @ vectors / lengths, lengths, (vectors,)
