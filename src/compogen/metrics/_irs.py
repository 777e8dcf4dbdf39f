"""The interventional robustness score."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._codes import as_codes, constant_codes, varies
from compogen.metrics._declaration import Metric
from compogen.metrics._factors import as_factors
from compogen.metrics._information import binned
from compogen.metrics._result import MetricResult, join_reasons, undefined

QUANTILE = 0.99


def irs(codes: ArrayLike, factors: ArrayLike) -> MetricResult:
    """Interventional robustness (Suter et al., 2019): whether a code holds still while its factor does.

    Numeric factors are put in 20 bins of equal width. Within each bin, take the 0.99 quantile of a code's
    distance from its mean there. The code's robustness to the factor is 1 − the mean of these, over its
    largest distance from its overall mean. IRS is the mean of each code's best robustness, weighted by
    those largest distances, so a constant code has no say. It is at most 1.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.

    Returns:
        The score `irs`, also per code, and the matrix `robustness`.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> float(irs(factors, factors))
    1.0
    """
    codes = as_codes(codes)
    known = as_factors(factors, len(codes))
    if reason := constant_codes(codes) or known.too_few():
        return undefined(reason, "irs")

    active = varies(codes)
    centred = codes[:, active].astype(np.float64, copy=False)
    centred -= centred.mean(axis=0)
    reach = np.abs(centred).max(axis=0)
    robustness = np.full((codes.shape[1], known.count), np.nan)
    for index, (values, is_text) in enumerate(zip(known.values.T, known.is_text, strict=True)):
        groups = values if is_text else binned(values)
        wobble = np.mean([_wobble(centred[groups == group]) for group in np.unique(groups)], axis=0)
        robustness[active, index] = 1 - wobble / reach

    best = robustness.max(axis=1)
    value = float(np.average(best[active], weights=reach))
    return MetricResult(
        value=value,
        scores={"irs": value},
        per_code={"irs": best},
        matrices={"robustness": known.restore(robustness)},
        reason=join_reasons(known.left_out, None if active.all() else "constant codes are left out"),
    )


def _wobble(codes: np.ndarray) -> np.ndarray:
    return np.quantile(np.abs(codes - codes.mean(axis=0)), QUANTILE, axis=0)


IRS = Metric("IRS", irs, {"irs": "IRS"})
