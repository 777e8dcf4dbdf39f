"""A table for each topic of the metrics."""

from collections import defaultdict
from collections.abc import Sequence

from compogen.metrics import METRICS
from compogen.report.caveats import undefined_notes
from compogen.report.labels import METRIC_LABELS, counted, mode_order
from compogen.report.rows import SPREAD, basis_cell, name_cell
from compogen.report.runs import SUBSETS, Arm, Key, Task
from compogen.report.table import Cell, Table, spread_cell

_DIGITS = {"distinct_messages": 0, "length": 2, "entropy": 2, "factor_rank": 1}


def metric_tables(task: Task, arms: Sequence[Arm], *, brief: bool = False) -> list[Table]:
    """`brief` keeps the most held-out subset and, in a study, leaves out the further forms of a metric of codes."""
    topics: dict[str, list[str]] = defaultdict(list)
    for name, metric in METRICS.items():
        main_only = (
            brief and name in metric.scores and metric.by_factor and any(arm.is_trained for arm in arms)
        )
        topics[metric.topic] += [name] if main_only else metric.scores
    return [table for topic, names in topics.items() if (table := _table(task, arms, topic, names, brief))]


def _table(task: Task, arms: Sequence[Arm], topic: str, names: list[str], brief: bool) -> Table | None:
    stored = {arm: keys for arm in arms if (keys := [key for key in arm.keys if key.metric in names])}
    if not stored:
        return None
    all_keys = set().union(*stored.values())
    metrics = [name for name in names if any(key.metric == name for key in all_keys)]
    subsets = [subset for subset in SUBSETS if any(key.subset == subset for key in all_keys)]

    rows, reasons, sizes = [], [], set()
    for arm, keys in stored.items():
        # A metric that applies to none of a source's arrays is stored once, with no mode and no subset.
        places: list[tuple[str | None, str | None]] = [(None, None)]
        modes = sorted({key.mode for key in keys if key.mode is not None}, key=mode_order)
        places += [(mode, subset) for mode in modes for subset in (subsets[-1:] if brief else subsets)]
        for mode, subset in places:
            wanted = [Key(metric, mode, subset=subset) for metric in metrics]
            samples = list(map(arm.sample, wanted))
            most = max(samples, key=lambda sample: len(sample.evaluated))
            if seeds := len(most.evaluated):
                cells = [
                    spread_cell(sample, seeds=seeds, scale=1, digits=_DIGITS.get(metric, 3))
                    for metric, sample in zip(metrics, samples, strict=True)
                ]
                rows.append(
                    [name_cell(arm), Cell(mode or ""), Cell(subset or ""), *cells, basis_cell(task, most)]
                )
            reasons += [(METRIC_LABELS[key.metric], note) for key in wanted for note in arm.reasons(key)]
            sizes |= {found.n_items for key in wanted for found in arm.numbers(key).values() if found.n_items}
    note = f"{SPREAD}."
    if sizes:
        fewest = "" if len(sizes) == 1 else f"{min(sizes):,} to "
        note += f" Each is computed on {fewest}{counted(max(sizes), 'item')}."
    return Table(
        f"{topic}-{task.slug}",
        f"{task.title}: metrics of {topic}",
        ["model", "mode", "items", *(METRIC_LABELS[metric] for metric in metrics), "seeds"],
        rows,
        [note, *undefined_notes(reasons)],
        3,
        task.added_caveats(list(stored)),
    )
