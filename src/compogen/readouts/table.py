"""Every readout, and the scores that each gets, by their names in the results table."""

from compogen.readouts import gbt, linear, probe

READOUTS = {
    "linear": linear.READOUT,
    "probe": probe.READOUT,
    "gbt": gbt.READOUT,
}
SCORE_LABELS = {"accuracy": "accuracy", "r2": "R²", "exact_match": "exact match", "r2_grid": "grid R²"}
