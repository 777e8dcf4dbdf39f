"""Draws one panel of a chart on matplotlib's axes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.markers import CARETDOWN, CARETLEFT
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from compogen.report.chart import Chart, Curve, Panel, Scatter, Series, Style
from compogen.report.labels import shortened

LOWEST_SCORE = -100.0
"""R² has no lower bound, and one wild fit must not flatten every other line."""
COLLAPSED_LOOK: dict[str, Any] = {"marker": "x", "color": "black", "markersize": 5, "markeredgewidth": 0.8}
_NO_LINE: dict[str, Any] = {"linestyle": ""}

Limits = tuple[float, float]
Point = tuple[float, float]
"""A position and a value."""


def marker_look(style: Style, size: float) -> dict[str, Any]:
    face = "white" if style.hollow else style.colour
    return {"marker": style.marker, "markersize": size, "color": style.colour, "markerfacecolor": face}


def off_scale_look(chart: Chart, colour: str) -> dict[str, Any]:
    return {"marker": CARETLEFT if chart.sideways else CARETDOWN, "markersize": 5, "color": colour}


def _value_limits(chart: Chart, row: Sequence[Panel], panel: Panel) -> Limits | None:
    """The panels of a row share their scale where they show the same score."""
    if chart.values == "correlation":
        return -1.1, 1.1
    alike = [other for other in row if not chart.sideways or other.x_label == panel.x_label]
    samples = [sample for other in alike for mark in other.marks for sample in mark.samples()]
    values = [max(100 * value, LOWEST_SCORE) for sample in samples for value in sample.values.values()]
    if not values:
        return None
    margin = max(0.06 * (max(values) - min(values)), 1.0)
    return min(values) - margin, max(values) + margin


def draw_panel(axes: Axes, chart: Chart, row: Sequence[Panel], panel: Panel) -> None:
    marks = [mark for mark in panel.marks if mark]
    if not marks:
        axes.text(0.5, 0.5, "no results", transform=axes.transAxes, ha="center", va="center", color="#666666")
    series = [mark for mark in marks if isinstance(mark, Series)]
    for one, positions in zip(series, _side_by_side(series, panel), strict=True):
        _draw_series(axes, chart, one, positions)
    for mark in marks:
        if isinstance(mark, Scatter):
            _draw_scatter(axes, chart, mark)
        elif isinstance(mark, Curve):
            marker = "." if len(mark.x) == 1 else ""
            axes.plot(mark.x, mark.y, color=mark.style.colour, ls=mark.style.dash, lw=1.0, marker=marker)

    _set_positions(axes, chart, panel, named=panel is row[0] or not chart.sideways)
    curves = [y for mark in marks if isinstance(mark, Curve) for y in mark.y]
    _set_values(axes, chart, _value_limits(chart, row, panel), curves)


def _side_by_side(series: Sequence[Series], panel: Panel) -> list[list[float]]:
    """Each series' positions, moved apart where they share a named one, so that no seed hides another."""
    sharing: dict[float, list[int]] = {position: [] for position in panel.ticks}
    for index, one in enumerate(series):
        for position, sample in one.points:
            if sample.n and position in sharing:
                sharing[position].append(index)
    span = max(panel.ticks, default=0) - min(panel.ticks, default=0)
    closest = min((high - low for low, high in pairwise(sorted(panel.ticks))), default=0)
    line_step = min(0.018 * span, 0.2 * closest) * any(
        sample.n > 1 for one in series for sample in one.samples()
    )

    def moved(index: int, position: float) -> float:
        others = sharing.get(position, [])
        if index not in others:
            return position
        step = line_step if series[index].joined and span else min(0.22, 0.8 / len(others))
        return position + step * (others.index(index) - (len(others) - 1) / 2)

    return [[moved(index, position) for position, _ in one.points] for index, one in enumerate(series)]


def _set_positions(axes: Axes, chart: Chart, panel: Panel, *, named: bool) -> None:
    axis = axes.yaxis if chart.sideways else axes.xaxis
    if not panel.ticks:
        if any(panel.marks):
            _number_ticks(axis, 4, integer=chart.values == "free")
        else:
            axis.set_ticks([])
        return
    axis.set_ticks(list(panel.ticks), [shortened(label) if named else "" for label in panel.ticks.values()])
    positions = [
        *panel.ticks,
        *(at for mark in panel.marks if isinstance(mark, Series) for at, _ in mark.points),
    ]
    low, high = min(positions), max(positions)
    are_lines = all(isinstance(mark, Series) and mark.joined for mark in panel.marks)
    margin = 0.1 * (high - low) if are_lines and low < high and not chart.sideways else 0.5
    if chart.sideways:
        axes.set_ylim(high + margin, low - margin)
        for position in list(panel.ticks)[::2]:
            axes.axhspan(position - 0.5, position + 0.5, color="#f4f4f4", lw=0, zorder=0)
    else:
        axes.set_xlim(low - margin, high + margin)


def _set_values(axes: Axes, chart: Chart, limits: Limits | None, curves: Sequence[float]) -> None:
    axis = axes.xaxis if chart.sideways else axes.yaxis
    axis.grid(visible=True)
    _number_ticks(axis, 5 if chart.sideways else 6)
    if limits:
        (axes.set_xlim if chart.sideways else axes.set_ylim)(limits)
    if chart.values == "correlation":
        axes.axhline(0, color="#555555", lw=0.6, zorder=1)
    if curves and min(curves) > 0 and 10 < (ratio := max(curves) / min(curves)) < 1e30:
        axes.set_yscale("log")
        axis.set_major_locator(LogLocator(subs=(1, 3) if ratio < 1e3 else (1,), numticks=7))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_tick_text))


def _number_ticks(axis: Axis, most: int, *, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=integer))
    axis.set_major_formatter(FuncFormatter(_tick_text))


def _tick_text(value: float, _position: Any = None) -> str:
    text = f"{value / 1000:.4g}k" if 10_000 <= abs(value) < 1e7 else f"{round(value, 12):z.4g}"
    return text.replace("-", "−")


def _plot(axes: Axes, chart: Chart, points: Sequence[Point], look: dict[str, Any]) -> None:
    if points:
        positions, values = zip(*points, strict=True)
        coordinates = (values, positions) if chart.sideways else (positions, values)
        axes.plot(*coordinates, **_NO_LINE | look)


def _draw_runs(
    axes: Axes, chart: Chart, runs: Sequence[tuple[float, float, bool]], look: dict[str, Any]
) -> None:
    """Each run is a position, a value, and whether it collapsed."""
    _plot(axes, chart, [(at, value) for at, value, _ in runs if value >= LOWEST_SCORE], look)
    below = [(at, LOWEST_SCORE) for at, value, _ in runs if value < LOWEST_SCORE]
    _plot(axes, chart, below, off_scale_look(chart, look["color"]))
    collapsed = [(at, max(value, LOWEST_SCORE)) for at, value, flag in runs if flag]
    _plot(axes, chart, collapsed, COLLAPSED_LOOK | {"zorder": 4})


def _draw_series(axes: Axes, chart: Chart, series: Series, positions: Sequence[float]) -> None:
    scale = 100 if chart.values == "score" else 1
    points = list(zip(positions, series.samples(), strict=True))
    line = {
        "linestyle": series.style.dash if series.joined else "",
        "lw": 1.3,
        "markeredgewidth": 0.9,
        "zorder": 3,
    }
    _plot(
        axes,
        chart,
        [(at, scale * sample.mean) for at, sample in points],
        line | marker_look(series.style, 4.5),
    )
    runs = [
        (at, scale * value, seed in sample.collapsed)
        for at, sample in points
        for seed, value in sample.values.items()
    ]
    dots = {
        "marker": "o",
        "markersize": 2.8,
        "markeredgewidth": 0,
        "alpha": 0.55,
        "color": series.style.colour,
    }
    _draw_runs(axes, chart, runs, dots)


def _draw_scatter(axes: Axes, chart: Chart, scatter: Scatter) -> None:
    runs = [
        (x.values[seed], 100 * value, seed in y.collapsed)
        for x, y in scatter.pairs
        for seed, value in y.values.items()
        if seed in x.values
    ]
    _draw_runs(axes, chart, runs, {"alpha": 0.85, "markeredgewidth": 0.7} | marker_look(scatter.style, 3.4))
