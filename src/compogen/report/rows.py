"""Tables whose rows name a model and a mode, and give the mean and spread of some of its numbers."""

from collections.abc import Mapping, Sequence

from compogen.report.caveats import caveats
from compogen.report.labels import listing
from compogen.report.runs import Arm, Key, Task
from compogen.report.stats import Sample
from compogen.report.table import Cell, Table, spread_cell

SPREAD = "Mean ± sample SD over seeds"


def name_cell(arm: Arm) -> Cell:
    return Cell(arm.label, style="control" if arm.is_control else "")


Columns = Mapping[str, Key]
"""What each column holds, by its title. The row supplies the mode."""


def samples_of(arm: Arm, mode: str, columns: Columns) -> list[Sample]:
    return [arm.sample(key._replace(mode=mode)) for key in columns.values()]


def spread_cells(samples: Sequence[Sample], *, dots: bool = False, shade: bool = False) -> list[Cell]:
    """A cell for each sample, and then the count of seeds."""
    seeds = max(len(sample.evaluated) for sample in samples)
    return [
        *(spread_cell(sample, seeds=seeds, dots=dots, shade=shade) for sample in samples),
        Cell(str(seeds)),
    ]


def spread_table(
    task: Task, arms: Sequence[Arm], name: str, title: str, columns: Columns, *notes: str, shade: bool = False
) -> Table | None:
    """A row for each arm and mode that has any of these numbers."""
    rows = []
    for arm, mode in [(one, mode) for one in arms for mode in one.modes]:
        samples = samples_of(arm, mode, columns)
        if any(sample.evaluated for sample in samples):
            rows.append([name_cell(arm), Cell(mode), *spread_cells(samples, shade=shade)])
    name, title, header = (
        f"{name}-{task.slug}",
        f"{task.title}: {title}",
        ["model", "mode", *columns, "seeds"],
    )
    return Table(name, title, header, rows, list(notes), 2, caveats(task, arms)) if rows else None


def scores_note(task: Task) -> str:
    """How to read a cell, and which factors are behind which score."""
    repeated = any(len(arm.trials) > 1 for arm in task.arms)
    notes = [f"{SPREAD}, in per cent." if repeated else "In per cent; one seed, so there is no spread."]
    for score, verb in (("accuracy", "Classified (accuracy)"), ("r2", "Regressed (R²)")):
        if names := [name for name, kind in task.varying.items() if kind == score]:
            notes.append(f"{verb}: {listing(names, most=12)}.")
    if constant := [name for name in task.factors if name not in task.varying]:
        notes.append(f"Left out, for having one value: {listing(constant)}.")
    return " ".join(notes)
