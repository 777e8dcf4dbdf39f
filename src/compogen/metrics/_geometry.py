"""Whether a code is a sum of one vector for each factor's value, and how those vectors lie."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._result import MetricResult, Undefined, gives

SCORES = {
    "additive_r2": "additive R²",
    "additive_r2_whitened": "whitened R²",
    "orthogonality": "cosine between factors",
    "cosine_within": "cosine within factors",
    "factor_rank": "rank of a factor",
}
RIDGE = 1e-9
RANK_SHARE = 0.95
MAX_VALUES = 4096


@gives(*SCORES)
def geometry(codes: ArrayLike, factors: ArrayLike) -> MetricResult:
    """Geometry (Uselis et al.): whether codes are sums of one vector for each factor's value, at right angles.

    Centred codes z are fitted by Σ_f u(f, v_f), in least squares. On a complete grid u(f, v) is the mean code at
    that value, as the authors define it; on any other set those means would count one factor's effect twice.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.

    Returns:
        `additive_r2`, the share of the variance that the sums explain, and `additive_r2_whitened`, the same with
        every direction weighted alike. `orthogonality`, the mean |cosine| of two factors' vectors, which is 0 at
        right angles, and `cosine_within`, that of one factor's. `factor_rank`, also per factor: the fewest
        directions that hold 95% of a factor's vectors.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> {name: round(score, 6) for name, score in geometry(factors, factors).scores.items()}["orthogonality"]
    0.0
    """
    codes, known = codes_and_factors(codes, factors)
    classes = known.classes()
    sizes = classes.max(axis=0) + 1
    if sizes.sum() > (limit := min(MAX_VALUES, len(codes) - 1)):
        raise Undefined(
            f"the factors have {sizes.sum():,} values, and the limit for these items is {limit:,}"
        )

    centred = codes - codes.mean(axis=0, dtype=np.float64)
    unit = float(np.abs(centred).max())
    centred /= unit
    design = np.hstack(
        [column[:, None] == np.arange(size) for column, size in zip(classes.T, sizes, strict=True)]
    )
    shares = design.mean(axis=0)
    basis, lengths, directions = np.linalg.svd(design - shares, full_matrices=False)
    rank = np.count_nonzero(lengths > 1e-9 * lengths[0])
    explained = basis[:, :rank].T @ centred
    scores = dict.fromkeys(SCORES, np.nan) | {
        "additive_r2": float(np.square(explained).sum() / np.square(centred).sum()),
        "additive_r2_whitened": _whitened_r2(centred, basis[:, :rank], RIDGE / unit / unit),
    }

    ranks, reason = np.full(len(sizes), np.nan), None
    if rank < (sizes - 1).sum():
        reason = "some factors' values always occur together, so their vectors cannot be told apart"
    else:
        vectors = np.split(directions[:rank].T / lengths[:rank] @ explained, np.cumsum(sizes)[:-1])
        weights = np.split(shares, np.cumsum(sizes)[:-1])
        vectors = [own - share @ own for own, share in zip(vectors, weights, strict=True)]
        ranks = np.array(list(map(_rank, vectors)), float)
        scores |= _cosines(vectors) | {"factor_rank": float(ranks.mean())}
    if not reason and np.isnan(list(scores.values())).any():
        reason = "it compares vectors, and too few factors move the codes"
    return known.result({"factor_rank": ranks}, {}, scores, [reason])


def _whitened_r2(centred: np.ndarray, basis: np.ndarray, ridge: float) -> float:
    """Whitening leaves each principal axis with a variance of λ / (λ + ridge)."""
    is_wide = centred.shape[1] > len(centred)
    squares, axes = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = squares > 1e-13 * squares[-1]
    squares, axes = squares[kept], axes[:, kept]
    explained = basis.T @ axes if is_wide else basis.T @ centred @ axes / np.sqrt(squares)
    return float(
        np.average(np.square(explained).sum(axis=0), weights=1 / (1 + ridge * len(centred) / squares))
    )


def _cosines(vectors: list[np.ndarray]) -> dict[str, float]:
    """A vector of length zero, such as a middle value's, has no direction and is left out."""
    owners, stacked = np.repeat(np.arange(len(vectors)), list(map(len, vectors))), np.vstack(vectors)
    lengths = np.linalg.norm(stacked, axis=1)
    kept = lengths > 1e-6
    units, owners = stacked[kept] / lengths[kept, None], owners[kept]
    cosines, same = np.abs(units @ units.T), owners[:, None] == owners
    pairs = {"orthogonality": ~same, "cosine_within": same & ~np.eye(len(units), dtype=bool)}
    return {name: float(cosines[chosen].mean()) for name, chosen in pairs.items() if chosen.any()}


def _rank(vectors: np.ndarray) -> int:
    squares = np.linalg.svd(vectors, compute_uv=False) ** 2
    if squares[0] < 1e-12:
        return 0
    return 1 + int(np.searchsorted(np.cumsum(squares) / squares.sum(), RANK_SHARE))


GEOMETRY = Metric("geometry", geometry, SCORES, topic="geometry", every_mode=True)
