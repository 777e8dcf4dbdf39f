"""The figures that any study has: scores by mode, by label count and by step, and learning curves."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import caveats
from compogen.report.chart import (
    GREY,
    Chart,
    Curve,
    Panel,
    Panels,
    Series,
    Style,
    in_rows,
    mode_styles,
    style,
)
from compogen.report.labels import READOUT_LABELS, mode_order
from compogen.report.results import ModelResults, SplitResults
from compogen.report.score_tables import labels_text

MOST_MODES = 8
MOST_CURVE_SEEDS = 5
MOST_LOGGED = 12
CURVE_POINTS = 120
SEEDS_SHOWN = "Large markers are means, and small dots are seeds."
_CONTROL_STYLES = {
    "pixels": Style(GREY, "o", "--", hollow=True),
    "chance": Style(GREY, "s", ":", hollow=True),
}
_BOOKKEEPING = {"step", "seconds", "threads"}

Models = Sequence[ModelResults]


def score_axis(score: str) -> str:
    return f"{SCORE_LABELS[score]} (%)"


def label_ticks(counts: Sequence[int]) -> dict[float, str]:
    """Label counts lie on a logarithmic axis. Where they crowd, some ticks get no text."""
    ticks: dict[float, str] = {}
    named = -math.inf
    for position, count in ((math.log(count), count) for count in counts):
        has_room = position - named >= 0.22 * math.log(counts[-1] / counts[0])
        ticks[position] = f"{count:,}" if has_room else ""
        named = position if has_room else named
    return ticks


def split_chart(
    results: SplitResults,
    models: Models,
    name: str,
    title: str,
    caption: str,
    panels: Panels,
    *notes: str,
    **look: Any,
) -> Chart:
    name, title = f"{name}-{results.slug}", f"{results.title}: {title}"
    return Chart(name, title, caption, panels, results.title, notes, caveats(results, models), **look)


def _modes(results: SplitResults, models: Models) -> tuple[dict[str, Style], list[str]]:
    """The modes to draw as lines, and a note if there are more. Each model's chosen mode is among them."""
    modes = list(dict.fromkeys(mode for model in models for mode in model.modes))
    chosen = [results.chosen_mode(model) for model in models if model.modes]
    drawn = sorted(sorted(modes, key=lambda mode: mode not in chosen)[:MOST_MODES], key=mode_order)
    styles, note = (
        mode_styles(drawn),
        f"{MOST_MODES} of {len(modes)} modes are drawn, each model's best among them.",
    )
    return {mode: styles[mode] for mode in drawn}, [note] * (len(modes) > MOST_MODES)


def by_mode(results: SplitResults, models: Models) -> Chart | None:
    """A row for each model with a marker for each mode or, with too many modes to tell apart, a row for each."""
    models = [model for model in models if model.modes]
    if not models or not results.labels or not results.scores:
        return None
    lines: dict[str, list[tuple[int, ModelResults, str]]]
    looks, too_many = _modes(results, models)
    if too_many:
        rows = [(model, mode) for model in models for mode in results.headline_modes(model)]
        names = [model.in_mode(mode) for model, mode in rows]
        looks, lines = {"mean": style(0)}, {"mean": [(at, *row) for at, row in enumerate(rows)]}
    else:
        names = [model.label for model in models]
        lines = {mode: [(at, model, mode) for at, model in enumerate(models)] for mode in looks}

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                name,
                looks[name],
                [(at, results.sample(model, score, mode, readout)) for at, model, mode in line],
                joined=False,
            )
            for name, line in lines.items()
        ]
        return Panel(
            marks, f"{READOUT_LABELS[readout]} readout", score_axis(score), ticks=dict(enumerate(names))
        )

    caption = f"Scores of {results.subset} items, with {labels_text(results)}. {SEEDS_SHOWN}"
    panels = [[panel(readout, score) for readout in results.labels for score in results.scores]]
    return split_chart(results, models, "modes", "scores by mode", caption, panels, sideways=True)


def by_depth(results: SplitResults, model: ModelResults, number: int = 1) -> Chart | None:
    """A line through all the layers of one model. They run down the side, where any number of names fit."""
    if not results.labels:
        return None
    readout, n_labels = next(iter(results.labels.items()))
    marks = [
        Series(
            SCORE_LABELS[score],
            style(index),
            [(depth, results.sample(model, score, mode, readout)) for depth, mode in enumerate(model.modes)],
        )
        for index, score in enumerate(results.scores)
        if score != "gap"
    ]
    panels = [[Panel(marks, x_label="per cent", y_label="layer", ticks=dict(enumerate(model.modes)))]]
    caption = (
        f"Scores of {results.subset} items at each layer, from the input downwards, with the {READOUT_LABELS[readout]} "
        f"readout and {n_labels:,} labels. {SEEDS_SHOWN}"
    )
    name, title = "depth" + str(number) * (number > 1), f"scores by depth, {model.label}"
    return split_chart(results, [model], name, title, caption, panels, sideways=True)


def _by_model(
    results: SplitResults, models: Models, lines: Callable[..., list[Series]], **axis: Any
) -> Panels:
    """A column for each model, and a row for each score."""
    return [
        [Panel(lines(model, score), model.label, y_label=score_axis(score), **axis) for model in models]
        for score in results.scores
    ]


def by_labels(results: SplitResults, models: Models) -> Chart | None:
    readout = next((readout for readout in results.labels if len(results.label_counts(readout)) > 1), None)
    models = [model for model in models if model.modes]
    if readout is None or not models or not results.scores:
        return None
    counts, (modes, notes) = results.label_counts(readout), _modes(results, models)
    beside = {
        model.name: model for model in reversed(results.models) if model.is_control and model not in models
    }

    def line(label: str, look: Style, model: ModelResults, score: str, mode: str) -> Series:
        samples = {n: results.sample(model, score, mode, readout, n_labels=n) for n in counts}
        return Series(
            label, look, [(math.log(n), sample) for n, sample in samples.items() if sample.evaluated]
        )

    def lines(model: ModelResults, score: str) -> list[Series]:
        controls = [(beside[name], look) for name, look in _CONTROL_STYLES.items() if name in beside]
        own = [line(mode, look, model, score, mode) for mode, look in modes.items()]
        return own + [line(control.label, look, control, score, "latent") for control, look in controls]

    caption = (
        f"Scores of {results.subset} items, with the {READOUT_LABELS[readout]} readout. A representation "
        f"that lays the factors out plainly needs few labels. {SEEDS_SHOWN}"
    )
    panels = _by_model(results, models, lines, x_label="labels", ticks=label_ticks(counts))
    return split_chart(results, models, "labels", "scores by label count", caption, panels, *notes)


def by_step(results: SplitResults, models: Models) -> Chart | None:
    if not models or not results.labels or not results.scores:
        return None
    (readout, n_labels), (modes, notes) = next(iter(results.labels.items())), _modes(results, models)

    def lines(model: ModelResults, score: str) -> list[Series]:
        return [
            Series(
                mode,
                look,
                [(step, results.sample(model, score, mode, readout, step=step)) for step in model.steps],
            )
            for mode, look in modes.items()
        ]

    caption = (
        f"Scores of {results.subset} items, with the {READOUT_LABELS[readout]} readout and {n_labels:,} "
        f"labels. Where lines still rise, longer training may change the ranking. {SEEDS_SHOWN}"
    )
    panels = _by_model(results, models, lines, x_label="step")
    return split_chart(results, models, "steps", "scores by training step", caption, panels, *notes)


def learning_curves(results: SplitResults, models: Models) -> Chart | None:
    curves: dict[str, list[Curve]] = defaultdict(list)
    for index, model in enumerate(models):
        look = style(index, dash="-" if index < 3 else "--")
        for folders in list(model.folders.values())[:MOST_CURVE_SEEDS]:
            rows = max((folder.log.rows() for folder in folders), key=len)
            for name in dict.fromkeys(name for row in rows for name in row if name not in _BOOKKEEPING):
                if curve := Curve(model.label, look, *_thinned(rows, name)):
                    curves[name].append(curve)
    if not curves:
        return None
    names = sorted(curves, key=lambda name: (name != "loss", name != "reconstruction"))
    notes = [f"The first {MOST_LOGGED} of {len(names)} logged quantities are drawn."] * (
        len(names) > MOST_LOGGED
    )
    if "total_correlation" in names:
        notes.append(
            "The estimator of the β-TCVAE's three terms adds constants, so a negative term is no fault."
        )
    panels = [Panel(curves[name], name, "step") for name in names[:MOST_LOGGED]]
    caption = (
        f"The loss on training batches, and whatever else each model logs. One line is one seed "
        f"(at most {MOST_CURVE_SEEDS}), averaged into at most {CURVE_POINTS} points. Losses hold different terms, "
        "so compare models by reconstruction: the cross-entropy summed over an image's pixels."
    )
    grid = in_rows(panels, 3 if len(panels) in (5, 6, 9) else 4)
    return split_chart(results, models, "curves", "learning curves", caption, grid, *notes, values="free")


def _thinned(rows: Sequence[dict[str, Any]], name: str) -> tuple[list[float], list[float]]:
    points = [(row["step"], row[name]) for row in rows if isinstance(row.get(name), int | float)]
    finite = np.array([point for point in points if math.isfinite(point[1])]).reshape(-1, 2)
    bins = [members for members in np.array_split(finite, CURVE_POINTS) if len(members)]
    return [members[:, 0].mean() for members in bins], [members[:, 1].mean() for members in bins]
