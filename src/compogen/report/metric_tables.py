"""The metrics: a table for each of their topics, and the matrices of codes by factors behind them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from compogen.metrics import METRICS
from compogen.report.caveats import undefined_notes
from compogen.report.labels import METRIC_LABELS, counted, mode_order
from compogen.report.results import SUBSETS, ModelResults, SplitResults
from compogen.report.score_tables import SPREAD, name_cell, seeds_cell
from compogen.report.table import ABSENT, Cell, Table, number, spread_cell
from compogen.store.scores import Matrix

MOST_CODES = MOST_FACTORS = MOST_MATRICES = 16
_DIGITS = {"distinct_messages": 0, "length": 2, "entropy": 2, "factor_rank": 1}


def metric_tables(
    results: SplitResults, models: Sequence[ModelResults], *, brief: bool = False
) -> list[Table]:
    """`brief` keeps the most held-out subset and, in a study, only the main score of each metric of codes."""
    topics: dict[str, list[str]] = defaultdict(list)
    main_only = brief and any(model.is_trained for model in models)
    for name, metric in METRICS.items():
        topics[metric.topic] += (
            [name] if main_only and name in metric.scores and metric.by_factor else metric.scores
        )
    return [
        table for topic, names in topics.items() if (table := _table(results, models, topic, names, brief))
    ]


def _table(
    results: SplitResults, models: Sequence[ModelResults], topic: str, names: list[str], brief: bool
) -> Table | None:
    stored = {one: one.means[one.means.metric.isin(names)] for one in models if one.metrics & set(names)}
    metrics = [name for name in names if any(name in model.metrics for model in stored)]
    subsets = [subset for subset in SUBSETS if any((own.subset == subset).any() for own in stored.values())]
    # A metric that applies to none of a model's modes is stored once, with no mode and no subset.
    subsets = ["", *(subsets[-1:] if brief else subsets)]
    rows, shown, sizes = [], [], set()
    for model, own in stored.items():
        places = set(own.loc[own.subset.isin(subsets), ["mode", "subset"]].itertuples(index=False))
        for mode, subset in sorted(
            places, key=lambda at: (bool(at[0]), mode_order(at[0]), subsets.index(at[1]))
        ):
            samples = {metric: model.sample(metric, mode, subset=subset) for metric in metrics}
            seeds = max(len(sample.evaluated) for sample in samples.values())
            cells = [
                spread_cell(one, seeds=seeds, scale=1, digits=_DIGITS.get(name, 3))
                for name, one in samples.items()
            ]
            rows.append(
                [name_cell(model), Cell(mode), Cell(subset), *cells, seeds_cell(results, [*samples.values()])]
            )
            shown += [(METRIC_LABELS[metric], sample) for metric, sample in samples.items()]
        sizes |= set(own.n_items[own.subset.isin(subsets)]) - {0}
    note = f"{SPREAD}."
    if sizes:
        note += (
            f" Each is computed on {f'{min(sizes):,} to ' * (len(sizes) > 1)}{counted(max(sizes), 'item')}."
        )
    name, title = f"{topic}-{results.slug}", f"{results.title}: metrics of {topic}"
    header = ["model", "mode", "items", *(METRIC_LABELS[metric] for metric in metrics), "seeds"]
    notes = [note, *undefined_notes(shown)]
    return Table(name, title, header, rows, notes, 3, results.added_caveats(list(stored))) if rows else None


class Heatmaps(NamedTuple):
    title: str
    maps: list[Table]


def heatmaps(model: ModelResults) -> Heatmaps | None:
    """Those of the lowest seed that has any. Codes come in no fixed order, so a mean over seeds would mean nothing."""
    for seed, folders in model.folders.items():
        stored = [
            matrix for one in folders for file in one.score_files(model.step) for matrix in file.matrices
        ]
        distinct = {(m.metric, m.mode, m.subset, m.name): m for m in stored if m.metric in METRICS}.values()
        if distinct:
            subset = max({matrix.subset for matrix in distinct}, key=SUBSETS.index)
            several_modes = len({matrix.mode for matrix in distinct}) > 1
            maps = [_heatmap(matrix, several_modes) for matrix in distinct if matrix.subset == subset]
            part = f" (the first {MOST_MATRICES} of {len(maps)} matrices)" * (len(maps) > MOST_MATRICES)
            return Heatmaps(f"{model.label}, seed {seed}, {subset} items{part}", maps[:MOST_MATRICES])
    return None


def _heatmap(matrix: Matrix, name_mode: bool) -> Table:
    noun = METRICS[matrix.metric].row_noun
    peaks = [max((value for value in row if value is not None), default=0.0) for row in matrix.values]
    strongest = sorted(sorted(range(len(peaks)), key=lambda index: -peaks[index])[:MOST_CODES])
    darkest = max(peaks, default=0.0)

    def cell(value: float | None) -> Cell:
        if value is None:
            return Cell(ABSENT, hint="undefined", style="absent")
        return Cell(number(value, digits=2), hint=f"{value:.4g}", shade=value / darkest if value > 0 else 0.0)

    notes = ["Rows are the tokens that occur, in the order of their ids."] if noun == "token" else []
    if len(strongest) < len(peaks):
        notes.append(f"The {MOST_CODES} of {len(peaks):,} {noun}s with the largest values.")
    if len(matrix.factors) > MOST_FACTORS:
        notes.append(f"The first {MOST_FACTORS} of {len(matrix.factors):,} factors.")
    title = f"{METRICS[matrix.metric].label}: {matrix.name.replace('_', ' ')}"
    title += ", nats" * (matrix.name == "mutual_information") + f" ({matrix.mode})" * name_mode
    rows = [[Cell(str(index)), *map(cell, matrix.values[index][:MOST_FACTORS])] for index in strongest]
    return Table(
        None, title, ["row" if noun == "token" else noun, *matrix.factors[:MOST_FACTORS]], rows, notes
    )
