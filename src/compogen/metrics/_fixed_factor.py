"""The BetaVAE and FactorVAE scores: from items that share one factor's value, tell which factor that is."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._codes import MAX_CODES
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import Factors, codes_and_factors
from compogen.metrics._result import MetricResult, gives

BATCH = 64
FITTED_POINTS, TESTED_POINTS = 10_000, 5_000
LEAST_SD = 0.05
_POINTS_AT_ONCE = 250


@gives("betavae")
def betavae(
    codes: ArrayLike, factors: ArrayLike, *, seed: int = 0, max_codes: int = MAX_CODES
) -> MetricResult:
    """BetaVAE score (Higgins et al., 2017): whether pairs of codes show which factor their items share.

    A point is the mean absolute difference of 64 pairs of codes, where each pair shares its own value of one factor.
    Logistic regression learns from 10,000 points to name that factor. The score is its accuracy on 5,000 more.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.
        seed: Fixes the items that are drawn.
        max_codes: More codes than this are refused, as slow.

    Returns:
        The score `betavae`, also per factor, and the matrix `mean_difference`.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> float(betavae(factors, factors))
    1.0
    """
    from sklearn.linear_model import LogisticRegression

    codes, known = codes_and_factors(codes, factors, max_codes=max_codes, compares_factors=True)

    def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.abs(codes[first] - codes[second]).mean(axis=1, dtype=np.float64)

    fitted, tested = _points(known, seed, BATCH, differences)
    labels = np.repeat(np.arange(known.count), fitted.shape[1])
    # The score is defined by scikit-learn's defaults, whether or not they converge.
    with warnings.catch_warnings(action="ignore"):
        classifier = LogisticRegression().fit(np.concatenate(fitted), labels)
    right = [(classifier.predict(points) == factor).mean() for factor, points in enumerate(tested)]
    return known.result({"betavae": np.array(right)}, {"mean_difference": fitted.mean(axis=1).T})


@gives("factorvae")
def factorvae(
    codes: ArrayLike, factors: ArrayLike, *, seed: int = 0, max_codes: int = MAX_CODES
) -> MetricResult:
    """FactorVAE score (Kim and Mnih, 2018): whether the code that varies least names the factor that is fixed.

    A point is the code whose variance over 64 items with one value of a factor is the smallest share of its whole
    variance. Each code votes for its commonest factor among 10,000 points, and the score is the accuracy on 5,000
    more. Codes with a standard deviation under 0.05 are left out, and with none left the score is 0.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.
        seed: Fixes the items that are drawn.
        max_codes: More codes than this are refused, as slow.

    Returns:
        The score `factorvae`, also per factor, and the matrix `votes`, as shares of each factor's points.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> float(factorvae(factors, factors))
    1.0
    """
    codes, known = codes_and_factors(codes, factors, max_codes=max_codes, compares_factors=True)
    spreads = codes.std(axis=0, ddof=1, dtype=np.float64)
    active = np.flatnonzero(spreads >= LEAST_SD)
    if not len(active):
        return known.result(
            {"factorvae": np.zeros(known.count)}, {"votes": np.zeros((len(spreads), known.count))}
        )
    scaled = codes[:, active] / spreads[active]

    def steadiest(_: np.ndarray, alike: np.ndarray) -> np.ndarray:
        return active[scaled[alike].var(axis=1).argmin(axis=1)]

    fitted, tested = _points(known, seed, 1, steadiest)
    votes = np.column_stack([np.bincount(points, minlength=len(spreads)) / len(points) for points in fitted])
    right = [(votes.argmax(axis=1)[points] == factor).mean() for factor, points in enumerate(tested)]
    return known.result({"factorvae": np.array(right)}, {"votes": votes})


def _points(
    known: Factors, seed: int, n_values: int, summarise: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    """The points to fit and to test, each factors × points, with as many for every factor.

    `summarise` gets `n_values` random items for each point, and a batch of items that share their values.
    """
    random, points = np.random.default_rng(seed), []
    n_points = (FITTED_POINTS + TESTED_POINTS) // known.count
    for values in known.classes().T:
        by_value, counts = np.argsort(values, kind="stable"), np.bincount(values)
        starts, parts = np.cumsum(counts) - counts, []
        for done in range(0, n_points, _POINTS_AT_ONCE):
            first = random.integers(len(values), size=(min(_POINTS_AT_ONCE, n_points - done), n_values))
            places = random.integers(counts[values[first]], size=(len(first), BATCH))
            parts.append(summarise(first, by_value[starts[values[first]] + places]))
        points.append(np.concatenate(parts))
    return np.split(np.array(points), [FITTED_POINTS // known.count], axis=1)


BETAVAE = Metric("BetaVAE score", betavae, {"betavae": "BetaVAE score"}, slow_when_wide=True)
FACTORVAE = Metric("FactorVAE score", factorvae, {"factorvae": "FactorVAE score"}, slow_when_wide=True)
