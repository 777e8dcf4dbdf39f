"""A representation through the readouts and the metrics."""

from compogen.evaluate.pipeline import check_evaluation, check_names, evaluate

__all__ = ["check_evaluation", "check_names", "evaluate"]
