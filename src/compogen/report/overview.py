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
    mode_styles,
    named_at_the_edges,
    style,
)
from compogen.report.headline import labels_text
from compogen.report.labels import READOUT_LABELS, mode_order
from compogen.report.runs import Arm, Task
from compogen.report.stats import Sample

MOST_MODES = 8
MOST_CURVE_SEEDS = 5
MOST_DIAGNOSTICS = 12
CURVE_POINTS = 120
SEEDS_SHOWN = "Large markers are means, and small dots are seeds."
_CONTROL_STYLES = {
    "pixels": Style(GREY, "o", "--", hollow=True),
    "chance": Style(GREY, "s", ":", hollow=True),
}
_BOOKKEEPING = {"step", "seconds", "threads"}


def score_axis(score: str) -> str:
    return f"{SCORE_LABELS[score]} (%)"


def label_ticks(counts: Sequence[int]) -> dict[float, str]:
    """Label counts stand on a logarithmic axis. Where they crowd, some go unnamed."""
    ticks: dict[float, str] = {}
    named = -math.inf
    for position, count in ((math.log(count), count) for count in counts):
        has_room = position - named >= 0.22 * math.log(counts[-1] / counts[0])
        ticks[position] = f"{count:,}" if has_room else ""
        named = position if has_room else named
    return ticks


def task_chart(
    task: Task,
    arms: Sequence[Arm],
    name: str,
    title: str,
    caption: str,
    panels: Panels,
    *notes: str,
    **look: Any,
) -> Chart:
    name, title = f"{name}-{task.slug}", f"{task.title}: {title}"
    return Chart(name, title, caption, panels, task.title, notes, caveats(task, arms), **look)


def _modes(arms: Sequence[Arm]) -> tuple[dict[str, Style], list[str]]:
    """The modes to draw, and a note if there are more."""
    modes = sorted({mode for arm in arms for mode in arm.modes}, key=mode_order)
    styles = mode_styles(modes[:MOST_MODES])
    notes = [f"The first {MOST_MODES} of {len(modes)} modes are drawn."] if len(modes) > MOST_MODES else []
    return {mode: styles[mode] for mode in modes[:MOST_MODES]}, notes


def by_mode(task: Task, arms: Sequence[Arm]) -> Chart | None:
    arms = [arm for arm in arms if arm.modes]
    if not arms or not task.labels:
        return None
    modes, notes = _modes(arms)
    ticks = {float(index): arm.label for index, arm in enumerate(arms)}

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                mode, look, list(enumerate(arm.sample(task.key(score, mode, readout)) for arm in arms)), False
            )
            for mode, look in modes.items()
        ]
        return Panel(marks, f"{READOUT_LABELS[readout]} readout", score_axis(score), ticks=ticks)

    caption = f"Scores of {task.subset} items, with {labels_text(task)}. {SEEDS_SHOWN}"
    panels = [[panel(readout, score) for readout in task.labels for score in task.scores]]
    return task_chart(task, arms, "modes", "scores by mode", caption, panels, *notes, sideways=True)


def _small_multiples(
    task: Task,
    arms: Sequence[Arm],
    lines: Callable[[Arm, str], list[Series]],
    x_label: str,
    ticks: dict[float, str],
) -> Panels:
    """A column for each model, and a row for each score."""
    return named_at_the_edges(
        [
            [Panel(lines(arm, score), arm.label, x_label, score_axis(score), ticks) for arm in arms]
            for score in task.scores
        ]
    )


def by_labels(task: Task, arms: Sequence[Arm]) -> Chart | None:
    readout = next((readout for readout in task.labels if len(task.label_counts(readout)) > 1), None)
    arms = [arm for arm in arms if arm.modes]
    if readout is None or not arms:
        return None
    counts = task.label_counts(readout)
    modes, notes = _modes(arms)
    beside = {arm.run.model.name: arm for arm in reversed(task.arms) if arm.is_control and arm not in arms}
    controls = [(beside[name], look) for name, look in _CONTROL_STYLES.items() if name in beside]

    def points(arm: Arm, score: str, mode: str) -> list[tuple[float, Sample]]:
        samples = {n: arm.sample(task.key(score, mode, readout)._replace(n_labels=n)) for n in counts}
        return [(math.log(n), sample) for n, sample in samples.items() if sample.evaluated]

    def lines(arm: Arm, score: str) -> list[Series]:
        own = [Series(mode, look, points(arm, score, mode)) for mode, look in modes.items()]
        return own + [
            Series(control.label, look, points(control, score, "latent")) for control, look in controls
        ]

    caption = (
        f"Scores of {task.subset} items, with the {READOUT_LABELS[readout]} readout. A representation "
        f"that lays the factors out plainly needs few labels. {SEEDS_SHOWN}"
    )
    panels = _small_multiples(task, arms, lines, "labels", label_ticks(counts))
    return task_chart(task, arms, "labels", "scores by label count", caption, panels, *notes)


def by_step(task: Task, arms: Sequence[Arm]) -> Chart | None:
    if not arms or not task.labels:
        return None
    readout = next(iter(task.labels))
    modes, notes = _modes(arms)

    def lines(arm: Arm, score: str) -> list[Series]:
        return [
            Series(
                mode, look, [(step, arm.sample(task.key(score, mode, readout), step)) for step in arm.steps]
            )
            for mode, look in modes.items()
        ]

    caption = (
        f"Scores of {task.subset} items, with the {READOUT_LABELS[readout]} readout and {task.labels[readout]:,} "
        f"labels. Where lines still rise, longer training may change the ranking. {SEEDS_SHOWN}"
    )
    panels = _small_multiples(task, arms, lines, "step", {})
    return task_chart(task, arms, "steps", "scores by training step", caption, panels, *notes)


def learning_curves(task: Task, arms: Sequence[Arm]) -> Chart | None:
    curves: dict[str, list[Curve]] = defaultdict(list)
    for index, arm in enumerate(arms):
        look = style(index, dash="-" if index < 3 else "--")
        for trial in arm.trials[:MOST_CURVE_SEEDS]:
            rows = max((folder.log.rows() for folder in trial.folders), key=len)
            for name in dict.fromkeys(name for row in rows for name in row if name not in _BOOKKEEPING):
                if curve := Curve(arm.label, look, *_thinned(rows, name)):
                    curves[name].append(curve)
    if not curves:
        return None
    names = sorted(curves, key=lambda name: (name != "loss", name != "reconstruction"))
    notes = []
    if len(names) > MOST_DIAGNOSTICS:
        notes.append(f"The first {MOST_DIAGNOSTICS} of {len(names)} logged quantities are drawn.")
    if "total_correlation" in names:
        notes.append(
            "The estimator of the β-TCVAE's three terms adds constants, so a negative term is no fault."
        )
    panels = [Panel(curves[name], name, "step") for name in names[:MOST_DIAGNOSTICS]]
    columns = 3 if len(panels) in (5, 6, 9) else 4
    caption = (
        f"The loss on training batches, and whatever else each model logs. One line is one seed "
        f"(at most {MOST_CURVE_SEEDS}), averaged into at most {CURVE_POINTS} points. Losses hold different terms, "
        "so compare models by reconstruction: the cross-entropy summed over an image's pixels."
    )
    grid = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    return task_chart(task, arms, "curves", "learning curves", caption, grid, *notes, values="free")


def _thinned(rows: Sequence[dict[str, Any]], name: str) -> tuple[list[float], list[float]]:
    points = [(row["step"], row[name]) for row in rows if isinstance(row.get(name), int | float)]
    finite = np.array([point for point in points if math.isfinite(point[1])]).reshape(-1, 2)
    bins = [members for members in np.array_split(finite, CURVE_POINTS) if len(members)]
    return [members[:, 0].mean() for members in bins], [members[:, 1].mean() for members in bins]
