"""The headline table, the scores that suit the harder splits, and differences paired by seed."""

import statistics
from collections.abc import Sequence

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats, trouble, undefined_notes
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.rows import (
    SPREAD,
    Columns,
    name_cell,
    samples_of,
    scores_note,
    spread_cells,
    spread_table,
)
from compogen.report.runs import Arm, Task
from compogen.report.split_map import split_notes
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, by_seed, flags, interval_text, number

MOST_DOTTED_ARMS = 60


def labels_text(task: Task) -> str:
    if len(set(task.labels.values())) == 1:
        return f"{max(task.labels.values()):,} labels"
    return listing(f"{count:,} labels ({READOUT_LABELS[readout]})" for readout, count in task.labels.items())


def _columns(task: Task, scores: Sequence[str]) -> Columns:
    return {
        f"{READOUT_LABELS[readout]} {SCORE_LABELS[score]}": task.key(score, None, readout)
        for readout in task.labels
        for score in scores
    }


def _unscored_cell(arm: Arm) -> Cell:
    state = trouble(arm.trials[0]) or ABSENT
    return Cell(state, style=state)


def headline_table(task: Task, arms: Sequence[Arm]) -> Table:
    name, columns = f"headline-{task.slug}", _columns(task, task.scores)
    if not columns:
        rows = [[name_cell(arm), _unscored_cell(arm), Cell(str(len(arm.trials)))] for arm in arms]
        notes = [*caveats(task, task.arms), *split_notes(task)]
        return Table(name, f"{task.title}: no readout scores", ["model", "state", "runs"], rows, notes, 2)

    rows, reasons, elsewhere = [], [], []
    for arm in arms:
        if not arm.modes:
            absent = [Cell(ABSENT, style="absent")] * len(columns)
            rows.append([name_cell(arm), _unscored_cell(arm), *absent, Cell("0")])
        for mode in task.leading_modes(arm):
            samples = samples_of(arm, mode, columns)
            cells = spread_cells(task, samples, dots=len(arms) <= MOST_DOTTED_ARMS)
            rows.append([name_cell(arm), Cell(mode), *cells])
            if not all(sample.evaluated for sample in samples):
                elsewhere.append(arm.label)
            keys = [key._replace(mode=mode) for key in columns.values()]
            reasons += [(SCORE_LABELS[key.metric], note) for key in keys for note in arm.reasons(key)]
    notes = [scores_note(task), *caveats(task, task.arms), *undefined_notes(reasons)]
    if task.subset != "test":
        notes.insert(1, f"No test items were scored: these are the scores of {task.subset} items.")
    if any(task.leading_modes(arm) != arm.modes for arm in arms):
        notes.append("A control stands with its best mode.")
    if elsewhere:
        notes.append(
            f"{ABSENT}: not scored with this readout, label count and subset ({listing(elsewhere, most=4)})."
        )
    title = f"{task.title}: {task.subset} items, {labels_text(task)}"
    return Table(name, title, ["model", "mode", *columns, "seeds"], rows, notes + split_notes(task), 2)


def variant_table(task: Task, arms: Sequence[Arm]) -> Table | None:
    """The scores that later work uses on harder splits. With one classified factor, the first is accuracy again."""
    classified = list(task.varying.values()).count("accuracy")
    scores = [*["exact_match"] * (classified > 1), *["r2_grid"] * ("r2" in task.scores)]
    meanings = {
        "exact_match": "Exact match: the share of items with every classified factor right.",
        "r2_grid": "Grid R²: the error against each factor's variance over all the data, not over these items.",
    }
    title = f"{listing(SCORE_LABELS[score] for score in scores)}, {task.subset} items, {labels_text(task)}"
    notes = f"{SPREAD}, in per cent.", *map(meanings.__getitem__, scores)
    return spread_table(task, arms, "variants", title, _columns(task, scores), *notes)


def control_table(task: Task, arms: Sequence[Arm]) -> Table | None:
    controls = [arm for arm in arms if task.leading_modes(arm) != arm.modes]
    title = f"the controls' modes, {task.subset} items, {labels_text(task)}"
    return spread_table(task, controls, "controls", title, _columns(task, task.scores), scores_note(task))


def angle_table(task: Task, arms: Sequence[Arm]) -> Table | None:
    columns = {
        f"{READOUT_LABELS[readout]}, {factor}": task.key("angular_error", None, readout)._replace(
            factor=factor
        )
        for readout in task.labels
        for factor, _ in task.arms[0].run.data.circular or ()
        if task.varying.get(factor) == "r2"
    }
    title = f"mean angular error, {task.subset} items, {labels_text(task)}"
    note = f"{SPREAD}, in degrees. Lower is better, and a random guess gives 90."
    return spread_table(task, arms, "angles", title, columns, note, scale=1)


def is_comparison(task: Task) -> bool:
    """Whether a user's own model stands beside another, with seeds enough for an interval."""
    repeated = [arm for arm in task.models if len(arm.trials) > 1]
    return len(repeated) > 1 and any(arm.run.model.digest for arm in repeated)


def difference_table(task: Task, arms: Sequence[Arm]) -> Table | None:
    """Every row of the headline less the leading model's, seed by seed."""
    columns = _columns(task, task.scores)
    samples = {
        (arm, mode): samples_of(arm, mode, columns) for arm in arms for mode in task.leading_modes(arm)
    }
    first_readout = {
        entry: own[: len(task.scores)]
        for entry, own in samples.items()
        if own and not entry[0].is_control and all(sample.n for sample in own[: len(task.scores)])
    }
    if not first_readout or len(samples) < 2:
        return None

    def standing(entry: tuple[Arm, str]) -> tuple[bool, float]:
        own = first_readout[entry]
        return all(sample.n > 1 for sample in own), statistics.fmean(sample.mean for sample in own)

    leader = max(first_readout, key=standing)
    subtracted = samples.pop(leader)
    rows = []
    for (arm, mode), own in samples.items():
        differences = [sample - other for sample, other in zip(own, subtracted, strict=True)]
        seeds = max(difference.n for difference in differences)
        cells = [_difference_cell(difference, seeds) for difference in differences]
        rows.append([name_cell(arm), Cell(mode), *cells, Cell(str(seeds))])
    title = f"{task.title}: differences from {leader[0].label} ({leader[1]}), {task.subset} items, {labels_text(task)}"
    note = (
        "Each row less that model, in points, within each seed that both have: the mean and, from two seeds, its "
        "95% t interval. That model was picked for having the highest scores, which flatters its lead a little."
    )
    notes = [note, *["Scores on different samples of the items are not paired."] * task.mixes_samples]
    header = ["model", "mode", *columns, "paired seeds"]
    return Table(f"differences-{task.slug}", title, header, rows, notes, 2, caveats(task, task.arms))


def _difference_cell(difference: Sample, seeds: int) -> Cell:
    if not difference.n:
        return Cell("undefined" if difference.undefined else ABSENT, style="absent")
    words = [number(100 * difference.mean, signed=True)]
    if difference.n > 1:
        words.append(interval_text(difference))
    if difference.n != seeds:
        words.append(f"(n={difference.n})")
    return Cell(" ".join(words) + flags(difference), hint=by_seed(difference), notes=difference.notes)
