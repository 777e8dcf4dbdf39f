"""The kinds of task: the questions that compogen can ask of a representation. Each is one file, and listed here."""

from compogen.data import FactorDataset, Split
from compogen.spec.run import Run
from compogen.tasks.factors import FactorReadout, check_names
from compogen.tasks.kind import MainScore, NoScore, TaskKind
from compogen.tasks.matching import CaptionMatching
from compogen.tasks.rotation import RotationReadout

__all__ = ["MainScore", "NoScore", "TaskKind", "check_names", "task_for"]

KINDS: tuple[type[TaskKind], ...] = (CaptionMatching, RotationReadout, FactorReadout)


def task_for(run: Run, data: FactorDataset, split: Split) -> TaskKind:
    """The first kind that applies to the run."""
    return next(task for kind in KINDS if (task := kind(run, data, split)).applies())
