"""The leaderboard as tables, and as a sentence for a paper."""

from collections.abc import Sequence
from dataclasses import replace

from compogen.report.labels import counted
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, NOTED, Cell, Table, by_seed
from compogen.suites.standings import TRACKS, Standing, ranked
from compogen.suites.suite import MEAN, Suite

LEGEND = (
    "Scores run from 0 at chance to 1, ± half the 95% t interval over the seeds. A range of ranks holds all that the "
    "intervals allow. Cost is in core-minutes, for the whole suite."
)


def track_tables(suite: Suite, entries: Sequence[Standing], by: str = MEAN) -> list[Table]:
    """One for each track that has entries, sorted and ranked by a task."""
    tasks, n_seeds, tables = [MEAN, *(task.name for task in suite.tasks)], len(suite.seeds), []
    for track, meaning in TRACKS.items():
        places = ranked([one for one in entries if one.result.track == track], by, n_seeds)
        rows = [
            [
                Cell(one.name, hint=one.result.about, style="given" * one.is_given),
                Cell(rank or ABSENT),
                *(_cell(one, task, n_seeds) for task in tasks),
                Cell(
                    f"{one.core_minutes:,.1f}" if MEAN in one.scores else ABSENT,
                    hint=", ".join(one.result.machines),
                ),
            ]
            for rank, one in places
        ]
        if rows:
            partial = [f"{one.name} is partial: {'; '.join(one.gaps)}." for _, one in places if one.gaps]
            header = ["model", "rank", *tasks, "cost"]
            tables.append(
                Table(f"leaderboard-{track}", f"{suite.name}: {meaning}", header, rows, partial, 1, [LEGEND])
            )
    return tables


def _cell(one: Standing, task: str, n_seeds: int) -> Cell:
    if (sample := one.scores.get(task)) is None:
        return Cell(ABSENT, style="absent")
    text = f"{sample.mean:.3f}" + (f" ± {half_interval(sample):.3f}" if sample.n > 1 else "")
    text += f" (n={sample.n})" * (sample.n < n_seeds) + NOTED * bool(sample.notes)
    cell = Cell(text, hint=by_seed(sample, scale=1, digits=3), shade=sample.mean)
    return cell if task == MEAN else replace(cell, notes=tuple(f"in {task}, {note}" for note in sample.notes))


def half_interval(sample: Sample) -> float:
    low, high = sample.interval() or (0, 0)
    return (high - low) / 2


def sentence(suite: Suite, one: Standing) -> str | None:
    if (overall := one.scores.get(MEAN)) is None:
        return None
    spread = f" ± {half_interval(overall):.3f} (95% interval)" if overall.n > 1 else ""
    release = one.result.versions.get("compogen", "")
    return (
        f"On {suite.name} (compogen {release}), {one.result.model} scores {overall.mean:.3f}{spread} in the "
        f"{one.result.track} track: the mean of {counted(len(suite.tasks), 'task')} over "
        f"{counted(overall.n, 'seed')}, where 0 is chance and 1 is perfect."
    )
