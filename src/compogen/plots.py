"""The report's figures. Each function returns a matplotlib `Figure`, which a notebook shows and `savefig` saves.

`results` is a results table, also one that was filtered, joined or read from CSV; or one or more folders that `score`
or `run` wrote. Where it holds several data sets or splits, choose one with `dataset` and `split`. A `model` is named as
in the report. A CSV file holds scores alone, so it serves `by_mode`, `by_labels` and `by_step`. The other figures draw
on what the runs stored: give them the folder, or rows of the table that `score` or `run` returned.
"""

from collections.abc import Callable

from matplotlib.figure import Figure

from compogen.api.results import Results, called, splits_of
from compogen.errors import InputError, option, suggest
from compogen.report import draw, failures, overview
from compogen.report.chart import Chart
from compogen.report.results import SplitResults
from compogen.store.diagnosis import FEWEST_ITEMS

__all__ = ["by_distance", "by_labels", "by_mode", "by_step", "confusions", "errors", "learning_curves"]


def by_mode(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Each model's and control's headline scores, for each of its modes."""
    chosen = _one_split(results, dataset, split)
    return _drawn(overview.by_mode(chosen, chosen.models), "a readout's scores")


def by_labels(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the number of labels."""
    chosen = _one_split(results, dataset, split)
    return _drawn(
        overview.by_labels(chosen, chosen.without_controls or chosen.models), "scores at two label counts"
    )


def by_step(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the step of training."""
    chosen = _one_split(results, dataset, split)
    stepped = [model for model in chosen.without_controls if len(model.steps) > 1]
    return _drawn(overview.by_step(chosen, stepped), "a model that was scored at two steps")


def learning_curves(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """The loss in training, and whatever else each model logs."""
    chosen = _one_split(results, dataset, split, needs_folders=True)
    return _drawn(overview.learning_curves(chosen, chosen.without_controls), "a model that compogen trained")


def by_distance(results: Results, *, dataset: str | None = None, split: str | None = None) -> Figure:
    """Scores against the number of factors in which an item differs from the nearest train item."""
    chosen = _one_split(results, dataset, split, needs_folders=True)
    models = [
        one
        for model in chosen.without_controls or chosen.models
        if (one := failures.diagnosed(chosen, model))
    ]
    return _drawn(
        failures.by_distance(chosen, models), f"two distances with {FEWEST_ITEMS} or more scored items each"
    )


def errors(
    results: Results,
    model: str | None = None,
    *,
    mode: str | None = None,
    dataset: str | None = None,
    split: str | None = None,
) -> Figure:
    """One model's error over pairs of factors, with the held-out region outlined. By default, of the report's mode."""
    chosen = _one_split(results, dataset, split, needs_folders=True)
    return _drawn(_of_one(failures.error_maps, chosen, model, mode), "held-out scores of two factors")


def confusions(
    results: Results,
    model: str | None = None,
    *,
    mode: str | None = None,
    dataset: str | None = None,
    split: str | None = None,
) -> Figure:
    """Which classes one model's readout takes for which, on held-out items. By default, of the report's mode."""
    chosen = _one_split(results, dataset, split, needs_folders=True)
    return _drawn(_of_one(failures.confusions, chosen, model, mode), "held-out scores of a classified factor")


def _one_split(
    results: Results, dataset: str | None, split: str | None, needs_folders: bool = False
) -> SplitResults:
    splits = splits_of(results)
    chosen = [one for one in splits if dataset in (None, one.dataset) and split in (None, one.split)]
    if len(chosen) != 1:
        raise InputError(
            f"choose one with {option('dataset')} and {option('split')}, or keep its rows alone: these results have "
            + "; ".join(one.title for one in splits)
        )
    if needs_folders and not any(model.folders for model in chosen[0].models):
        raise InputError(
            "this figure draws on more than scores, and a file holds no more: name the results' folder"
        )
    return chosen[0]


def _of_one(
    chart: Callable[..., Chart | None], chosen: SplitResults, name: str | None, mode: str | None
) -> Chart | None:
    models = (chosen.without_controls or chosen.models) if name is None else called(name, chosen.models)
    if len(models) != 1:
        hint = suggest(name or "", [model.label for model in models or chosen.models])
        raise InputError(f"{chosen.title} has {len(models) or 'no'} such models as {name!r}; {hint}")
    if mode is not None and mode not in models[0].modes:
        raise InputError(f"{models[0].label} has no mode {mode!r}; {suggest(mode, models[0].modes)}")
    one = failures.diagnosed(chosen, models[0], mode)
    return chart(chosen, one) if one else None


def _drawn(chart: Chart | None, needs: str) -> Figure:
    if chart is None:
        raise InputError(f"this figure needs {needs}, which these results lack")
    with draw.own_style():
        return draw.build(chart)
