"""Simple models that predict each factor from a representation, given a few labels."""

from compogen.readouts.fitting import Fitted, Target, fit, predict_all
from compogen.readouts.table import READOUTS, SCORE_LABELS

__all__ = ["READOUTS", "SCORE_LABELS", "Fitted", "Target", "fit", "predict_all"]
