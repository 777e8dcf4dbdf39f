"""Figures 1 to 8 of the paper's supplement. Each is None where the runs that it needs are missing."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from compogen.paper.cast import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    VAES,
    Cast,
    bandwidth,
    beta,
    message_size,
    name_of,
)
from compogen.report.caveats import is_short
from compogen.report.chart import DASHES, Chart, Cloud, Mark, Panel, Series, mode_styles, style
from compogen.report.labels import METRIC_NAMES, PAPER_MODES, READOUT_NAMES, value_text
from compogen.report.overview import SEEDS_SHOWN, label_ticks, score_axis
from compogen.report.runs import Arm, Key
from compogen.report.stats import FEWEST_RANKED, Sample, rank_correlation

DISENTANGLEMENT = ("sap", "irs", "dci", "mig")
MOST_NAMED_BETAS = 7
_MODE_STYLES = mode_styles([])
MODEL_STYLES = {"vae": 4, "tcvae": 3, "el": 0, "el-fix": 2, "el-fix-det": 1}


def metric_sample(arm: Arm, metric: str) -> Sample:
    """The metric on test items, as the scores are."""
    return arm.sample(Key(metric, "latent", subset="test"))


def correlation(
    cast: Cast,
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
        (metric_sample(arm, metric), cast.score(arm, score, mode, readout)) for arm in cast.sweep(family)
    ]
    return rank_correlation(pairs, fewest=fewest)


def _chart(
    cast: Cast,
    number: int,
    title: str,
    caption: str,
    panels: Sequence[Sequence[Panel]],
    notes: list[str],
    **more: Any,
) -> Chart | None:
    """Axes are named along the bottom, and columns along the top unless their titles differ."""
    panels = [
        [
            replace(
                panel,
                title=panel.title if index == 0 or panel.title != panels[0][column].title else "",
                x_label=panel.x_label if index == len(panels) - 1 else "",
            )
            for column, panel in enumerate(row)
        ]
        for index, row in enumerate(panels)
    ]
    task = cast.task
    footer = task.title + (
        "; short runs, not the paper's" if any(is_short(arm.run) for arm in task.models) else ""
    )
    name, title = f"figure{number}-{task.slug}", f"Figure {number}: {title} ({task.title})"
    chart = Chart(name, title, caption, panels, footer, notes, **more)
    return chart if chart.marks() else None


def _row_name(readout: str, score: str) -> str:
    return f"{READOUT_NAMES[readout]}: {score_axis(score)}"


def _readouts_and_scores(cast: Cast) -> list[tuple[str, str]]:
    return [(readout, score) for readout in cast.task.labels for score in cast.task.scores]


def _all(sweeps: Iterable[Sequence[Arm]]) -> list[Arm]:
    return [arm for sweep in sweeps for arm in sweep]


def _sweep_notes(cast: Cast, sweeps: dict[str, list[Arm]], *, by_labels: bool = False) -> list[str]:
    used = _all(sweeps.values())
    return cast.notes(used, labels=() if by_labels else cast.task.labels.values()) + cast.left_out(sweeps)


def figure_1(cast: Cast) -> Chart | None:
    sweeps = {family: sweep for family in HEADLINE_MODELS if (sweep := cast.sweep(family))}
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
            Series(mode, look, [(at, cast.score(arm, score, mode, readout)) for at, arm in line])
            for mode, look in _MODE_STYLES.items()
            for line in lines
        ]
        return Panel(marks, FAMILY_NAMES[family], x_label, _row_name(readout, score), ticks)

    return _chart(
        cast,
        1,
        "scores by mode, against β and bandwidth",
        f"Test scores; readouts: {cast.readouts_text()}. Values of β are spaced evenly. EL's lines join messages of "
        f"one length. {SEEDS_SHOWN}",
        [[panel(family, *row) for family in sweeps] for row in _readouts_and_scores(cast)],
        _sweep_notes(cast, sweeps),
    )


def _by_length(sweep: Sequence[Arm]) -> dict[int, list[Arm]]:
    lengths = sorted({message_size(arm)[0] for arm in sweep})
    return {length: [arm for arm in sweep if message_size(arm)[0] == length] for length in lengths}


def figure_2(cast: Cast) -> Chart | None:
    sweeps = {family: sweep for family in HEADLINE_MODELS if len(sweep := cast.sweep(family)) > 1}
    metrics = [
        metric
        for metric in (*DISENTANGLEMENT, "topsim")
        if any(metric_sample(arm, metric).n for arm in _all(sweeps.values()))
    ]
    markers = {"vae": "o", "tcvae": "s", "el": "^"}

    def panel(metric: str, readout: str, score: str) -> Panel:
        marks = [
            Cloud(
                f"{FAMILY_NAMES[family]} {mode}",
                replace(_MODE_STYLES[mode], marker=markers[family], hollow=mode == "pre"),
                [(metric_sample(arm, metric), cast.score(arm, score, mode, readout)) for arm in sweep],
            )
            for family, sweep in sweeps.items()
            for mode in PAPER_MODES
        ]
        return Panel(marks, x_label=METRIC_NAMES[metric], y_label=_row_name(readout, score))

    return _chart(
        cast,
        2,
        "metrics against scores",
        "One point is one run in one mode: a metric of its latent on test items, against its test score. Readouts: "
        f"{cast.readouts_text()}. A run whose metric is undefined has no point.",
        [[panel(metric, *row) for metric in metrics] for row in _readouts_and_scores(cast)],
        _sweep_notes(cast, sweeps),
    )


_CORRELATION_CAPTION = (
    "Spearman's correlation between a metric and the test score, within each seed, across {}. Readouts: {}. "
    + SEEDS_SHOWN
)


def figure_3(cast: Cast) -> Chart | None:
    sweeps = {family: sweep for family in VAES if len(sweep := cast.sweep(family)) >= FEWEST_RANKED}
    ticks = {float(at): METRIC_NAMES[metric] for at, metric in enumerate(DISENTANGLEMENT)}

    def panel(family: str, readout: str, score: str) -> Panel:
        marks = [
            Series(
                mode,
                _MODE_STYLES[mode],
                [
                    (at, correlation(cast, family, m, score, mode, readout))
                    for at, m in enumerate(DISENTANGLEMENT)
                ],
                joined=False,
            )
            for mode in PAPER_MODES
        ]
        title = _row_name(readout, score).removesuffix(" (%)")
        return Panel(marks, title, y_label=f"{FAMILY_NAMES[family]}: correlation", ticks=ticks)

    return _chart(
        cast,
        3,
        "rank correlation of disentanglement with scores",
        _CORRELATION_CAPTION.format("the values of β", cast.readouts_text()),
        [[panel(family, *column) for column in _readouts_and_scores(cast)] for family in sweeps],
        _sweep_notes(cast, sweeps),
        values="correlation",
    )


def figure_4(cast: Cast) -> Chart | None:
    ticks = {float(at): mode for at, mode in enumerate(PAPER_MODES)}

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                mode,
                _MODE_STYLES[mode],
                [(at, correlation(cast, "el", "topsim", score, mode, readout))],
                False,
            )
            for at, mode in ticks.items()
        ]
        title = _row_name(readout, score).removesuffix(" (%)")
        return Panel(marks, title, y_label="correlation with TopSim", ticks=ticks)

    return _chart(
        cast,
        4,
        "rank correlation of TopSim with scores",
        _CORRELATION_CAPTION.format("the sizes of message", cast.readouts_text()),
        [[panel(*column) for column in _readouts_and_scores(cast)]],
        _sweep_notes(cast, {"el": cast.sweep("el")}),
        values="correlation",
    )


def _by_readout(cast: Cast, panel: Callable[[str, str], Panel]) -> list[list[Panel]]:
    """A row for each score, and a column for each readout."""
    return [
        [
            replace(
                panel(readout, score), title=f"{READOUT_NAMES[readout]} readout", y_label=score_axis(score)
            )
            for readout in cast.task.labels
        ]
        for score in cast.task.scores
    ]


def _against_labels(cast: Cast, lines: Sequence[tuple[str, str, Arm, str]]) -> list[list[Panel]]:
    """Each line is a label, a family, an arm and a mode."""

    def panel(readout: str, score: str) -> Panel:
        counts = cast.task.label_counts(readout)
        marks = [
            Series(
                label,
                style(MODEL_STYLES[family], dash="--" if mode == "pre" else "-", hollow=mode == "pre"),
                [(math.log(n), cast.score(arm, score, mode, readout, n_labels=n)) for n in counts],
            )
            for label, family, arm, mode in lines
        ]
        return Panel(marks, x_label="labels", ticks=label_ticks(counts))

    return _by_readout(cast, panel)


def figure_5(cast: Cast) -> Chart | None:
    leads = {family: arm for family in HEADLINE_MODELS if (arm := cast.lead(family)) and arm.modes}
    if len(leads) < 2:
        return None
    lines = [
        (f"{name_of(arm, f)} {mode}", f, arm, mode) for f, arm in leads.items() for mode in ("pre", "post")
    ]
    notes = cast.notes(map(cast.lead, HEADLINE_MODELS), stand_ins=True)
    title = "emergent language against the VAEs"
    return _chart(
        cast, 5, title, f"Test scores by label count. {SEEDS_SHOWN}", _against_labels(cast, lines), notes
    )


def figure_6(cast: Cast) -> Chart | None:
    pairs = {
        f: pair for f in HEADLINE_MODELS if (pair := cast.at_both_shares(f)) and all(a.modes for a in pair)
    }

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                f"{name_of(pair[0], family)} {mode}",
                style(MODEL_STYLES[family], dash="--" if mode == "pre" else "-", hollow=mode == "pre"),
                [(at, cast.score(arm, score, mode, readout)) for at, arm in enumerate(pair)],
            )
            for family, pair in pairs.items()
            for mode in (("pre", "post") if family in VAES else ("post",))
        ]
        return Panel(
            marks, x_label="share of combinations in train", ticks=dict(zip((0, 1), cast.shares, strict=True))
        )

    return _chart(
        cast,
        6,
        "less unlabelled data",
        f"Test scores; readouts: {cast.readouts_text()}. {SEEDS_SHOWN}",
        _by_readout(cast, panel),
        cast.notes(_all(pairs.values()), labels=cast.task.labels.values(), stand_ins=True),
    )


def figure_7(cast: Cast) -> Chart | None:
    sweep = cast.sweep("el")
    if len(sweep) < 2:
        return None
    counts = sorted({n for readout in cast.task.labels for n in cast.task.label_counts(readout)})

    def panel(n_labels: int, readout: str, score: str) -> Panel:
        marks: list[Mark] = [
            Series(
                f"{length} tokens of {' / '.join(str(message_size(arm)[1]) for arm in arms)}",
                style(index, dash=DASHES[index % len(DASHES)]),
                [
                    (bandwidth(arm), cast.score(arm, score, "post", readout, n_labels=n_labels))
                    for arm in arms
                ],
            )
            for index, (length, arms) in enumerate(_by_length(sweep).items())
        ]
        return Panel(marks, f"{n_labels:,} labels", "bandwidth (bits)", _row_name(readout, score))

    return _chart(
        cast,
        7,
        "message length and vocabulary",
        "Test scores of EL's post mode. Bandwidth is length × log2(vocabulary), so along a line the vocabulary grows. "
        f"{SEEDS_SHOWN}",
        [[panel(n_labels, *row) for n_labels in counts] for row in _readouts_and_scores(cast)],
        _sweep_notes(cast, {"el": sweep}, by_labels=True),
    )


def figure_8(cast: Cast) -> Chart | None:
    arms = cast.ablations()
    if len(arms) < 2:
        return None
    return _chart(
        cast,
        8,
        "fixed length and greedy sampling",
        "Test scores of the post mode. EL-fix always sends a full-length message; EL-fix-det also picks its tokens "
        f"without noise in training. {SEEDS_SHOWN}",
        _against_labels(cast, [(FAMILY_NAMES[family], family, arm, "post") for family, arm in arms.items()]),
        cast.notes(arms.values(), stand_ins=True),
    )


FIGURES: dict[int, tuple[Callable[[Cast], Chart | None], str]] = {
    1: (figure_1, "two values of β, or two sizes of message"),
    2: (figure_2, "metrics at two values of β, or at two sizes of message"),
    3: (figure_3, "disentanglement metrics that vary over three values of β"),
    4: (figure_4, "a TopSim that varies over three sizes of message"),
    5: (figure_5, "two of vae, tcvae and el"),
    6: (figure_6, "one model at two train shares"),
    7: (figure_7, "el at two sizes of message"),
    8: (figure_8, "two of el, el-fix and el-fix-det"),
}
"""Each figure, and the least that it needs."""
