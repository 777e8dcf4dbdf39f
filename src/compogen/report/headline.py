"""The headline table, and the differences between its rows, paired by seed."""

from collections.abc import Sequence

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats, mode_notes, undefined_notes
from compogen.report.labels import listing
from compogen.report.results import ModelResults, SplitResults
from compogen.report.score_tables import (
    labels_text,
    name_cell,
    on_items,
    samples_of,
    score_columns,
    scores_note,
    spread_cells,
)
from compogen.report.split_map import split_notes
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, by_seed, flags, interval_text, number
from compogen.report.terms import score_terms

MOST_DOTTED_MODELS = 60


def how_chosen(results: SplitResults, models: Sequence[ModelResults]) -> str:
    """How `SplitResults.chosen_mode` picks these models' modes."""
    subsets = [results.choosing_subset([model]) for model in models if len(model.modes) > 1]
    ways = [f"its best mode on {subset} items" if subset else "a fixed mode" for subset in subsets]
    return f"{' or '.join(dict.fromkeys(ways)) or 'its only mode'}, never chosen on test items"


def _state_cell(model: ModelResults) -> Cell:
    state, _ = model.troubles.get(model.seeds[0], (ABSENT, ""))
    return Cell(state, style=state)


def headline_table(results: SplitResults, models: Sequence[ModelResults]) -> Table:
    name, columns = f"headline-{results.slug}", score_columns(results, results.scores)
    if not columns:
        rows = [[name_cell(model), _state_cell(model), Cell(str(len(model.seeds)))] for model in models]
        notes = [*caveats(results, results.models), *split_notes(results)]
        return Table(name, f"{results.title}: no readout scores", ["model", "state", "runs"], rows, notes, 2)

    rows, shown, elsewhere = [], list[tuple[str, Sample]](), []
    for model in models:
        if not model.modes:
            absent = [Cell(ABSENT, style="absent")] * len(columns)
            rows.append([name_cell(model), _state_cell(model), *absent, Cell("0")])
        for mode in results.headline_modes(model):
            samples = samples_of(results, model, mode, columns)
            cells = spread_cells(results, samples, dots=len(models) <= MOST_DOTTED_MODELS)
            rows.append([name_cell(model), Cell(mode), *cells])
            elsewhere += [model.label for sample in samples if not sample.evaluated]
            shown += zip(
                (SCORE_LABELS[column["metric"]] for column in columns.values()), samples, strict=True
            )
    notes = [scores_note(results), *caveats(results, results.models), *undefined_notes(shown)]
    if results.subset != "test":
        notes.insert(1, f"No test items were scored: these are the scores of {results.subset} items.")
    if controls := [model for model in models if results.headline_modes(model) != model.modes]:
        notes.append(f"A control is shown with {how_chosen(results, controls)}.")
    notes += mode_notes(results, results.without_controls or models)
    if elsewhere:
        notes.append(
            f"{ABSENT}: not scored with this readout, label count and subset ({listing(elsewhere, most=4)})."
        )
    title = f"{results.title}: {results.subset} items, {labels_text(results)}"
    header, terms = ["model", "mode", *columns, "seeds"], score_terms(results.scores)
    return Table(name, title, header, rows, notes + split_notes(results), 2, terms=terms)


def is_comparison(results: SplitResults) -> bool:
    """Whether a user's own model is shown beside another, with enough seeds for an interval."""
    repeated = [model for model in results.without_controls if len(model.seeds) > 1]
    return len(repeated) > 1 and any(model.is_users_own for model in repeated)


def difference_table(results: SplitResults, models: Sequence[ModelResults]) -> Table | None:
    """Every row of the headline less one reference model's, seed by seed."""
    columns = score_columns(results, results.scores)
    samples = {
        (model, mode): samples_of(results, model, mode, columns)
        for model in models
        for mode in results.headline_modes(model)
    }
    chosen = [(model, results.chosen_mode(model)) for model in models if model.modes and not model.is_control]
    seeds = {row: min((one.n for one in samples[row][: len(results.scores)]), default=0) for row in chosen}
    # One seed gives no interval, so a model with several is preferred.
    candidates = [row for row in chosen if seeds[row] > 1] or [row for row in chosen if seeds[row]]
    if not candidates or len(samples) < 2:
        return None
    subset = results.choosing_subset([model for model, _ in candidates])
    reference = max(
        candidates,
        key=lambda row: results.mean_score(row[0], row[1], subset) if subset else row[0].is_users_own,
    )
    subtracted, rows = samples.pop(reference), []
    for (model, mode), own in samples.items():
        differences = [sample - other for sample, other in zip(own, subtracted, strict=True)]
        paired = max(difference.n for difference in differences)
        cells = [_difference_cell(difference, paired) for difference in differences]
        rows.append([name_cell(model), Cell(mode), *cells, Cell(str(paired))])
    named = reference[0].in_mode(reference[1])
    title = on_items(results, f"{results.title}: differences from {named}")
    notes = [
        "Each row less that model, in points, within each seed that both have: the mean and, from two seeds, its "
        "95% t interval.",
        f"That model scores best on {subset} items."
        if subset
        else "That model was picked whatever its scores.",
        *["Scores on different samples of the items are not paired."] * results.mixes_samples,
    ]
    header = ["model", "mode", *columns, "paired seeds"]
    return Table(
        f"differences-{results.slug}", title, header, rows, notes, 2, caveats(results, results.models)
    )


def _difference_cell(difference: Sample, seeds: int) -> Cell:
    if not difference.n:
        return Cell("undefined" if difference.undefined else ABSENT, style="absent")
    text = number(100 * difference.mean, signed=True) + f" {interval_text(difference)}" * (difference.n > 1)
    text += f" (n={difference.n})" * (difference.n != seeds)
    return Cell(text + flags(difference), hint=by_seed(difference), notes=difference.notes)
