"""Figures 1 to 8 of the paper's supplement."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

from compogen.paper.recipe import is_short
from compogen.paper.task import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    PAPER_MODES,
    VAES,
    PaperTask,
    bandwidth,
    beta,
    message_size,
    name_of,
)
from compogen.report.chart import (
    DASHES,
    Chart,
    Panel,
    Panels,
    Scatter,
    Series,
    Style,
    mode_styles,
    named_at_the_edges,
    style,
)
from compogen.report.labels import METRIC_LABELS, READOUT_LABELS, value_text
from compogen.report.overview import SEEDS_SHOWN, label_ticks, score_axis
from compogen.report.runs import Arm, Key
from compogen.report.sections import Section
from compogen.report.stats import FEWEST_RANKED, Sample, rank_correlation

DISENTANGLEMENT = ("sap", "irs", "dci", "mig")
MOST_NAMED_BETAS = 7
_MODE_STYLES = mode_styles([])
_MODEL_STYLES = {"vae": 4, "tcvae": 3, "el": 0, "el-fix": 2, "el-fix-det": 1}


def model_style(family: str, mode: str) -> Style:
    return style(_MODEL_STYLES[family], dash="--" if mode == "pre" else "-", hollow=mode == "pre")


def metric_sample(arm: Arm, metric: str) -> Sample:
    """The metric on test items, as the scores are."""
    return arm.sample(Key(metric, "latent", subset="test"))


def correlation(
    task: PaperTask,
    family: str,
    metric: str,
    score: str,
    mode: str,
    readout: str = "linear",
    *,
    fewest: int = FEWEST_RANKED,
) -> Sample:
    """Within each seed, across the family's sweep."""
    pairs = [
        (metric_sample(arm, metric), task.score(arm, score, mode, readout)) for arm in task.sweep(family)
    ]
    return rank_correlation(pairs, fewest=fewest)


class _Content(NamedTuple):
    caption: str
    panels: Panels
    notes: list[str]
    values: Literal["score", "correlation"] = "score"


def figure(number: int, task: PaperTask) -> Chart | None:
    """None where the runs that it needs are missing."""
    title, _, make = FIGURES[number]
    if (content := make(task)) is None:
        return None
    footer = task.title + ("; short runs, not the paper's" if any(map(is_short, task.models)) else "")
    name, title = f"figure{number}-{task.slug}", f"Figure {number}: {title} ({task.title})"
    panels = named_at_the_edges(content.panels)
    chart = Chart(name, title, content.caption, panels, footer, content.notes, values=content.values)
    return chart if chart.marks() else None


def figures_section(tasks: Sequence[PaperTask]) -> Section:
    charts = {number: [chart for task in tasks if (chart := figure(number, task))] for number in FIGURES}
    lacking = " ".join(f"Figure {n} needs {needs}." for n, (_, needs, _) in FIGURES.items() if not charts[n])
    drawn = (chart for own in charts.values() for chart in own)
    return Section("figures", "Figures", *drawn, lacking and f"Not drawn from these runs: {lacking}")


def _row_name(readout: str, score: str) -> str:
    return f"{READOUT_LABELS[readout]}: {score_axis(score)}"


def _readouts_and_scores(task: PaperTask) -> list[tuple[str, str]]:
    return [(readout, score) for readout in task.labels for score in task.scores]


def _figure_1(task: PaperTask) -> _Content | None:
    sweeps = {family: sweep for family in HEADLINE_MODELS if (sweep := task.sweep(family))}
    if all(len(sweep) < 2 for sweep in sweeps.values()):
        return None

    def panel(family: str, readout: str, score: str) -> Panel:
        sweep = sweeps[family]
        lines: list[list[tuple[float, Arm]]]
        if family in VAES:
            lines = [list(enumerate(sweep))]
            named = lines[0][:: math.ceil(len(sweep) / MOST_NAMED_BETAS)]
            x_label, ticks = "β", {float(at): value_text(beta(arm)) for at, arm in named}
        else:
            lines = [[(bandwidth(arm), arm) for arm in arms] for arms in _by_length(sweep).values()]
            x_label, ticks = "bandwidth (bits)", {}
        marks = [
            Series(mode, look, [(at, task.score(arm, score, mode, readout)) for at, arm in line])
            for mode, look in _MODE_STYLES.items()
            for line in lines
        ]
        return Panel(marks, FAMILY_NAMES[family], x_label, _row_name(readout, score), ticks)

    return _Content(
        f"Test scores; readouts: {task.readouts_text()}. Values of β are spaced evenly. EL's lines join messages of "
        f"one length. {SEEDS_SHOWN}",
        [[panel(family, *row) for family in sweeps] for row in _readouts_and_scores(task)],
        task.sweep_notes(sweeps, task.labels.values()),
    )


def _by_length(sweep: Sequence[Arm]) -> dict[int, list[Arm]]:
    lengths = sorted({message_size(arm)[0] for arm in sweep})
    return {length: [arm for arm in sweep if message_size(arm)[0] == length] for length in lengths}


def _figure_2(task: PaperTask) -> _Content | None:
    sweeps = {family: sweep for family in HEADLINE_MODELS if len(sweep := task.sweep(family)) > 1}
    arms = list(chain(*sweeps.values()))
    metrics = [m for m in (*DISENTANGLEMENT, "topsim") if any(metric_sample(arm, m).n for arm in arms)]
    markers = {"vae": "o", "tcvae": "s", "el": "^"}

    def panel(metric: str, readout: str, score: str) -> Panel:
        marks = [
            Scatter(
                f"{FAMILY_NAMES[family]} {mode}",
                replace(_MODE_STYLES[mode], marker=markers[family], hollow=mode == "pre"),
                [(metric_sample(arm, metric), task.score(arm, score, mode, readout)) for arm in sweep],
            )
            for family, sweep in sweeps.items()
            for mode in PAPER_MODES
        ]
        return Panel(marks, x_label=METRIC_LABELS[metric], y_label=_row_name(readout, score))

    return _Content(
        "One point is one run in one mode: a metric of its latent on test items, against its test score. Readouts: "
        f"{task.readouts_text()}. A run whose metric is undefined has no point.",
        [[panel(metric, *row) for metric in metrics] for row in _readouts_and_scores(task)],
        task.sweep_notes(sweeps, task.labels.values()),
    )


_CORRELATION_CAPTION = (
    "Spearman's correlation between a metric and the test score, within each seed, across {}. Readouts: {}. "
    + SEEDS_SHOWN
)


def _figure_3(task: PaperTask) -> _Content | None:
    sweeps = {family: sweep for family in VAES if len(sweep := task.sweep(family)) >= FEWEST_RANKED}
    ticks = {float(at): METRIC_LABELS[metric] for at, metric in enumerate(DISENTANGLEMENT)}

    def panel(family: str, readout: str, score: str) -> Panel:
        marks = []
        for mode in PAPER_MODES:
            samples = (correlation(task, family, metric, score, mode, readout) for metric in DISENTANGLEMENT)
            marks.append(Series(mode, _MODE_STYLES[mode], list(enumerate(samples)), joined=False))
        title = _row_name(readout, score).removesuffix(" (%)")
        return Panel(marks, title, y_label=f"{FAMILY_NAMES[family]}: correlation", ticks=ticks)

    return _Content(
        _CORRELATION_CAPTION.format("the values of β", task.readouts_text()),
        [[panel(family, *column) for column in _readouts_and_scores(task)] for family in sweeps],
        task.sweep_notes(sweeps, task.labels.values()),
        values="correlation",
    )


def _figure_4(task: PaperTask) -> _Content | None:
    ticks = {float(at): mode for at, mode in enumerate(PAPER_MODES)}

    def panel(readout: str, score: str) -> Panel:
        marks = []
        for at, mode in ticks.items():
            point = at, correlation(task, "el", "topsim", score, mode, readout)
            marks.append(Series(mode, _MODE_STYLES[mode], [point], joined=False))
        title = _row_name(readout, score).removesuffix(" (%)")
        return Panel(marks, title, y_label="correlation with TopSim", ticks=ticks)

    return _Content(
        _CORRELATION_CAPTION.format("the sizes of message", task.readouts_text()),
        [[panel(*column) for column in _readouts_and_scores(task)]],
        task.sweep_notes(["el"], task.labels.values()),
        values="correlation",
    )


def _by_readout(task: PaperTask, panel: Callable[[str, str], Panel]) -> list[list[Panel]]:
    """A row for each score, and a column for each readout."""
    titles = {readout: f"{READOUT_LABELS[readout]} readout" for readout in task.labels}
    return [
        [
            replace(panel(readout, score), title=title, y_label=score_axis(score))
            for readout, title in titles.items()
        ]
        for score in task.scores
    ]


def _against_labels(task: PaperTask, lines: Sequence[tuple[str, str, Arm, str]]) -> list[list[Panel]]:
    """Each line is a label, a family, an arm and a mode."""

    def panel(readout: str, score: str) -> Panel:
        counts = task.label_counts(readout)
        marks = []
        for label, family, arm, mode in lines:
            points = [(math.log(n), task.score(arm, score, mode, readout, n_labels=n)) for n in counts]
            marks.append(Series(label, model_style(family, mode), points))
        return Panel(marks, x_label="labels", ticks=label_ticks(counts))

    return _by_readout(task, panel)


def _figure_5(task: PaperTask) -> _Content | None:
    leads = {family: arm for family in HEADLINE_MODELS if (arm := task.headline(family)) and arm.modes}
    if len(leads) < 2:
        return None
    lines = [
        (f"{name_of(arm, f)} {mode}", f, arm, mode) for f, arm in leads.items() for mode in ("pre", "post")
    ]
    notes = task.notes(map(task.headline, HEADLINE_MODELS), stand_ins=True)
    return _Content(f"Test scores by label count. {SEEDS_SHOWN}", _against_labels(task, lines), notes)


def _figure_6(task: PaperTask) -> _Content | None:
    pairs = {family: pair for family, pair in task.at_both_shares.items() if all(arm.modes for arm in pair)}

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                f"{name_of(pair[0], family)} {mode}",
                model_style(family, mode),
                [(at, task.score(arm, score, mode, readout)) for at, arm in enumerate(pair)],
            )
            for family, pair in pairs.items()
            for mode in (("pre", "post") if family in VAES else ("post",))
        ]
        return Panel(
            marks, x_label="share of combinations in train", ticks=dict(zip((0, 1), task.shares, strict=True))
        )

    return _Content(
        f"Test scores; readouts: {task.readouts_text()}. {SEEDS_SHOWN}",
        _by_readout(task, panel),
        task.notes(chain(*pairs.values()), labels=task.labels.values(), stand_ins=True),
    )


def _figure_7(task: PaperTask) -> _Content | None:
    sweep = task.sweep("el")
    if len(sweep) < 2:
        return None
    counts = sorted({n for readout in task.labels for n in task.label_counts(readout)})

    def panel(n_labels: int, readout: str, score: str) -> Panel:
        marks = []
        for index, (length, arms) in enumerate(_by_length(sweep).items()):
            label = f"{length} tokens of {' / '.join(str(message_size(arm)[1]) for arm in arms)}"
            points = [(bandwidth(a), task.score(a, score, "post", readout, n_labels=n_labels)) for a in arms]
            marks.append(Series(label, style(index, dash=DASHES[index % len(DASHES)]), points))
        return Panel(marks, f"{n_labels:,} labels", "bandwidth (bits)", _row_name(readout, score))

    return _Content(
        "Test scores of EL's post mode. Bandwidth is length × log2(vocabulary), so along a line the vocabulary grows. "
        f"{SEEDS_SHOWN}",
        [[panel(n_labels, *row) for n_labels in counts] for row in _readouts_and_scores(task)],
        task.sweep_notes(["el"]),
    )


def _figure_8(task: PaperTask) -> _Content | None:
    arms = task.ablations()
    if len(arms) < 2:
        return None
    return _Content(
        "Test scores of the post mode. EL-fix always sends a full-length message; EL-fix-det also picks its tokens "
        f"without noise in training. {SEEDS_SHOWN}",
        _against_labels(task, [(FAMILY_NAMES[family], family, arm, "post") for family, arm in arms.items()]),
        task.notes(arms.values(), stand_ins=True),
    )


FIGURES: dict[int, tuple[str, str, Callable[[PaperTask], _Content | None]]] = {
    1: ("scores by mode, against β and bandwidth", "two values of β, or two sizes of message", _figure_1),
    2: ("metrics against scores", "metrics at two values of β, or at two sizes of message", _figure_2),
    3: (
        "rank correlation of disentanglement with scores",
        "disentanglement metrics that vary over three values of β",
        _figure_3,
    ),
    4: (
        "rank correlation of TopSim with scores",
        "a TopSim that varies over three sizes of message",
        _figure_4,
    ),
    5: ("emergent language against the VAEs", "two of vae, tcvae and el", _figure_5),
    6: ("less unlabelled data", "one model at two train shares", _figure_6),
    7: ("message length and vocabulary", "el at two sizes of message", _figure_7),
    8: ("fixed length and greedy sampling", "two of el, el-fix and el-fix-det", _figure_8),
}
"""Each figure's title, and the least that it needs."""
