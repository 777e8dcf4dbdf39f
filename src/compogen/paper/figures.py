"""Figures 1 to 8 of the paper's supplement."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any

from compogen.paper.experiments import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    PAPER_MODES,
    VAES,
    PaperResults,
    bandwidth,
    beta,
    message_size,
    name_of,
)
from compogen.paper.recipe import is_short
from compogen.report.chart import DASHES, Chart, Panel, Panels, Scatter, Series, Style, mode_styles, style
from compogen.report.labels import METRIC_LABELS, READOUT_LABELS, value_text
from compogen.report.overview import SEEDS_SHOWN, label_ticks, score_axis
from compogen.report.results import ModelResults
from compogen.report.sections import Links, Section
from compogen.report.stats import FEWEST_RANKED, Sample, rank_correlation

DISENTANGLEMENT = ("sap", "irs", "dci", "mig")
MOST_NAMED_BETAS = 7
_MODE_STYLES = mode_styles([])
_MODEL_STYLES = {"vae": 4, "tcvae": 3, "el": 0, "el-fix": 2, "el-fix-det": 1}

_Content = tuple[str, Panels, list[str]] | None
"""A figure's caption, panels and notes; or None, where the runs that it needs are missing."""
FIGURES: dict[int, tuple[str, str, Callable[[PaperResults], _Content]]] = {}


def _figure(title: str, needs: str) -> Callable[[Callable[[PaperResults], _Content]], None]:
    """Figures are numbered in the order in which they are defined."""
    return lambda make: FIGURES.update({len(FIGURES) + 1: (title, needs, make)})


def figure(number: int, results: PaperResults) -> Chart | None:
    title, _, make = FIGURES[number]
    if (content := make(results)) is None:
        return None
    caption, panels, notes = content
    footer = results.title + "; short runs, not the paper's" * any(map(is_short, results.models))
    name, title = f"figure{number}-{results.slug}", f"Figure {number}: {title} ({results.title})"
    chart = Chart(
        name, title, caption, panels, footer, notes, values="correlation" if number in (3, 4) else "score"
    )
    return chart if chart.marks() else None


Figures = dict[tuple[int, PaperResults], Chart]


def all_figures(splits: Sequence[PaperResults]) -> Figures:
    """Those that the runs allow, by their number and split."""
    return {place: chart for place in product(FIGURES, splits) if (chart := figure(*place))}


def figures_section(charts: Figures, links: Callable[[int, PaperResults], Links | None]) -> Section:
    blocks = (block for place, chart in charts.items() for block in (chart, links(*place)))
    drawn = {number for number, _ in charts}
    lacking = " ".join(f"Figure {n} needs {needs}." for n, (_, needs, _) in FIGURES.items() if n not in drawn)
    return Section("figures", "Figures", *blocks, lacking and f"Not drawn from these runs: {lacking}")


def _metric(model: ModelResults, metric: str) -> Sample:
    """On test items, as the scores are."""
    return model.sample(metric, "latent", subset="test")


def correlation(
    results: PaperResults, family: str, metric: str, *score: str, fewest: int = FEWEST_RANKED
) -> Sample:
    """Of a metric with a score (its name, mode and readout), within each seed, across the family's sweep."""
    pairs = [(_metric(model, metric), results.score(model, *score)) for model in results.sweep(family)]
    return rank_correlation(pairs, fewest=fewest)


def _model_style(family: str, mode: str) -> Style:
    return style(_MODEL_STYLES[family], dash="--" if mode == "pre" else "-", hollow=mode == "pre")


def _sweeps(results: PaperResults, families: Iterable[str], fewest: int) -> dict[str, list[ModelResults]]:
    return {family: sweep for family in families if len(sweep := results.sweep(family)) >= fewest}


def _by_length(sweep: Sequence[ModelResults]) -> dict[int, list[ModelResults]]:
    lengths = sorted({message_size(model)[0] for model in sweep})
    return {length: [model for model in sweep if message_size(model)[0] == length] for length in lengths}


def _by_readout_and_score(
    results: PaperResults, columns: Iterable[Any], panel: Callable[..., Panel]
) -> Panels:
    """A row for each readout and score."""
    names = {
        (r, s): f"{READOUT_LABELS[r]}: {score_axis(s)}" for r, s in product(results.labels, results.scores)
    }
    return [[replace(panel(one, *row), y_label=name) for one in columns] for row, name in names.items()]


def _by_score(results: PaperResults, panel: Callable[[str, str], Panel]) -> Panels:
    """A row for each score, and a column for each readout."""
    titles = {readout: f"{READOUT_LABELS[readout]} readout" for readout in results.labels}
    return [
        [
            replace(panel(readout, score), title=title, y_label=score_axis(score))
            for readout, title in titles.items()
        ]
        for score in results.scores
    ]


@_figure("scores by mode, against β and bandwidth", "two values of β, or two sizes of message")
def _scores_along_sweeps(results: PaperResults) -> _Content:
    sweeps = _sweeps(results, HEADLINE_MODELS, 1)

    def panel(family: str, readout: str, score: str) -> Panel:
        lines: list[list[tuple[float, ModelResults]]]
        if family in VAES:
            lines = [list(enumerate(sweeps[family]))]
            named = lines[0][:: math.ceil(len(lines[0]) / MOST_NAMED_BETAS)]
            x_label, ticks = "β", {float(at): value_text(beta(model)) for at, model in named}
        else:
            lines = [
                [(bandwidth(one), one) for one in models] for models in _by_length(sweeps[family]).values()
            ]
            x_label, ticks = "bandwidth (bits)", {}
        marks = [
            Series(mode, look, [(at, results.score(model, score, mode, readout)) for at, model in line])
            for (mode, look), line in product(_MODE_STYLES.items(), lines)
        ]
        return Panel(marks, FAMILY_NAMES[family], x_label, ticks=ticks)

    if not _sweeps(results, HEADLINE_MODELS, 2):
        return None
    caption = (
        f"Test scores; readouts: {results.readouts_text()}. Values of β are spaced evenly. EL's lines join messages "
        f"of one length. {SEEDS_SHOWN}"
    )
    return (
        caption,
        _by_readout_and_score(results, sweeps, panel),
        results.sweep_notes(sweeps, results.labels.values()),
    )


@_figure("metrics against scores", "metrics at two values of β, or at two sizes of message")
def _metrics_against_scores(results: PaperResults) -> _Content:
    sweeps, markers = _sweeps(results, HEADLINE_MODELS, 2), {"vae": "o", "tcvae": "s", "el": "^"}
    metrics = [
        m for m in (*DISENTANGLEMENT, "topsim") if any(_metric(one, m).n for one in chain(*sweeps.values()))
    ]

    def panel(metric: str, readout: str, score: str) -> Panel:
        marks = [
            Scatter(
                f"{FAMILY_NAMES[family]} {mode}",
                replace(_MODE_STYLES[mode], marker=markers[family], hollow=mode == "pre"),
                [(_metric(model, metric), results.score(model, score, mode, readout)) for model in sweep],
            )
            for (family, sweep), mode in product(sweeps.items(), PAPER_MODES)
        ]
        return Panel(marks, x_label=METRIC_LABELS[metric])

    caption = (
        "One point is one run in one mode: a metric of its latent on test items, against its test score. Readouts: "
        f"{results.readouts_text()}. A run whose metric is undefined has no point."
    )
    return (
        caption,
        _by_readout_and_score(results, metrics, panel),
        results.sweep_notes(sweeps, results.labels.values()),
    )


def _correlations(
    results: PaperResults, families: Iterable[str], across: str, metrics: Sequence[str]
) -> _Content:
    """A row for each family, and a column for each readout and score."""

    def panel(family: str, readout: str, score: str) -> Panel:
        samples = {
            m: [correlation(results, family, one, score, m, readout) for one in metrics] for m in PAPER_MODES
        }
        marks = [
            Series(mode, _MODE_STYLES[mode], list(enumerate(own)), joined=False)
            for mode, own in samples.items()
        ]
        title = f"{READOUT_LABELS[readout]}: {score_axis(score).removesuffix(' (%)')}"
        ticks = {float(at): METRIC_LABELS[metric] for at, metric in enumerate(metrics)}
        return Panel(marks, title, y_label=f"{FAMILY_NAMES[family]}: correlation", ticks=ticks)

    sweeps = _sweeps(results, families, FEWEST_RANKED)
    caption = (
        f"Spearman's correlation between a metric and the test score, within each seed, across {across}. "
        f"Readouts: {results.readouts_text()}. {SEEDS_SHOWN}"
    )
    panels = [
        [panel(family, *column) for column in product(results.labels, results.scores)] for family in sweeps
    ]
    return caption, panels, results.sweep_notes(sweeps, results.labels.values())


@_figure(
    "rank correlation of disentanglement with scores",
    "disentanglement metrics that vary over three values of β",
)
def _disentanglement_correlations(results: PaperResults) -> _Content:
    return _correlations(results, VAES, "the values of β", DISENTANGLEMENT)


@_figure("rank correlation of TopSim with scores", "a TopSim that varies over three sizes of message")
def _topsim_correlations(results: PaperResults) -> _Content:
    return _correlations(results, ["el"], "the sizes of message", ["topsim"])


def _against_labels(results: PaperResults, lines: dict[str, tuple[ModelResults, str]]) -> Panels:
    """Each line has a name, a model and a mode."""

    def panel(readout: str, score: str) -> Panel:
        counts, marks = results.label_counts(readout), []
        for name, (model, mode) in lines.items():
            points = [(math.log(n), results.score(model, score, mode, readout, n_labels=n)) for n in counts]
            marks.append(Series(name, _model_style(model.name, mode), points))
        return Panel(marks, x_label="labels", ticks=label_ticks(counts))

    return _by_score(results, panel)


@_figure("emergent language against the VAEs", "two of vae, tcvae and el")
def _el_against_the_vaes(results: PaperResults) -> _Content:
    if len(models := results.headlines(HEADLINE_MODELS)) < 2:
        return None
    lines = {
        f"{name_of(m, m.name)} {mode}": (m, mode) for m, mode in product(models.values(), ("pre", "post"))
    }
    notes = results.notes(map(results.headline, HEADLINE_MODELS), stand_ins=True)
    return f"Test scores by label count. {SEEDS_SHOWN}", _against_labels(results, lines), notes


@_figure("less unlabelled data", "one model at two train shares")
def _less_data(results: PaperResults) -> _Content:
    pairs = {
        family: pair for family, pair in results.at_both_shares.items() if all(one.modes for one in pair)
    }

    def panel(readout: str, score: str) -> Panel:
        marks = [
            Series(
                f"{name_of(pair[0], family)} {mode}",
                _model_style(family, mode),
                [(at, results.score(model, score, mode, readout)) for at, model in enumerate(pair)],
            )
            for family, pair in pairs.items()
            for mode in (("pre", "post") if family in VAES else ("post",))
        ]
        return Panel(marks, x_label="share of combinations in train", ticks=dict(enumerate(results.shares)))

    notes = results.notes(chain(*pairs.values()), results.labels.values(), stand_ins=True)
    return (
        f"Test scores; readouts: {results.readouts_text()}. {SEEDS_SHOWN}",
        _by_score(results, panel),
        notes,
    )


@_figure("message length and vocabulary", "el at two sizes of message")
def _message_sizes(results: PaperResults) -> _Content:
    def panel(n_labels: int, readout: str, score: str) -> Panel:
        marks = []
        for index, (length, models) in enumerate(_by_length(results.sweep("el")).items()):
            label = f"{length} tokens of {' / '.join(str(message_size(model)[1]) for model in models)}"
            points = [
                (bandwidth(m), results.score(m, score, "post", readout, n_labels=n_labels)) for m in models
            ]
            marks.append(Series(label, style(index, dash=DASHES[index % len(DASHES)]), points))
        return Panel(marks, f"{n_labels:,} labels", "bandwidth (bits)")

    if len(results.sweep("el")) < 2:
        return None
    counts = sorted({n for readout in results.labels for n in results.label_counts(readout)})
    caption = (
        "Test scores of EL's post mode. Bandwidth is length × log2(vocabulary), so along a line the vocabulary grows. "
        f"{SEEDS_SHOWN}"
    )
    return caption, _by_readout_and_score(results, counts, panel), results.sweep_notes(["el"])


@_figure("fixed length and greedy sampling", "two of el, el-fix and el-fix-det")
def _ablations(results: PaperResults) -> _Content:
    if len(models := results.ablations()) < 2:
        return None
    caption = (
        "Test scores of the post mode. EL-fix always sends a full-length message; EL-fix-det also picks its tokens "
        f"without noise in training. {SEEDS_SHOWN}"
    )
    lines = {FAMILY_NAMES[family]: (model, "post") for family, model in models.items()}
    return caption, _against_labels(results, lines), results.notes(models.values(), stand_ins=True)
