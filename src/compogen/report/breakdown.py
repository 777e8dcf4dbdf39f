"""The headline scores taken apart: by factor, and by subset of the items."""

from collections.abc import Iterator, Sequence

from compogen.readouts import SCORE_LABELS
from compogen.report.labels import READOUT_LABELS
from compogen.report.rows import SPREAD, scores_note, spread_table
from compogen.report.runs import SUBSETS, Arm, Key, Task
from compogen.report.table import Table

MOST_FACTORS = 40


def factor_tables(task: Task, arms: Sequence[Arm]) -> Iterator[Table | None]:
    """One table for each readout, with a column for each factor."""
    factors, notes = list(task.varying.items())[:MOST_FACTORS], [scores_note(task)]
    if len(factors) < len(task.varying):
        notes.append(f"These are the first {len(factors)} of {len(task.varying):,} factors.")
    for readout, n_labels in task.labels.items():
        columns = {
            f"{factor} ({SCORE_LABELS[score]})": Key(score, None, readout, n_labels, task.subset, factor)
            for factor, score in factors
        }
        title = f"each factor, {task.subset} items, {READOUT_LABELS[readout]}, {n_labels:,} labels"
        yield spread_table(task, arms, f"factors-{readout}", title, columns, *notes, shade=True)


def subset_tables(task: Task, arms: Sequence[Arm]) -> Iterator[Table | None]:
    """One table for each readout, with the headline scores on every subset."""
    stored = {key._replace(mode=None) for key in frozenset().union(*(arm.score_keys for arm in arms))}
    for readout, n_labels in task.labels.items():
        keys = [Key(score, None, readout, n_labels, subset) for score in task.scores for subset in SUBSETS]
        columns = {f"{key.subset} {SCORE_LABELS[key.metric]}": key for key in keys if key in stored}
        if len(columns) > len(task.scores):
            title = f"each subset, {READOUT_LABELS[readout]}, {n_labels:,} labels"
            yield spread_table(task, arms, f"subsets-{readout}", title, columns, f"{SPREAD}, in per cent.")
