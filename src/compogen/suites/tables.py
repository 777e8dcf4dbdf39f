"""The leaderboard's tables."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from compogen.report.labels import listing
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, MOST_NOTES, NOTED, Cell, Table
from compogen.study.entries import Track
from compogen.suites.sentences import half_interval, legend, short_number
from compogen.suites.standings import Ranking, Standing
from compogen.suites.suite import MEAN, Suite
from compogen.suites.tracks import TRACKS


def track_tables(suite: Suite, entries: Sequence[Standing], by: str = MEAN) -> list[Table]:
    """One for each track that has entries, sorted and ranked by a task. For the mean, every task has a column."""
    return list(tables_of(Ranking(suite, entries, by)).values())


def tables_of(ranking: Ranking) -> dict[Track, Table]:
    suite, by, n_seeds = ranking.suite, ranking.task, len(ranking.suite.seeds)
    tasks = [task.name for task in suite.tasks if by == MEAN]
    measures = dict.fromkeys(measure for one in ranking.entries for measure in one.samples)
    seen, details = (
        ["seen"] * ("seen" in measures),
        [name for name in measures if name not in ("score", "seen")],
    )
    has_costs = any(one.result.parameters or one.result.flops for one in ranking.entries)
    header = ["model", "rank", by, *seen, *tasks, *details, *["parameters", "FLOPs"] * has_costs]
    columns = [*product(seen, [by]), *product(["score"], tasks), *product(details, [by])]

    def row(one: Standing) -> list[Cell]:
        return [
            Cell(one.name),
            Cell("–".join(map(str, dict.fromkeys(ranking.rank(one) or [ABSENT])))),
            _cell(one.scores.get(by), n_seeds, with_interval=True),
            *(_cell(one.samples.get(measure, {}).get(task), n_seeds) for measure, task in columns),
            *(Cell(short_number(cost)) for cost in (one.result.parameters, one.result.flops) if has_costs),
        ]

    title = suite.name + f", task {by}" * (by != MEAN)
    return {
        track: Table(
            f"leaderboard-{track}",
            f"{title}, {track} track: {track_title(suite, track)}",
            header,
            list(map(row, members)),
            _notes(members, by),
            caveats=[legend(suite)],
        )
        for track in TRACKS
        if (members := ranking.of_track(track))
    }


def track_title(suite: Suite, track: Track) -> str:
    if suite.budget is None or track in ("frozen", "control"):
        return TRACKS[track]
    return f"{TRACKS[track]} ({'over' if track == 'unlimited' else 'at most'} {suite.budget:,} images seen)"


def _cell(sample: Sample | None, n_seeds: int, *, with_interval: bool = False) -> Cell:
    if sample is None:
        return Cell(ABSENT)
    text = f"{sample.mean:.3f}"
    if with_interval and sample.n > 1:
        text += f" ± {half_interval(sample):.3f}"
    return Cell(
        text + f" (n={sample.n})" * (sample.n < n_seeds) + NOTED * bool(sample.notes), shade=sample.mean
    )


def _notes(members: Sequence[Standing], by: str) -> list[str]:
    """What each model lacks, and each caveat once, with the models and the tasks that it concerns."""
    names = defaultdict(list)
    for one in members:
        shown = {
            task: sample.notes for task, sample in one.scores.items() if task != MEAN and by in (task, MEAN)
        }
        distinct = list(dict.fromkeys(note for notes in shown.values() for note in notes))
        for note in distinct[:MOST_NOTES]:
            tasks = [task for task, notes in shown.items() if note in notes]
            names[f" (in {listing(tasks)})" * (len(tasks) < len(shown)), note.rstrip(".")].append(one.name)
        if len(distinct) > MOST_NOTES:
            names["", "its result.json has more caveats"].append(one.name)
    partial = [f"{one.name} is partial: {'; '.join(one.gaps)}." for one in members if one.gaps and by == MEAN]
    return partial + [f"{NOTED} {listing(who)}{where}: {note}." for (where, note), who in names.items()]
