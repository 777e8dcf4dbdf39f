"""The tables that say what was run, and how it went."""

from collections.abc import Sequence

from compogen.report.caveats import trouble, trouble_detail
from compogen.report.labels import listing, setting_text
from compogen.report.rows import name_cell
from compogen.report.runs import Task, Trial
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, spread_cell


def reconstruction_table(task: Task) -> Table | None:
    rows, subsets = [], set()
    for arm in task.models:
        for key in sorted(key for key in arm.keys if key.metric == "reconstruction"):
            loss, baseline = arm.sample(key), arm.sample(key._replace(metric="reconstruction_mean_image"))
            ratios = {
                seed: value / base
                for seed, value in loss.values.items()
                if (base := baseline.values.get(seed))
            }
            seeds = len(loss.evaluated)
            samples = [(loss, 1), (Sample(baseline.values), 1), (Sample(ratios, collapsed=loss.collapsed), 2)]
            cells = [spread_cell(sample, seeds=seeds, scale=1, digits=digits) for sample, digits in samples]
            rows.append([Cell(arm.label), Cell(f"{arm.step:,}"), *cells, Cell(str(seeds))])
            subsets.add(key.subset)
    if not rows:
        return None
    note = (
        "The cross-entropy summed over an image's pixels: lower is better. A model that has learned nothing can do "
        "no better than the mean of the train images, a ratio of 1. Mean ± sample SD over seeds."
    )
    return Table(
        f"reconstruction-{task.slug}",
        f"{task.title}: reconstruction of {' or '.join(sorted(map(str, subsets)))} images",
        ["model", "steps", "loss", "mean image's loss", "ratio", "seeds"],
        rows,
        [note],
        caveats=task.added_caveats(task.models),
    )


def settings_table(task: Task) -> Table:
    def described(settings: dict[str, object]) -> str:
        return ", ".join(setting_text(key, value) for key, value in settings.items() if value is not None)

    rows = [
        [
            name_cell(arm),
            Cell(", ".join(str(trial.run.seed) for trial in arm.trials)),
            Cell(described(arm.settings), style="prose"),
        ]
        for arm in task.arms
    ]
    return Table(None, f"{task.title}: settings", ["model", "seeds", "settings"], rows, text_columns=3)


def trouble_table(tasks: Sequence[Task], kinds: Sequence[str]) -> Table | None:
    rows = [
        [
            Cell(arm.label),
            Cell(str(trial.run.seed)),
            Cell(kind, style=kind),
            Cell(trouble_detail(trial), style="narrow"),
            Cell(task.title, style="narrow"),
            Cell(trial.run.id, style="code"),
        ]
        for task in tasks
        for arm in task.arms
        for trial in arm.trials
        if (kind := trouble(trial)) and kind in kinds
    ]
    note = (
        "No run is dropped or given another seed. A collapsed run's scores stay in the means, marked †. A failed or "
        "unfinished run adds the numbers that it has; each table says how many seeds it rests on."
    )
    header = ["model", "seed", "state", "cause", "data", "run"]
    title = f"{listing(kinds).capitalize()} runs"
    return Table(None, title, header, rows, [note], 6) if rows else None


def run_table(task: Task) -> Table:
    def started(trial: Trial, fact: str) -> Cell:
        return Cell(str(trial.folders[0].started.get(fact, ABSENT)))

    rows = [
        [
            name_cell(arm),
            Cell(trial.run.id, style="code"),
            Cell(state := trouble(trial) or "done", style=state),
            Cell(", ".join(dict.fromkeys(trial.folders[0].devices)) or ABSENT),
            started(trial, "precision"),
            started(trial, "threads"),
            Cell(str(trial.run.seed)),
        ]
        for arm in task.arms
        for trial in arm.trials
    ]
    header = ["model", "run", "state", "device", "precision", "threads", "seed"]
    return Table(None, f"{task.title}: every run", header, rows, text_columns=5)
