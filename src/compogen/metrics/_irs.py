"""The interventional robustness score."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._codes import varies
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._information import binned
from compogen.metrics._result import MetricResult, gives

QUANTILE = 0.99


@gives("irs")
def irs(codes: ArrayLike, factors: ArrayLike) -> MetricResult:
    """Interventional robustness (Suter et al., 2019): whether a code holds still while its factor does.

    Numeric factors are put in 20 bins of equal width. Within each bin, take the 0.99 quantile of a code's
    distance from its mean there. The code's robustness to the factor is 1 − the mean of these, over its
    largest distance from its overall mean. IRS is the mean of each code's best robustness, weighted by
    those largest distances, so a constant code does not count. It is at most 1.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.

    Returns:
        The score `irs`, also per code, and the matrix `robustness`.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> float(irs(factors, factors))
    1.0
    """
    codes, known = codes_and_factors(codes, factors)
    active = varies(codes)
    centred = codes[:, active].astype(np.float64, copy=False)
    centred -= centred.mean(axis=0)
    reach = np.abs(centred).max(axis=0)
    robustness = np.full((codes.shape[1], known.count), np.nan)
    for index, (values, is_text) in enumerate(zip(known.values.T, known.is_text, strict=True)):
        groups = values if is_text else binned(values)
        deviation = np.mean([_deviation(centred[groups == group]) for group in np.unique(groups)], axis=0)
        robustness[active, index] = 1 - deviation / reach

    best = robustness.max(axis=1)
    scores = {"irs": float(np.average(best[active], weights=reach))}
    reasons = [None if active.all() else "constant codes are left out"]
    return known.result({}, {"robustness": robustness}, scores, reasons, per_code={"irs": best})


def _deviation(codes: np.ndarray) -> np.ndarray:
    return np.quantile(np.abs(codes - codes.mean(axis=0)), QUANTILE, axis=0)


IRS = Metric("IRS", irs, {"irs": "IRS"})
