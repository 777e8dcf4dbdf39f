"""Tables with a row for each model and mode, which give the mean and the spread of its scores."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.results import SUBSETS, ModelResults, SplitResults
from compogen.report.stats import Sample
from compogen.report.table import Cell, Table, spread_cell
from compogen.report.terms import score_terms
from compogen.representation import IMAGE

SPREAD = "Mean ± sample SD over seeds"
_PER_CENT = f"{SPREAD}, in per cent."
MOST_FACTORS = 40
_WITHOUT_READOUT = ("group_score", "text_score", "image_score", "choice", "mapped", "fg_ari", "mbo")
"""They are stored with each readout's scores, and owe nothing to it."""

Columns = Mapping[str, Mapping[str, Any]]
"""Each column's title, and the keywords with which `SplitResults.sample` finds its numbers."""


def name_cell(model: ModelResults) -> Cell:
    return Cell(model.label, style="control" if model.is_control else "")


def spread_cells(results: SplitResults, samples: Sequence[Sample], **look: Any) -> list[Cell]:
    """A cell for each sample, and then their count of seeds."""
    seeds = max(len(sample.evaluated) for sample in samples)
    return [*(spread_cell(sample, seeds=seeds, **look) for sample in samples), seeds_cell(results, samples)]


def seeds_cell(results: SplitResults, samples: Sequence[Sample]) -> Cell:
    """It names the seeds, and any sample of the items, where other rows have different ones."""
    most, remarks = max(samples, key=lambda sample: len(sample.evaluated)), []
    if most.evaluated and most.evaluated != results.seeds:
        # Consecutive seeds lie at the same distance from their place in the list.
        spans = [
            list(span) for _, span in groupby(enumerate(sorted(most.evaluated)), lambda at: at[1] - at[0])
        ]
        named = ", ".join(f"{span[0][1]}" + f"–{span[-1][1]}" * (len(span) > 1) for span in spans)
        remarks.append(f"{'seed' if len(most.evaluated) == 1 else 'seeds'} {named}")
    if most.sampled and results.mixes_samples:
        remarks.append(f"{most.sampled:,} items")
    return Cell(str(len(most.evaluated)) + f" ({'; '.join(remarks)})" * bool(remarks))


def labels_text(results: SplitResults) -> str:
    if len(set(results.labels.values())) == 1:
        return f"{max(results.labels.values()):,} labels"
    return listing(
        f"{count:,} labels ({READOUT_LABELS[readout]})" for readout, count in results.labels.items()
    )


def on_items(results: SplitResults, subject: str) -> str:
    return f"{subject}, {results.subset} items, {labels_text(results)}"


def scores_note(results: SplitResults) -> str:
    """How to read a cell, and which factors are behind which score."""
    repeated = any(len(model.seeds) > 1 for model in results.models)
    notes = [f"{SPREAD}, in per cent." if repeated else "In per cent; one seed, so there is no spread."]
    factors = {
        "Classified (accuracy)": results.factors["accuracy"],
        "Regressed (R²)": results.factors["r2"],
        "On a circle": results.factors["angular_error"],
        "Left out, for having one value": results.constant_factors,
    }
    notes += [f"{role}: {listing(names, most=12)}." for role, names in factors.items() if names]
    return " ".join(notes)


def score_columns(results: SplitResults, scores: Sequence[str]) -> Columns:
    return {
        f"{READOUT_LABELS[readout]} " * (score not in _WITHOUT_READOUT) + SCORE_LABELS[score]: {
            "metric": score,
            "readout": readout,
        }
        for readout in results.labels
        for score in scores
    }


def samples_of(results: SplitResults, model: ModelResults, mode: str, columns: Columns) -> list[Sample]:
    return [results.sample(model, mode=mode, **column) for column in columns.values()]


def _table(
    results: SplitResults,
    models: Sequence[ModelResults],
    name: str,
    title: str,
    columns: Columns,
    *notes: str,
    **look: Any,
) -> Table | None:
    """A row for each model and mode that has any of these numbers."""
    rows = [
        [name_cell(model), Cell(mode), *spread_cells(results, samples, **look)]
        for model in models
        for mode in model.modes
        for samples in [samples_of(results, model, mode, columns)]
        if any(sample.evaluated for sample in samples)
    ]
    name, title = f"{name}-{results.slug}", f"{results.title}: {title}"
    header = ["model", "mode", *columns, "seeds"]
    terms = score_terms(column["metric"] for column in columns.values())
    return (
        Table(name, title, header, rows, list(notes or [_PER_CENT]), 2, caveats(results, models), terms)
        if rows
        else None
    )


def variant_table(
    results: SplitResults, models: Sequence[ModelResults], *, plain_r2: bool = True
) -> Table | None:
    """The scores that the headline leaves out. With one classified factor, exact match is accuracy again."""
    scores = ["exact_match"] * (len(results.factors["accuracy"]) > 1 and "score" not in results.scores)
    scores += ["r2"] * (plain_r2 and "r2_grid" in results.scores)
    title = on_items(results, listing(SCORE_LABELS[score] for score in scores))
    return _table(results, models, "variants", title, score_columns(results, scores))


def slot_table(results: SplitResults, models: Sequence[ModelResults]) -> Table | None:
    scores = [score for score in ("fg_ari", "mbo", "swapped") if any(score in one.metrics for one in models)]
    return _table(results, models, "slots", on_items(results, "slots"), score_columns(results, scores))


def matching_table(results: SplitResults, models: Sequence[ModelResults]) -> Table | None:
    if not (matched := [model for model in models if "group_score" in model.metrics]):
        return None
    scores = ["group_score", "text_score", "image_score", "choice", "mapped"]
    columns = score_columns(results, scores)
    rows = [
        [name_cell(one), *spread_cells(results, samples_of(results, one, IMAGE, columns))] for one in matched
    ]
    title = f"{results.title}: matching images with captions, {results.subset} items"
    header, notes, terms = ["model", *columns, "seeds"], caveats(results, matched), score_terms(scores)
    return Table(f"matching-{results.slug}", title, header, rows, [_PER_CENT], 1, notes, terms)


def control_table(results: SplitResults, models: Sequence[ModelResults]) -> Table | None:
    controls = [model for model in models if results.headline_modes(model) != model.modes]
    title, columns = on_items(results, "the controls' modes"), score_columns(results, results.scores)
    return _table(results, controls, "controls", title, columns, scores_note(results))


def angle_table(results: SplitResults, models: Sequence[ModelResults]) -> Table | None:
    columns = {
        f"{READOUT_LABELS[readout]}, {factor}": {
            "metric": "angular_error",
            "readout": readout,
            "factor": factor,
        }
        for readout in results.labels
        for factor in results.factors["angular_error"]
    }
    title = on_items(results, "mean angular error")
    return _table(results, models, "angles", title, columns, f"{SPREAD}, in degrees.", scale=1)


def factor_tables(results: SplitResults, models: Sequence[ModelResults]) -> Iterator[Table | None]:
    """One table for each readout, with a column for each factor."""
    factors = [(factor, score) for score in results.factor_scores for factor in results.factors[score]]
    notes = [scores_note(results)]
    if len(factors) > MOST_FACTORS:
        notes.append(f"These are the first {MOST_FACTORS} of {len(factors):,} factors.")
    for readout, n_labels in results.labels.items():
        columns = {
            f"{factor} ({SCORE_LABELS[score]})": {"metric": score, "readout": readout, "factor": factor}
            for factor, score in factors[:MOST_FACTORS]
        }
        title = f"each factor, {results.subset} items, {READOUT_LABELS[readout]}, {n_labels:,} labels"
        yield _table(results, models, f"factors-{readout}", title, columns, *notes, shade=True)


def subset_tables(results: SplitResults, models: Sequence[ModelResults]) -> Iterator[Table | None]:
    """One table for each readout, with the headline's scores on every subset."""
    for readout, n_labels in results.labels.items():
        scored = {subset for model in models for subset in model.means.subset[model.means.readout == readout]}
        columns = {
            f"{subset} {SCORE_LABELS[score]}": {"metric": score, "readout": readout, "subset": subset}
            for score in results.factor_scores
            for subset in SUBSETS
            if subset in scored
        }
        title = f"each subset, {READOUT_LABELS[readout]}, {n_labels:,} labels"
        if len(scored) > 1:
            yield _table(results, models, f"subsets-{readout}", title, columns)
