"""Where a model fails: by pairs of factors, by distance from train, by class, and item by item."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats
from compogen.report.chart import Chart, Grid, Panel, Series, in_rows, style
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.overview import SEEDS_SHOWN, score_axis, split_chart
from compogen.report.results import ModelResults, SplitResults
from compogen.report.score_tables import SPREAD, name_cell, spread_cells
from compogen.report.stats import Sample, notes_of
from compogen.report.table import Cell, Table, footnotes
from compogen.spec.evaluation import Fit
from compogen.store.diagnosis import FEWEST_ITEMS, Diagnosis

MOST_PAIRS = 6
MOST_CONFUSIONS = 4
MOST_NAMED = 3
MOST_SEEDS = 10
SCORES = ("accuracy", "r2_grid")


class Diagnosed:
    """The stored diagnoses of one mode of one model. Seeds have different splits, so pictures show the lowest."""

    def __init__(self, model: ModelResults, mode: str, diagnoses: dict[int, Diagnosis]) -> None:
        self.model, self.mode, self.name = model, mode, model.in_mode(mode)
        self.seed, self.first = next(iter(diagnoses.items()))
        self.by_seed = {seed: one.modes[mode] for seed, one in diagnoses.items() if one.fit == self.first.fit}
        self.own = self.by_seed[self.seed]
        self.basis = (
            f"Seed {self.seed}, {READOUT_LABELS[self.first.readout]} readout, {self.first.n_labels:,} labels."
        )

    def sample(self, score: str, values: dict[int, float]) -> Sample:
        """These values, with the caveats of the score that they are parts of."""
        whole = self.model.sample(score, self.mode, *self.first.fit, self.first.subset)
        return replace(
            whole, values=values, undefined=frozenset(), collapsed=whole.collapsed.intersection(values)
        )

    def seen_and_unseen(self, score: str) -> list[Sample]:
        both = {seed: pair for seed, own in self.by_seed.items() if (pair := own.seen_and_unseen(score))}
        return [self.sample(score, {seed: pair[side] for seed, pair in both.items()}) for side in (0, 1)]


def diagnosed(results: SplitResults, model: ModelResults, mode: str | None = None) -> Diagnosed | None:
    """By default, of its chosen mode. One fit of each run has a diagnosis, and the headline's are tried first."""
    if not model.modes or not model.folders:
        return None
    mode, found = mode or results.chosen_mode(model), {}
    fits = [*map(Fit._make, results.labels.items()), *model.run.evaluate.fits()]
    for seed, folders in list(model.folders.items())[:MOST_SEEDS]:
        stored = (folder.read_diagnosis(model.step, fit.name) for fit in fits for folder in folders)
        if diagnosis := next((one for one in stored if one and mode in one.modes), None):
            found[seed] = diagnosis
    return Diagnosed(model, mode, found) if found else None


def gap_table(results: SplitResults, models: Sequence[Diagnosed]) -> Table | None:
    scores, rows = [score for score in SCORES if score in results.scores], []
    for one in models:
        samples = []
        for score in scores:
            seen, unseen = one.seen_and_unseen(score)
            samples += [seen, unseen, seen - unseen]
        if any(sample.n for sample in samples):
            fit = f"{READOUT_LABELS[one.first.readout]}, {one.first.n_labels:,}"
            rows.append([name_cell(one.model), Cell(one.mode), Cell(fit), *spread_cells(results, samples)])
    columns = [f"{part} {SCORE_LABELS[score]}" for score in scores for part in ("seen", "unseen", "gap in")]
    note = (
        f"{SPREAD}, in per cent. Seen items have a combination that train has, and were not labelled. The gap is what "
        "a new combination costs, apart from what the readout gets wrong anywhere."
    )
    header = ["model", "mode", "readout, labels", *columns, "seeds"]
    title = f"{results.title}: seen and unseen combinations"
    notes = caveats(results, [one.model for one in models])
    return Table(f"gap-{results.slug}", title, header, rows, [note], 3, notes) if rows else None


def by_distance(results: SplitResults, models: Sequence[Diagnosed]) -> Chart | None:
    series: dict[str, list[Series]] = defaultdict(list)
    for index, one in enumerate(models):
        values: dict[str, dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for seed, at in ((seed, at) for seed, own in one.by_seed.items() for at in own.by_distance):
            for score, value in at.scores.items() if at.n_items >= FEWEST_ITEMS else ():
                values[score][at.distance][seed] = value
        for score, own in values.items():
            points = [(distance, one.sample(score, own[distance])) for distance in sorted(own)]
            series[score].append(Series(one.name, style(index), points))
    ticks = {at: str(at) for lines in series.values() for line in lines for at, _ in line.points}
    if len(ticks) < 2:
        return None
    x_label = "factors that differ from the nearest train item"
    panels = [[Panel(lines, score_axis(score), x_label, ticks=ticks) for score, lines in series.items()]]
    counts = listing(f"{at.n_items:,} at {at.distance}" for at in models[0].own.by_distance)
    caption = (
        f"At 0 are unlabelled items whose combination train has. {SEEDS_SHOWN} A distance with fewer than "
        f"{FEWEST_ITEMS} items is left out. Items of the first seed: {counts}."
    )
    shown = [one.model for one in models]
    return split_chart(results, shown, "distance", "scores by distance from train", caption, panels)


def error_maps(results: SplitResults, one: Diagnosed, number: int = 1) -> Chart | None:
    """The pairs of factors over which the error varies most."""
    pairs, bins = one.first.pairs, one.first.bins
    maps = [np.array(cells, float) for cells in one.own.maps]
    chosen = sorted(range(len(maps)), key=lambda k: -np.nanstd(maps[k]))[:MOST_PAIRS]
    darkest = max([0.01, *(float(np.nanmax(maps[k])) for k in chosen)])
    panels, worst = [], []
    for k in chosen:
        pair, rows, columns = pairs[k], bins[pairs[k].rows], bins[pairs[k].columns]
        grid = Grid(one.own.maps[k], rows, columns, darkest, "error", pair.held_out)
        panels.append(Panel([], x_label=pair.columns, y_label=pair.rows, grid=grid))
        # Outside a held-out region the map shows train items, which the caption is not about.
        is_held_out = np.array(pair.held_out) | ~np.any(pair.held_out)
        for row, column in np.argwhere(is_held_out & (maps[k] > max(one.own.error, 0.005))):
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
    return _chart(results, one, f"errors{number}", "error by pairs of factors", caption, in_rows(panels, 3))


def confusions(results: SplitResults, one: Diagnosed, number: int = 1) -> Chart | None:
    def wrong(counts: list[list[int]]) -> np.ndarray:
        return np.array(counts) * ~np.eye(len(counts), dtype=bool)

    panels, sentences = [], []
    for matrix in sorted(one.own.confusions, key=lambda each: -wrong(each.counts).sum())[:MOST_CONFUSIONS]:
        mistakes, classes, totals = wrong(matrix.counts), matrix.classes, matrix.totals
        shares = [
            [100 * n / (total or np.nan) for n in row]
            for row, total in zip(matrix.counts, totals, strict=True)
        ]
        grid = Grid(shares, classes, classes, 100, "share of the true class (%)", shows_values=True)
        part = f" ({len(shares)} of {matrix.n_classes:,} classes)" * (len(shares) < matrix.n_classes)
        panels.append(Panel([], matrix.factor + part, "predicted", "true", grid=grid))
        named = listing(
            f"{classes[truth]} for {classes[guess]} ({mistakes[truth, guess]:,} of {totals[truth]:,} items)"
            for truth, guess in sorted(np.argwhere(mistakes), key=lambda cell: -mistakes[*cell])[:MOST_NAMED]
        )
        sentences.append(
            f"In {matrix.factor}, it " + (f"most often takes {named}." if named else "never errs.")
        )
    caption = " ".join([*sentences, f"A row is grey if its class has no {one.first.subset} item."])
    return _chart(results, one, f"confusion{number}", "confusions", caption, in_rows(panels, 2))


def _chart(
    results: SplitResults, one: Diagnosed, name: str, title: str, caption: str, panels: list[list[Panel]]
) -> Chart | None:
    notes = footnotes((one.model.label, note) for note in notes_of(one.sample(score, {}) for score in SCORES))
    chart = split_chart(
        results, [one.model], name, f"{title}, {one.name}", f"{caption} {one.basis}", panels, *notes
    )
    return replace(chart, footer=" ".join([*notes, f"{one.name}; {results.title}"])) if panels else None
