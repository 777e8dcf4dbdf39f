"""Every readout, and the scores that each gets, by their names in the results table."""

from compogen.readouts import gbt, linear, probe

READOUTS = {
    "probe": probe.READOUT,
    "linear": linear.READOUT,
    "gbt": gbt.READOUT,
}
"""The first that a run has is the one that its figures show."""
SCORE_LABELS = {
    "angular_error": "angular error",
    "accuracy": "accuracy",
    "r2": "R²",
    "exact_match": "exact match",
    "r2_grid": "grid R²",
    "score": "score",
    "seen": "seen",
    "gap": "gap",
    "group_score": "group score",
    "text_score": "text score",
    "image_score": "image score",
    "choice": "choice",
    "mapped": "mapped",
    "fg_ari": "FG-ARI",
    "mbo": "mBO",
    "swapped": "swapped",
}
