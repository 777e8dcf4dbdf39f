"""A representation through the readouts and the metrics."""

from compogen.evaluate.pipeline import check_evaluation, check_names, evaluate
from compogen.evaluate.predictions import PREDICTION_COLUMNS, Predictions

__all__ = ["PREDICTION_COLUMNS", "Predictions", "check_evaluation", "check_names", "evaluate"]
