"""Where a model fails: by pairs of factors, by distance from train, by class, and item by item."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats
from compogen.report.chart import Chart, Grid, Panel, Series, style
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.overview import SEEDS_SHOWN, score_axis, task_chart
from compogen.report.rows import SPREAD, name_cell, spread_cells
from compogen.report.runs import Arm, Key, Task
from compogen.report.stats import Sample, notes_of
from compogen.report.table import Cell, Table, footnotes
from compogen.spec.evaluation import Fit
from compogen.store.diagnosis import Diagnosis, ModeDiagnosis

MOST_PAIRS = 6
MOST_CONFUSIONS = 4
MOST_NAMED = 3
MOST_SEEDS = 10
SCORES = ("accuracy", "r2_grid")


class Diagnosed(NamedTuple):
    """One mode of one model, at the seeds that say where it fails."""

    arm: Arm
    mode: str
    by_seed: dict[int, Diagnosis]

    @property
    def first(self) -> Diagnosis:
        return next(iter(self.by_seed.values()))

    @property
    def own(self) -> ModeDiagnosis:
        return self.first.modes[self.mode]

    @property
    def name(self) -> str:
        return f"{self.arm.label} ({self.mode})"

    @property
    def basis(self) -> str:
        """Seeds have other splits, so pictures show the lowest alone."""
        readout = READOUT_LABELS[self.first.readout]
        return f"Seed {next(iter(self.by_seed))}, {readout} readout, {self.first.n_labels:,} labels."

    def sample(self, score: str, values: dict[int, float]) -> Sample:
        """These values, with the caveats of the score that they are parts of."""
        arm = replace(self.arm, trials=[trial for trial in self.arm.trials if trial.run.seed in values])
        whole = arm.sample(Key(score, self.mode, self.first.readout, self.first.n_labels, self.first.subset))
        return replace(whole, values=values, undefined=frozenset())


@lru_cache(maxsize=64)
def _diagnoses(task: Task, arm: Arm) -> dict[int, Diagnosis]:
    fits = [*map(Fit, task.labels, task.labels.values()), *arm.run.evaluate.fits()]
    found = {t.run.seed: one for t in arm.trials[:MOST_SEEDS] if (one := t.diagnosis(fits))}
    fitted = [(one.readout, one.n_labels) for one in found.values()]
    return {seed: one for seed, one in found.items() if (one.readout, one.n_labels) == fitted[0]}


def diagnosed(task: Task, arm: Arm, mode: str | None = None) -> Diagnosed | None:
    """By default, of its best mode."""
    if not arm.modes:
        return None
    mode = mode or task.best_mode(arm)
    by_seed = {seed: one for seed, one in _diagnoses(task, arm).items() if mode in one.modes}
    return Diagnosed(arm, mode, by_seed) if by_seed else None


def gap_table(task: Task, models: Sequence[Diagnosed]) -> Table | None:
    scores, rows = [score for score in SCORES if score.removesuffix("_grid") in task.scores], []
    for one in models:
        samples = []
        for score in scores:
            both = {
                s: pair for s, d in one.by_seed.items() if (pair := d.modes[one.mode].seen_and_unseen(score))
            }
            seen, unseen = (one.sample(score, {seed: pair[k] for seed, pair in both.items()}) for k in (0, 1))
            samples += [seen, unseen, seen - unseen]
        if any(sample.n for sample in samples):
            fit = f"{READOUT_LABELS[one.first.readout]}, {one.first.n_labels:,}"
            rows.append([name_cell(one.arm), Cell(one.mode), Cell(fit), *spread_cells(task, samples)])
    columns = [f"{part} {SCORE_LABELS[score]}" for score in scores for part in ("seen", "unseen", "gap in")]
    note = (
        f"{SPREAD}, in per cent. Seen items have a combination that train has, and were not labelled. The gap is what "
        "a new combination costs, apart from what the readout gets wrong anywhere."
    )
    header, title = (
        ["model", "mode", "readout, labels", *columns, "seeds"],
        f"{task.title}: seen and unseen combinations",
    )
    notes = caveats(task, [one.arm for one in models])
    return Table(f"gap-{task.slug}", title, header, rows, [note], 3, notes) if rows else None


def by_distance(task: Task, models: Sequence[Diagnosed]) -> Chart | None:
    series: dict[str, list[Series]] = defaultdict(list)
    for index, one in enumerate(models):
        values: dict[str, dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for seed, diagnosis in one.by_seed.items():
            for at in diagnosis.modes[one.mode].by_distance:
                for score, value in at.scores.items():
                    values[score][at.distance][seed] = value
        for score, own in values.items():
            points = [(distance, one.sample(score, own[distance])) for distance in sorted(own)]
            series[score].append(Series(one.name, style(index), points))
    distances = {at for lines in series.values() for line in lines for at, _ in line.points}
    if len(distances) < 2:
        return None
    ticks = {distance: str(distance) for distance in sorted(distances)}
    x_label = "factors that differ from the nearest train item"
    panels = [[Panel(lines, score_axis(score), x_label, ticks=ticks) for score, lines in series.items()]]
    counts = listing(f"{at.n_items:,} at {at.distance}" for at in models[0].own.by_distance)
    caption = f"At 0 are unlabelled items whose combination train has. {SEEDS_SHOWN} Items of the first seed: {counts}."
    arms = [one.arm for one in models]
    return task_chart(task, arms, "distance", "scores by distance from train", caption, panels)


def error_maps(task: Task, one: Diagnosed, number: int = 1) -> Chart | None:
    """The pairs over which the error varies most."""
    pairs, bins = one.first.pairs, one.first.bins
    maps = [np.array(cells, float) for cells in one.own.maps]
    if not maps:
        return None
    chosen = sorted(range(len(maps)), key=lambda k: -np.nanstd(maps[k]))[:MOST_PAIRS]
    darkest = max(*(float(np.nanmax(maps[k])) for k in chosen), 0.01)
    panels, worst = [], []
    for k in chosen:
        pair, rows, columns = pairs[k], bins[pairs[k].rows], bins[pairs[k].columns]
        grid = Grid(one.own.maps[k], rows, columns, darkest, "error", pair.held_out)
        panels.append(Panel([], x_label=pair.columns, y_label=pair.rows, grid=grid))
        for row, column in np.argwhere(maps[k] > max(one.own.error, 0.005)):
            worst.append(
                (maps[k][row, column], f"{pair.rows} {rows[row]} with {pair.columns} {columns[column]}")
            )
    named = listing(f"{cell} ({error:.2f})" for error, cell in sorted(worst, reverse=True)[:MOST_NAMED])
    caption = (
        f"The error is {one.own.error:.3f} over all {one.first.subset} items"
        + f", and largest for {named}" * bool(named)
        + ". It is the mean over the factors of 1 for a wrong class, and of a number's squared error over its "
        "variance. A cell with no held-out item shows its unlabelled train items, and one with neither is grey."
    )
    if len(chosen) < len(pairs):
        caption += f" These are the {len(chosen)} of {len(pairs)} pairs over which it varies most."
    return _chart(task, one, f"errors{number}", "error by pairs of factors", caption, panels, 3)


def confusions(task: Task, one: Diagnosed, number: int = 1) -> Chart | None:
    def wrong(counts: list[list[int]]) -> np.ndarray:
        return np.array(counts) * ~np.eye(len(counts), dtype=bool)

    panels, sentences = [], []
    for matrix in sorted(one.own.confusions, key=lambda each: -wrong(each.counts).sum())[:MOST_CONFUSIONS]:
        counts, classes, totals = np.array(matrix.counts), matrix.classes, matrix.totals
        shares = [(100 * row / (total or np.nan)).tolist() for row, total in zip(counts, totals, strict=True)]
        grid = Grid(shares, classes, classes, 100, "share of the true class (%)", spelt=True)
        part = f" ({len(shares)} of {matrix.n_classes:,} classes)" * (len(shares) < matrix.n_classes)
        panels.append(Panel([], matrix.factor + part, "predicted", "true", grid=grid))
        mistakes = wrong(matrix.counts)
        commonest = [
            divmod(int(cell), len(mistakes)) for cell in np.argsort(-mistakes, axis=None, kind="stable")
        ]
        named = listing(
            f"{classes[truth]} for {classes[guess]} ({counts[truth, guess]:,} of {totals[truth]:,} items)"
            for truth, guess in commonest[:MOST_NAMED]
            if mistakes[truth, guess]
        )
        sentences.append(
            f"In {matrix.factor}, it " + (f"most often takes {named}." if named else "never errs.")
        )
    caption = " ".join([*sentences, f"A row is grey if its class has no {one.first.subset} item."])
    return _chart(task, one, f"confusion{number}", "confusions", caption, panels, 2) if panels else None


def _chart(
    task: Task, one: Diagnosed, name: str, title: str, caption: str, panels: list[Panel], width: int
) -> Chart:
    rows = [panels[start : start + width] for start in range(0, len(panels), width)]
    shown = (one.sample(score, {min(one.by_seed): 0}) for score in SCORES)
    notes = footnotes((one.arm.label, note) for note in notes_of(shown))
    chart = task_chart(task, [one.arm], name, f"{title}, {one.name}", f"{caption} {one.basis}", rows, *notes)
    return replace(chart, footer=" ".join([*notes, f"{one.name}; {task.title}"]))


class Mistake(NamedTuple):
    item: int
    image: str
    text: str
    factors: list[tuple[str, str, str]]
    """Each one's name, its true value, and the prediction where that is far off."""


@dataclass(frozen=True)
class Mistakes:
    title: str
    note: str
    items: list[Mistake]


def worst_items(one: Diagnosed) -> Mistakes | None:
    items = []
    for worst in one.own.worst:
        preview = one.first.previews.get(worst.item)
        image = f"data:image/png;base64,{preview.image}" if preview and preview.image else ""
        factors = [(name, truth, worst.mistakes.get(name, "")) for name, truth in worst.truth.items()]
        items.append(Mistake(worst.item, image, (preview and preview.text) or "", factors))
    title = f"The worst {one.first.subset} items of {one.name}"
    return (
        Mistakes(title, f"An arrow leads from the truth to the prediction. {one.basis}", items)
        if items
        else None
    )
