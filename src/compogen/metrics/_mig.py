"""The mutual information gap."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._declaration import Metric
from compogen.metrics._factors import codes_and_factors
from compogen.metrics._information import binned, entropy, gap, mutual_information
from compogen.metrics._result import MetricResult, gives


@gives("mig")
def mig(codes: ArrayLike, factors: ArrayLike) -> MetricResult:
    """Mutual information gap (Chen et al., 2018): whether each factor is captured by one code alone.

    Each code is put in 20 bins of equal width. A factor's score is the gap between its two highest mutual
    informations with a code, over its entropy. MIG is their mean, from 0 to 1.

    Args:
        codes: Numbers, items × codes.
        factors: Numbers or text, items × factors.

    Returns:
        The score `mig`, also per factor, and the matrix `mutual_information`, in nats.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> round(float(mig(factors, factors)), 6)
    1.0
    """
    codes, known = codes_and_factors(codes, factors, compares_codes=True)
    classes = known.classes()
    information, _ = mutual_information(map(binned, codes.T), classes)
    gaps = np.minimum(gap(information, axis=0) / [entropy(factor) for factor in classes.T], 1)
    return known.result({"mig": gaps}, {"mutual_information": information})


MIG = Metric("MIG", mig, {"mig": "MIG"}, n_items=100_000)
