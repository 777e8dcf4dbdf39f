"""Finding a model among the results that a user points to."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from compogen.errors import InputError, option, suggest
from compogen.paper import additions_for
from compogen.report.runs import Arm, Task, collect
from compogen.store.finding import find_runs
from compogen.store.folder import RunFolder
from compogen.store.results import folders_behind

Results: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""A table that `score` or `run` returned, or the folders that they wrote."""


def folders_of(results: Results) -> list[RunFolder]:
    if isinstance(results, pd.DataFrame):
        return folders_behind(results)
    places = [results] if isinstance(results, str | os.PathLike) else results
    return find_runs(Path(place).expanduser() for place in places)


def tasks_of(results: Results) -> list[Task]:
    folders = folders_of(results)
    return collect(folders, additions_for(folders).caveats)


def one_task(results: Results, dataset: str | None, split: str | None) -> Task:
    tasks = tasks_of(results)
    chosen = [task for task in tasks if dataset in (None, task.dataset) and split in (None, task.split)]
    if len(chosen) != 1:
        raise InputError(
            f"choose one with {option('dataset')} and {option('split')}: these results have "
            + "; ".join(task.title for task in tasks)
        )
    return chosen[0]


def one_arm(task: Task, model: str | None) -> Arm:
    """By its label in the report, or by a name that only it has."""
    models = task.models or task.arms
    fitting = [arm for arm in task.arms if arm.label == model] or [
        arm for arm in (models if model is None else task.arms) if model in (None, arm.run.model.name)
    ]
    if len(fitting) != 1:
        hint = suggest(model or "", [arm.label for arm in fitting or task.arms])
        raise InputError(f"{task.title} has {len(fitting) or 'no'} such models as {model!r}; {hint}")
    return fitting[0]
