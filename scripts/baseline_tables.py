"""The tables of docs/baselines.md, the README's picture, and the leaderboard, from the published runs."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compogen.report import overview
from compogen.report.chart import Chart
from compogen.report.runs import SCORES, Arm, Key, Task, collect
from compogen.report.table import ABSENT, Cell, Table, number, spread_cell
from compogen.store.finding import find_runs
from compogen.suites.standings import standings
from compogen.suites.suite import DEFAULT_SUITE, MEAN, load_suite
from compogen.suites.tables import track_tables
from scripts.publish import RESULTS
from scripts.result_tables import plain_table

MODES = ("pre", "latent", "post")
RANDOM = "random:0.1"


def _tasks(path: Path) -> list[Task]:
    return collect(find_runs([path]))


def _pair(task: Task, arm: Arm, mode: str, readout: str = "probe", n_labels: int = 500) -> str:
    """Accuracy / R²."""
    samples = [arm.sample(Key(score, mode, readout, n_labels, task.subset)) for score in SCORES]
    return " / ".join(spread_cell(sample).text for sample in samples) if samples[0].n else ABSENT


def _minutes(arm: Arm) -> str:
    return number(statistics.median(trial.folders[0].log.core_seconds() for trial in arm.trials) / 60)


def _named(task: Task, name: str) -> Arm:
    return next(arm for arm in task.arms if arm.run.model.name == name)


def baselines(task: Task) -> Table:
    rows = [
        [arm.label, *(_pair(task, arm, mode) for mode in MODES), str(len(arm.trials)), _minutes(arm)]
        for arm in task.arms
    ]
    return plain_table(["model", *MODES, "seeds", "core-minutes"], rows)


def framed(tasks: Sequence[Task]) -> Table:
    columns = [("framed", "post"), ("framed-untrained", "post"), ("framed-untrained", "pre")]
    rows = [
        [task.split, *(_pair(task, _named(task, name), mode) for name, mode in columns)] for task in tasks
    ]
    return plain_table(["split", "post", "post, untrained", "pre, untrained"], rows)


def el_seeds(task: Task) -> Table:
    el = _named(task, "el")
    scores = [el.sample(Key(score, "post", "linear", 500, "test")).values for score in SCORES]
    seeds = {trial.run.seed: trial.folders[0].log.rows()[-1]["loss"] for trial in el.trials}
    rows = [
        [name, *(number(100 * values[seed]) for seed in seeds)]
        for name, values in zip(("accuracy", "R²"), scores, strict=True)
    ]
    return plain_table(["seed", *map(str, seeds)], [*rows, ["last loss", *map(number, seeds.values())]])


def demo(task: Task) -> Table:
    seeds = sorted(task.seeds)
    rows = []
    for arm in task.models:
        scores = [arm.sample(Key(score, "post", "probe", 500, "test")).values for score in SCORES]
        cells = [" / ".join(number(100 * values[seed]) for values in scores) for seed in seeds]
        rows.append([arm.label, *cells, _pair(task, arm, "post", n_labels=100), _minutes(arm)])
    return plain_table(
        ["model", *(f"seed {seed}" for seed in seeds), "100 labels, all seeds", "core-minutes"], rows
    )


def search(task: Task) -> Table:
    """Each trial's best mode, by the mean of accuracy and grid R²."""
    trials: dict[str, list[str]] = {}
    for arm in task.models:
        name, _, setting = arm.label.partition(" ")
        best = max(task.standing(arm, mode) for mode in arm.modes)
        trials.setdefault(name, []).append(f"{setting}: {number(100 * best)}")
    return plain_table(["method", "trials"], [[name, "; ".join(cells)] for name, cells in trials.items()], 2)


def leaderboard(rows_per_track: int | None = None) -> Table:
    suite = load_suite(DEFAULT_SUITE)
    entries = standings(suite, [])
    tables = track_tables(suite, entries)
    rows = [
        [
            row[0],
            Cell(str(table.name).removeprefix("leaderboard-")),
            row[2],
            *(Cell(cell.text.split()[0]) for cell in row[3:-1]),
        ]
        for table in tables
        for row in table.rows[:rows_per_track]
    ]
    return Table(
        None,
        "",
        ["model", "track", MEAN, *tables[0].header[3:-1]],
        [[replace(c, notes=()) for c in row] for row in rows],
        [],
        2,
    )


def tables() -> dict[str, Table]:
    tasks = _tasks(RESULTS / "baselines")
    random = next(task for task in tasks if task.split == RANDOM)
    return {
        "baselines": baselines(random),
        "framed": framed(tasks),
        "el_seeds": el_seeds(random),
        "demo": demo(_tasks(RESULTS / "demo")[0]),
        "search": search(_tasks(RESULTS / "search" / "baselines.tar.xz")[0]),
        "leaderboard": leaderboard(),
        "leaders": leaderboard(rows_per_track=5),
    }


def demo_figure() -> Chart:
    """What `make run` draws, at each published seed."""
    (task,) = _tasks(RESULTS / "demo")
    return overview.by_mode(task, task.arms)
