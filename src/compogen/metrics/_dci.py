"""Disentanglement, completeness and informativeness."""

import math

import numpy as np
from numpy.typing import ArrayLike

from compogen import readouts
from compogen.metrics._codes import MAX_CODES
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._result import MetricResult, gives

SCORES = {"dci": "DCI", "dci_completeness": "DCI completeness", "dci_informativeness": "DCI informativeness"}


@gives(*SCORES)
def dci(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike,
    test_factors: ArrayLike,
    *,
    max_codes: int = MAX_CODES,
) -> MetricResult:
    """Disentanglement, completeness and informativeness (Eastwood and Williams, 2018): one code for one factor.

    Boosted trees classify each factor from all the codes, and share out an importance of 1 among them.
    Disentanglement is 1 − the entropy of a code's importances over the factors, weighted by the code's
    total. Completeness is 1 − the entropy of a factor's importances over the codes. Informativeness is the
    trees' test accuracy. Each is from 0 to 1.

    Args:
        codes: Numbers, items × codes, to fit on.
        factors: Numbers or text, items × factors.
        test_codes: The codes of other items, to test on.
        test_factors: Their factors.
        max_codes: More codes than this are refused, as slow.

    Returns:
        The scores `dci` (disentanglement; also per code), `dci_completeness` and `dci_informativeness` (also
        per factor), and the matrix `importance`.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> {name: round(score, 6) for name, score in dci(factors, factors, factors, factors).scores.items()}
    {'dci': 1.0, 'dci_completeness': 1.0, 'dci_informativeness': 1.0}
    """
    stacked, known = codes_and_factors(codes, factors, (test_codes, test_factors), max_codes=max_codes)
    codes, test_codes = np.split(stacked, [known.n_fitted])
    labels, test_labels = np.split(known.classes(limited=True), [known.n_fitted])
    targets = [readouts.Target(str(index), column, True) for index, column in enumerate(labels.T)]
    trees = readouts.fit("gbt", codes, targets)
    accuracy = (trees.predict(test_codes) == test_labels).mean(axis=0)
    importance = trees.importances()

    per_code, per_factor = _concentration(importance), _concentration(importance.T)
    scores = {
        "dci": _weighted_mean(per_code, importance.sum(axis=1)),
        "dci_completeness": _weighted_mean(per_factor, importance.sum(axis=0)),
        "dci_informativeness": float(accuracy.mean()),
    }
    reasons = [
        "disentanglement needs two factors that vary" if known.count < 2 else None,
        "completeness needs two codes" if codes.shape[1] < 2 else None,
        None if importance.any(axis=0).all() else "the trees found no use for any code on some factor",
        None if importance.any(axis=1).all() else "codes of no importance are left out",
    ]
    by_factor = {"dci_completeness": per_factor, "dci_informativeness": accuracy}
    return known.result(by_factor, {"importance": importance}, scores, reasons, per_code={"dci": per_code})


def _concentration(rows: np.ndarray) -> np.ndarray:
    """1 − each row's entropy, as a share of the highest possible. NaN for a row of zeros."""
    with np.errstate(invalid="ignore"):
        shares = rows / rows.sum(axis=1, keepdims=True)
        entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)
        return np.maximum(1 - entropy / math.log(rows.shape[1]), 0)


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    used = weights > 0
    return float(np.average(values[used], weights=weights[used])) if used.any() else math.nan


DCI = Metric("DCI", dci, SCORES, held_out=True, slow_when_wide=True)
