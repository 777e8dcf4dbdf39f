"""The principal axes of the labelled items: the one decomposition that every linear readout shares.

An L2 penalty is blind to rotation, and keeps the weights in the span of the labelled items. So a fit to
the items' coordinates on these axes equals a fit to the features, with at most as many unknowns as items.
"""

from dataclasses import dataclass

import numpy as np

from compogen.readouts.problem import unit_of

_EPSILON = float(np.finfo(np.float64).eps)
_CHEAP_SVD = 64
"""Up to this many items or features, the SVD costs too little to be worth avoiding."""
_RESOLVED = 1e-10
"""A Gram matrix's eigenvalue above this share of the largest is right to about six digits."""
_NEGLIGIBLE_VARIANCE = 1e-7
"""Far below the smallest penalty, so that an axis with this sum of squares would get no weight."""
_PRECISIONS = {8: 2.0**-8, 11: 2.0**-11, 24: 2.0**-22}
"""The relative error to allow for in bfloat16, float16 and float32, by their significant bits. Networks also
compute in float32, which leaves several times the error of one rounding."""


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


def principal_axes(features: np.ndarray, *, rounding: float = 0.0) -> PrincipalAxes:
    """Decompose the centred features. An axis no longer than `rounding` is known to be noise."""
    centred = features.astype(np.float64)
    mean = centred.mean(axis=0)
    centred -= mean
    # A large mean leaves a rounding error that would pass for an axis.
    centred -= centred.mean(axis=0)
    unit = unit_of(centred)
    centred /= unit

    parts = _by_gram_matrix(centred, unit) if min(centred.shape) > _CHEAP_SVD else None
    basis, lengths, directions = parts or _by_svd(centred)
    axes = PrincipalAxes(mean, basis, lengths * unit, directions)
    return axes.keeping(axes.lengths > rounding)


def resolved_axes(features: np.ndarray) -> PrincipalAxes:
    """The principal axes, less those that the features' own rounding would explain. The longest always stays.

    Errors of spread σ in an n × d table make axes of up to σ (√n + √d). Each column's σ follows its size, so
    an axis along a small column counts, however large the others are.
    """
    axes = principal_axes(features)
    sizes = np.maximum(features.max(axis=0), -features.min(axis=0).astype(np.float64))
    reach = _precision_of(features[:100]) * np.sqrt(features.shape).sum()
    kept = axes.lengths > reach * sizes.max()
    if not kept.all():
        unit = unit_of(sizes)
        mean_squares = np.square(features / unit, dtype=np.float64).mean(axis=0)
        directions = axes.to_features(np.eye(len(kept))[:, ~kept])
        kept[~kept] = axes.lengths[~kept] / unit > reach * np.sqrt(mean_squares @ directions**2)
    kept[0] = True
    return axes.keeping(kept)


def _precision_of(values: np.ndarray) -> float:
    """Read from the values, since a file or a cast may have widened their type. Whole numbers are exact.

    >>> thirds = np.arange(50) / 3
    >>> _precision_of(thirds.astype(np.float16).astype(float)), _precision_of(thirds), _precision_of(3 * thirds)
    (0.00048828125, 0.0, 0.0)
    """
    fractions = np.frexp(values[values != np.round(values)] if values.dtype.kind == "f" else [])[0]
    for bits, precision in _PRECISIONS.items():
        digits = np.ldexp(fractions, bits)
        if (digits % 1 == 0).all():
            # Values that never use the last bit, such as a quantiser's levels, were not rounded to it.
            return precision if (digits % 2).any() else 0.0
    return 0.0


def rounding_of(axes: PrincipalAxes) -> float:
    """The size of the rounding errors in these coordinates."""
    return float(axes.lengths[0]) * len(axes.basis) * _EPSILON


_Parts = tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]


def _by_svd(centred: np.ndarray) -> _Parts:
    basis, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    rank = np.count_nonzero(lengths > lengths[0] * max(centred.shape) * _EPSILON)
    return basis[:, :rank], lengths[:rank], (directions[:rank].T,)


def _by_gram_matrix(centred: np.ndarray, unit: float) -> _Parts | None:
    """Several times faster than the SVD, with half of its digits. None where those are too few."""
    wide = centred.shape[1] >= centred.shape[0]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares, vectors = squares[::-1], vectors[:, ::-1]
    rank = np.count_nonzero(squares > _RESOLVED * squares[0])
    if rank < min(centred.shape[0] - 1, centred.shape[1]):
        noise = 100 * _EPSILON * float(squares[0])
        if squares[rank] > noise or noise * unit * unit > _NEGLIGIBLE_VARIANCE:
            return None
    lengths, vectors = np.sqrt(squares[:rank]), np.ascontiguousarray(vectors[:, :rank])
    if wide:
        return vectors, lengths, (centred.T, vectors / lengths)
    return centred @ vectors / lengths, lengths, (vectors,)
