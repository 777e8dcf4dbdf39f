"""The tables that a command prints when it ends."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compogen.report.caveats import trouble
from compogen.report.headline import (
    angle_table,
    difference_table,
    headline_table,
    is_comparison,
    variant_table,
)
from compogen.report.labels import counted, one_line
from compogen.report.metric_tables import metric_tables
from compogen.report.runs import Task, some_of_each_model
from compogen.report.table import Table

MOST_ARMS = 40
MOST_WAITING = 6
MOST_TASKS = 8


class TextTable(NamedTuple):
    """Its strings hold users' names, so they are text and never markup."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def printed_tables(tasks: Sequence[Task]) -> list[TextTable]:
    tables = [table for task in tasks[:MOST_TASKS] for table in _of_task(task)]
    if len(tasks) > MOST_TASKS:
        tables[-1].notes.append(f"Left for report.html: {counted(len(tasks) - MOST_TASKS, 'more split')}.")
    return tables


def _of_task(task: Task) -> Iterator[TextTable]:
    # Early in a large study, the models that are still to come would bury the few with results.
    begun = [arm for arm in task.arms if arm.keys or any(trouble(trial) == "failed" for trial in arm.trials)]
    arms = some_of_each_model(
        begun if len(task.arms) - len(begun) > MOST_WAITING and begun else task.arms, MOST_ARMS
    )
    headline = _as_text(headline_table(task, arms))
    if len(arms) < len(task.arms):
        headline.notes.append(
            f"These are {len(arms)} of {len(task.arms):,} models and controls; report.html has all."
        )
    yield headline
    further = [
        angle_table(task, arms),
        None if task.has_random_split else variant_table(task, arms),
        difference_table(task, arms) if is_comparison(task) else None,
        *metric_tables(task, arms, brief=True),
    ]
    yield from map(_as_text, filter(None, further))


def _as_text(table: Table) -> TextTable:
    return TextTable(
        one_line(table.title),
        [one_line(title) for title in table.header],
        [[one_line(cell.text) for cell in row] for row in table.rows],
        [one_line(note) for note in table.own_notes()],
    )
