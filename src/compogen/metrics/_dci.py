"""Disentanglement, completeness and informativeness."""

import math

import numpy as np
from numpy.typing import ArrayLike

from compogen import readouts
from compogen.metrics._codes import MAX_CODES, as_codes, as_test_codes, constant_codes, refuse_wide
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import as_factors
from compogen.metrics._result import MetricResult, join_reasons, undefined

SCORES = {"dci": "DCI", "dci_completeness": "DCI completeness", "dci_informativeness": "DCI informativeness"}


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
    codes = as_codes(codes)
    test_codes = as_test_codes(test_codes, codes)
    known = as_factors(factors, len(codes), test=(test_factors, len(test_codes)))
    refuse_wide("DCI", codes, max_codes)
    if reason := constant_codes(codes) or known.too_few():
        return undefined(reason, *SCORES)
    classes = known.classes()
    if reason := known.too_many_classes(classes):
        return undefined(reason, *SCORES)

    labels, test_labels = np.split(classes, [len(codes)])
    targets = [readouts.Target(str(index), column, True) for index, column in enumerate(labels.T)]
    trees = readouts.fit("gbt", codes, targets)
    accuracy = (trees.predict(test_codes) == test_labels).mean(axis=0)
    importance = trees.importances()

    per_code, per_factor = _concentration(importance), _concentration(importance.T)
    scores = (
        _weighted_mean(per_code, importance.sum(axis=1)),
        _weighted_mean(per_factor, importance.sum(axis=0)),
        float(accuracy.mean()),
    )
    return MetricResult(
        value=scores[0],
        scores=dict(zip(SCORES, scores, strict=True)),
        per_code={"dci": per_code},
        per_factor={
            "dci_completeness": known.restore(per_factor),
            "dci_informativeness": known.restore(accuracy),
        },
        matrices={"importance": known.restore(importance)},
        reason=join_reasons(
            known.left_out,
            "disentanglement needs two factors that vary" if known.count < 2 else None,
            "completeness needs two codes" if codes.shape[1] < 2 else None,
            None if importance.any(axis=0).all() else "the trees found no use for any code on some factor",
            None if importance.any(axis=1).all() else "codes of no importance are left out",
        ),
    )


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
