"""The leaderboard as tables, and in sentences."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from compogen.report.labels import counted, listing
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, NOTED, Cell, Table, by_seed
from compogen.suites.standings import TRACKS, Standing, ranked
from compogen.suites.suite import MEAN, Suite


def legend(suite: Suite) -> str:
    meaning = "Scores run from 0 at chance to 1."
    if suite.has_targets:
        meaning = (
            "A score is the share of held-out items with both targets right. Seen is the same share when the readout "
            "has labels from every pair of classes."
        )
    superseded = f" {suite.name} is superseded: {suite.superseded}" if suite.superseded else ""
    return (
        f"{suite.meaning or meaning} ± is half the 95% interval over the seeds. Models that share a rank cannot be told apart, by t "
        f"tests that are paired by seed and corrected for their number. FLOPs are those of encoding one item.{superseded}"
    )


def track_tables(suite: Suite, entries: Sequence[Standing], by: str = MEAN) -> list[Table]:
    """One for each track that has entries, sorted and ranked by a task. For the mean, every task has a column."""
    others, n_seeds, tables = [task.name for task in suite.tasks if by == MEAN], len(suite.seeds), []
    has_seen = any(one.seen for one in entries)
    details = list(dict.fromkeys(name for one in entries for name in _details(one, by)))
    for track, meaning in TRACKS.items():
        places = ranked([one for one in entries if one.track == track], by, n_seeds)
        rows = [
            [
                Cell(one.name, hint=one.result.about, style="given" * one.is_given),
                Cell(rank or ABSENT),
                _cell(one.scores.get(by), by, n_seeds, with_interval=True),
                *[_cell(one.seen.get(by), by, n_seeds)] * has_seen,
                *(_cell(one.scores.get(task), task, n_seeds) for task in others),
                *(Cell(_details(one, by).get(name, ABSENT)) for name in details),
                *(Cell(short_number(cost)) for cost in (one.result.parameters, one.result.flops)),
            ]
            for rank, one in places
        ]
        if rows:
            partial = [
                f"{one.name} is partial: {'; '.join(one.gaps)}."
                for _, one in places
                if one.gaps and by == MEAN
            ]
            header = ["model", "rank", by, *["seen"] * has_seen, *others, *details, "parameters", "FLOPs"]
            title = f"{suite.name}{f', task {by}' * (by != MEAN)}: {meaning}"
            tables.append(Table(f"leaderboard-{track}", title, header, rows, partial, 1, [legend(suite)]))
    return tables


def _details(one: Standing, task: str) -> dict[str, str]:
    """The means of a task's other scores, or of every task's."""
    found = [each for name, each in one.result.tasks.items() if task in (name, MEAN) and task in one.scores]
    return {
        name: f"{mean:.3f}"
        for name, mean in pd.DataFrame([seed.details for each in found for seed in each.seeds]).mean().items()
    }


def _cell(sample: Sample | None, task: str, n_seeds: int, *, with_interval: bool = False) -> Cell:
    if sample is None:
        return Cell(ABSENT, style="absent")
    text = f"{sample.mean:.3f}" + f" ± {half_interval(sample):.3f}" * (with_interval and sample.n > 1)
    text += f" (n={sample.n})" * (sample.n < n_seeds) + NOTED * bool(sample.notes)
    cell = Cell(text, hint=by_seed(sample, scale=1, digits=3), shade=sample.mean)
    return cell if task == MEAN else replace(cell, notes=tuple(f"in {task}, {note}" for note in sample.notes))


def short_number(count: float | None) -> str:
    """
    >>> [short_number(count) for count in (None, 950, 22_056_576, 1.23e10)]
    ['–', '950', '22.1 M', '12.3 G']
    """
    if count is None:
        return ABSENT
    unit, size = next(
        ((unit, size) for unit, size in ((" G", 1e9), (" M", 1e6), (" k", 1e3)) if count >= size), ("", 1)
    )
    return f"{count / size:.3g}{unit}"


def half_interval(sample: Sample) -> float:
    low, high = sample.interval() or (0, 0)
    return (high - low) / 2


def sentence(suite: Suite, one: Standing, task: str = MEAN) -> str | None:
    """What a paper can say of this model, on the whole suite or on one task."""
    if (sample := one.scores.get(task)) is None:
        return None
    spread = f" ± {half_interval(sample):.3f} (95% interval)" if sample.n > 1 else ""
    where, what = suite.name, f"the mean of {counted(len(suite.tasks), 'task')}"
    if task != MEAN:
        where, what = f"the task {task} of {suite.name}", "the mean"
    scale = ", where 0 is chance and 1 is perfect."
    if task in one.seen:
        scale = f". With labels from every combination it scores {one.seen[task].mean:.3f}."
    return (
        f"On {where} (compogen {one.result.versions.get('compogen', '')}), {one.result.model} scores "
        f"{sample.mean:.3f}{spread} in the {one.track} track: {what} over {counted(sample.n, 'seed')}{scale}"
    )


def finding(suite: Suite, entries: Sequence[Standing]) -> str:
    """The board in a sentence or two."""
    models = [one for one in entries if one.track != "control" and MEAN in one.scores]
    if not models:
        return f"No model has a whole result on {suite.name} yet."
    (_, best), *rest = ranked(models, MEAN, len(suite.seeds))
    text = f"The best model, {best.name} ({best.track}), scores {best.scores[MEAN].mean:.2f} on unseen combinations"
    if MEAN in best.seen:
        text += f", against {best.seen[MEAN].mean:.2f} when its readout has labels from all of them"
    if level := [one.name for rank, one in rest if rank.split("–")[0] == "1"]:
        text += f". It cannot be told apart from {listing(level, most=3)}"
    hardest = min(suite.tasks, key=lambda task: max(one.scores[task.name].mean for one in models)).name
    return f"{text}. The hardest task is {hardest}, where the best score is {max(one.scores[hardest].mean for one in models):.2f}."
