"""The report's figures. Each function returns a matplotlib `Figure`, which a notebook shows and `savefig` saves.

`results` is a table that `score` or `run` returned in this process, or one or more folders that they wrote. Where it
holds several data sets or splits, choose one with `dataset` and `split`. A `model` is named as in the report.
"""

from collections.abc import Callable

from matplotlib.figure import Figure

from compogen.api.results import Results, one_arm, one_task
from compogen.errors import InputError, suggest
from compogen.report import draw, failures, overview
from compogen.report.chart import Chart
from compogen.report.runs import Task

__all__ = ["by_distance", "by_labels", "by_mode", "by_step", "confusions", "errors", "learning_curves"]


def by_mode(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Each model's and control's headline scores, for each of its modes."""
    task = one_task(results, dataset, split)
    return _drawn(overview.by_mode(task, task.arms), "a readout's scores")


def by_labels(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the number of labels."""
    task = one_task(results, dataset, split)
    return _drawn(overview.by_labels(task, task.models or task.arms), "scores at two label counts")


def by_step(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the step of training."""
    task = one_task(results, dataset, split)
    stepped = [arm for arm in task.models if len(arm.steps) > 1]
    return _drawn(overview.by_step(task, stepped), "a model that was scored at two steps")


def learning_curves(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """The loss in training, and whatever else each model logs."""
    task = one_task(results, dataset, split)
    return _drawn(overview.learning_curves(task, task.models), "a model that compogen trained")


def by_distance(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the number of factors in which an item differs from the nearest train item."""
    task = one_task(results, dataset, split)
    models = [one for arm in task.models or task.arms if (one := failures.diagnosed(task, arm))]
    return _drawn(failures.by_distance(task, models), "scores of items at two distances")


def errors(
    results: Results,
    model: str | None = None,
    *,
    mode: str | None = None,
    dataset: str | None = None,
    split: str | None = None,
) -> Figure:
    """One model's error over pairs of factors, with the held-out region outlined. By default, of its best mode."""
    task = one_task(results, dataset, split)
    return _drawn(_of_one(failures.error_maps, task, model, mode), "held-out scores of two factors")


def confusions(
    results: Results,
    model: str | None = None,
    *,
    mode: str | None = None,
    dataset: str | None = None,
    split: str | None = None,
) -> Figure:
    """Which classes one model's readout takes for which, on held-out items. By default, of its best mode."""
    task = one_task(results, dataset, split)
    return _drawn(_of_one(failures.confusions, task, model, mode), "held-out scores of a classified factor")


def _of_one(
    chart: Callable[..., Chart | None], task: Task, model: str | None, mode: str | None
) -> Chart | None:
    arm = one_arm(task, model)
    if mode is not None and mode not in arm.modes:
        raise InputError(f"{arm.label} has no mode {mode!r}; {suggest(mode, arm.modes)}")
    one = failures.diagnosed(task, arm, mode)
    return one and chart(task, one)


def _drawn(chart: Chart | None, needs: str) -> Figure:
    if chart is None:
        raise InputError(f"this figure needs {needs}, which these results lack")
    with draw.own_style():
        return draw.build(chart)
