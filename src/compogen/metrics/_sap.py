"""Separated attribute predictability."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._codes import MAX_CODES, standardised
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._information import gap
from compogen.metrics._result import MetricResult, gives

SCORES = {"sap": "SAP", "sap_continuous": "SAP continuous"}


@gives(*SCORES)
def sap(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike,
    test_factors: ArrayLike,
    *,
    max_codes: int = MAX_CODES,
) -> MetricResult:
    """Separated attribute predictability (Kumar et al., 2018): whether one code alone predicts each factor.

    A factor's score is the gap between the two codes that predict it best, and SAP is their mean. `sap`
    measures prediction by the test accuracy of a linear support vector machine (C = 0.01, balanced class
    weights) on that one code, so a perfect code scores 1 − chance at best. `sap_continuous` measures it by
    the squared correlation, on the fitting rows.

    Args:
        codes: Numbers, items × codes, to fit on.
        factors: Numbers or text, items × factors.
        test_codes: The codes of other items, to test on.
        test_factors: Their factors.
        max_codes: More codes than this are refused, as slow.

    Returns:
        The scores `sap` and `sap_continuous`, also per factor, and the matrices `accuracy` and
        `squared_correlation`.

    >>> factors = [[a, b] for a in range(2) for b in range(2)] * 50
    >>> sap(factors, factors, factors, factors).scores
    {'sap': 0.5, 'sap_continuous': 1.0}
    """
    test = test_codes, test_factors
    stacked, known = codes_and_factors(codes, factors, test, max_codes=max_codes, compares_codes=True)
    codes, test_codes = np.split(stacked, [known.n_fitted])
    labels, test_labels = np.split(known.classes(limited=True), [known.n_fitted])
    accuracy = np.empty((codes.shape[1], known.count))
    for code, factor in np.ndindex(accuracy.shape):
        predicted = _classify(codes[:, code], labels[:, factor], test_codes[:, code])
        accuracy[code, factor] = np.mean(predicted == test_labels[:, factor])

    correlation = standardised(codes).T @ standardised(known.values[: len(codes)]) / len(codes)
    unordered = known.is_text & (labels.max(axis=0) - labels.min(axis=0) > 1)
    squared_correlation = np.where(unordered, np.nan, np.minimum(correlation**2, 1))

    return known.result(
        {"sap": gap(accuracy, axis=0), "sap_continuous": gap(squared_correlation, axis=0)},
        {"accuracy": accuracy, "squared_correlation": squared_correlation},
        reasons=["a text factor with more than two classes has no correlation" if unordered.any() else None],
    )


def _classify(code: np.ndarray, labels: np.ndarray, test_code: np.ndarray) -> np.ndarray:
    from sklearn.svm import LinearSVC

    # The dual solver finds the same optimum, but in a random order of steps.
    model = LinearSVC(C=0.01, loss="squared_hinge", class_weight="balanced", dual=False)
    return model.fit(code[:, None].astype(np.float64), labels).predict(test_code[:, None].astype(np.float64))


SAP = Metric("SAP", sap, SCORES, held_out=True, slow_when_wide=True)
