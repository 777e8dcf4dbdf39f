"""Training: one loop for every model and device. docs/training.md describes it."""

from compogen.train.check import check_method
from compogen.train.loop import Progress, train
from compogen.train.timing import StepCost, time_step

__all__ = ["Progress", "StepCost", "check_method", "time_step", "train"]
