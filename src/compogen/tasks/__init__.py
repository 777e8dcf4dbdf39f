"""The kinds of task: the questions that compogen can ask of a representation."""

from compogen.evaluate.predictions import PREDICTION_COLUMNS, Predictions
from compogen.tasks.factors import check_evaluation, check_names, evaluate

__all__ = ["PREDICTION_COLUMNS", "Predictions", "check_evaluation", "check_names", "evaluate"]
