"""Tables whose rows name a model and a mode, and give the mean and spread of some of its numbers."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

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


def spread_cells(
    task: Task, samples: Sequence[Sample], *, dots: bool = False, shade: bool = False, scale: float = 100
) -> list[Cell]:
    """A cell for each sample, and then what they rest on."""
    most = max(samples, key=lambda sample: len(sample.evaluated))
    seeds = len(most.evaluated)
    cells = [spread_cell(sample, seeds=seeds, dots=dots, shade=shade, scale=scale) for sample in samples]
    return [*cells, basis_cell(task, most)]


def basis_cell(task: Task, sample: Sample) -> Cell:
    """The count of seeds. It names them, and any sample of items, where other rows rest on others."""
    remarks = []
    if sample.evaluated and sample.evaluated != task.seeds:
        remarks.append(f"{'seed' if len(sample.evaluated) == 1 else 'seeds'} {_spans(sample.evaluated)}")
    if sample.sampled and task.mixes_samples:
        remarks.append(f"{sample.sampled:,} items")
    return Cell(str(len(sample.evaluated)) + f" ({'; '.join(remarks)})" * bool(remarks))


def _spans(numbers: Iterable[int]) -> str:
    """
    >>> _spans([7, 0, 1, 2])
    '0–2, 7'
    """
    runs = [
        [n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def spread_table(
    task: Task,
    arms: Sequence[Arm],
    name: str,
    title: str,
    columns: Columns,
    *notes: str,
    shade: bool = False,
    scale: float = 100,
) -> Table | None:
    """A row for each arm and mode that has any of these numbers."""
    rows = []
    for arm, mode in [(one, mode) for one in arms for mode in one.modes]:
        samples = samples_of(arm, mode, columns)
        if any(sample.evaluated for sample in samples):
            rows.append([name_cell(arm), Cell(mode), *spread_cells(task, samples, shade=shade, scale=scale)])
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
    if circular := dict(task.arms[0].run.data.circular or ()):
        notes.append(f"On a circle: {listing(circular)}.")
    if constant := [name for name in task.factors if name not in task.varying]:
        notes.append(f"Left out, for having one value: {listing(constant)}.")
    return " ".join(notes)
