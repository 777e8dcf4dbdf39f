"""Compositionality metrics, as plain functions on arrays with one row per item.

Each uses every row that it is given, and returns a `MetricResult`; `float(result)` is its score.
"""

from compogen.metrics._dci import DCI, dci
from compogen.metrics._fixed_factor import BETAVAE, FACTORVAE, betavae, factorvae
from compogen.metrics._geometry import GEOMETRY, geometry
from compogen.metrics._infomec import INFOMEC, infomec
from compogen.metrics._irs import IRS, irs
from compogen.metrics._message_gaps import BOSDIS, POSDIS, bosdis, posdis
from compogen.metrics._message_statistics import MESSAGES, message_statistics
from compogen.metrics._mig import MIG, mig
from compogen.metrics._result import MetricResult
from compogen.metrics._sap import SAP, sap
from compogen.metrics._topsim import TOPSIM, topsim

__all__ = [
    "MetricResult",
    "betavae",
    "bosdis",
    "dci",
    "factorvae",
    "geometry",
    "infomec",
    "irs",
    "message_statistics",
    "mig",
    "posdis",
    "sap",
    "topsim",
]

METRICS = {
    "mig": MIG,
    "sap": SAP,
    "dci": DCI,
    "irs": IRS,
    "infomec": INFOMEC,
    "betavae": BETAVAE,
    "factorvae": FACTORVAE,
    "geometry": GEOMETRY,
    "topsim": TOPSIM,
    "posdis": POSDIS,
    "bosdis": BOSDIS,
    "messages": MESSAGES,
}
"""Every metric that a study or `score` can ask for."""
