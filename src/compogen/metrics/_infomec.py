"""InfoMEC: modularity, explicitness and compactness."""

import math
import numbers
import warnings

import numpy as np
from numpy.typing import ArrayLike

from compogen.errors import InputError
from compogen.metrics._codes import MAX_CODES, standardised
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._information import as_classes, entropy, mutual_information
from compogen.metrics._result import MetricResult, Undefined, gives

SCORES = {"infom": "InfoM", "infoe": "InfoE", "infoc": "InfoC"}
NEIGHBOURS = 10
ACTIVE_RANGE = 1 / 20
"""A continuous code is active if its range is over this share of the widest."""


@gives(*SCORES)
def infomec(
    codes: ArrayLike,
    factors: ArrayLike,
    *,
    discrete: bool = False,
    iterations: int = 100,
    max_codes: int = MAX_CODES,
) -> MetricResult:
    """Modularity, explicitness and compactness (Hsu et al., 2023). Each is 1 at best.

    Take each active code's mutual information with each factor, over the factor's entropy. InfoM is the
    mean share of a code's total that its best factor has, and InfoC the mean share of a factor's total that
    its best code has; both are rescaled so that an even spread gives 0. InfoE is the mean share of a
    factor's cross-entropy that logistic regression on all the codes removes.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.
        discrete: Whether the codes are quantised. Their information is then counted, not estimated from
            nearest neighbours, and the regression takes them one-hot.
        iterations: Where the regression's L-BFGS stops. The authors' 100 can be short of the optimum on a
            factor with many values, so more can raise InfoE.
        max_codes: More codes than this are refused, as slow.

    Returns:
        The scores `infom` (also per code), `infoe` and `infoc` (also per factor), and the matrix
        `normalised_mutual_information`.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> {name: round(score, 2) for name, score in infomec(factors, factors, discrete=True).scores.items()}
    {'infom': 1.0, 'infoe': 1.0, 'infoc': 1.0}
    """
    if not isinstance(iterations, numbers.Integral) or iterations < 1:
        raise InputError(f"iterations must be a whole number above 0, not {iterations!r}")
    codes, known = codes_and_factors(codes, factors, max_codes=max_codes)
    classes = known.classes(limited=True)
    if not discrete and classes.max() + 1 == len(classes):
        raise Undefined("there are too few items: no two share a value of some factor")

    # Both estimators depend slightly on the order of the rows, so the rows are sorted.
    order = np.lexsort(np.column_stack([codes, classes]).T)
    codes, classes = codes[order].astype(np.float64), classes[order]
    ranges = np.ptp(codes, axis=0)
    information, design = _count(codes, classes) if discrete else _estimate(codes, classes)
    information /= [entropy(factor) for factor in classes.T]

    active = (ranges > (0 if discrete else ACTIVE_RANGE * ranges.max())) & information.any(axis=1)
    modularity = np.where(active, _dominance(information), np.nan)
    compactness = _dominance(information[active].T)
    explicitness = np.array([_explicitness(design, factor, iterations) for factor in classes.T])
    infom = float(modularity[active].mean()) if active.any() else math.nan
    return known.result(
        {"infoe": explicitness, "infoc": compactness},
        {"normalised_mutual_information": information},
        {"infom": infom, "infoe": float(explicitness.mean()), "infoc": float(compactness.mean())},
        [
            "modularity needs two factors that vary" if known.count < 2 else None,
            "compactness needs two active codes" if active.sum() < 2 else None,
            None if information[active].any(axis=0).all() else "no active code is informative of some factor",
            None if active.all() else "inactive codes are left out",
        ],
        per_code={"infom": modularity},
        settings={"codes": "discrete" if discrete else "continuous", "iterations": str(iterations)},
    )


def _count(codes: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mutual information of discrete codes, and their form for the regression."""
    from sklearn.preprocessing import OneHotEncoder

    levels = np.column_stack([as_classes(code) for code in codes.T])
    counts = levels.max(axis=0) + 1
    if counts.max() > max(NEIGHBOURS, len(codes) // 2):
        raise InputError(
            f"code {counts.argmax()} takes {counts.max():,} values in {len(codes):,} rows, "
            "which is too many to count; omit discrete=True"
        )
    return mutual_information(levels.T, classes)[0], OneHotEncoder().fit_transform(levels)


def _estimate(codes: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for continuous codes, by Ross's (2014) nearest-neighbour estimator."""
    from sklearn.feature_selection import mutual_info_classif

    design = standardised(codes)
    information = np.zeros((codes.shape[1], classes.shape[1]))
    for code in np.flatnonzero(design.any(axis=0)):
        for index, factor in enumerate(classes.T):
            # The estimator separates equal values by a little noise. Every code gets the same noise.
            information[code, index] = mutual_info_classif(
                design[:, [code]], factor, discrete_features=False, n_neighbors=NEIGHBOURS, random_state=0
            )[0]
    return information, design


def _dominance(rows: np.ndarray) -> np.ndarray:
    """The largest entry's share of each row, from 0 if all are equal to 1 if it is alone."""
    if rows.shape[1] < 2:
        return np.full(len(rows), np.nan)
    even = 1 / rows.shape[1]
    with np.errstate(invalid="ignore"):
        return np.maximum(rows.max(axis=1) / rows.sum(axis=1) - even, 0) / (1 - even)


def _explicitness(design: np.ndarray, labels: np.ndarray, iterations: int) -> float:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from threadpoolctl import threadpool_limits

    model = LogisticRegression(
        C=np.inf, class_weight="balanced", solver="lbfgs", tol=1e-4, max_iter=iterations
    )
    # Stopping short is part of the authors' procedure. It magnifies rounding, hence the single thread.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        loss = log_loss(labels, model.fit(design, labels).predict_proba(design))
    # With balanced classes, the best guess that ignores the codes is uniform.
    return 1 - loss / math.log(labels.max() + 1)


INFOMEC = Metric("InfoMEC", infomec, SCORES, slow_when_wide=True)
