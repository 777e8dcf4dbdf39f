"""Lays a `Chart` out, and turns it into files."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from compogen.errors import CompogenWarning
from compogen.report import grids, panels
from compogen.report.chart import GREY, Chart, Curve, Series
from compogen.report.labels import one_line, shortened

_SETTINGS = {
    "text.parse_math": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # An SVG file repeats this list for each piece of text.
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.size": 2.5,
    "ytick.major.size": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "compogen",
    "pdf.fonttype": 42,  # Some publishers refuse the default, Type 3.
}
_WITHOUT_DATES: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": None}
_CHARACTER_INCHES = 0.068
_MOST_SVG_POINTS = 400
"""More are drawn as pixels, or the page of a large study would run to tens of megabytes."""


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows only pyplot's figures by itself."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def own_style() -> contextlib.AbstractContextManager[None]:
    return matplotlib.style.context(["default", _SETTINGS])


def render(chart: Chart, formats: Sequence[str]) -> tuple[tuple[float, float], dict[str, bytes]]:
    """The figure's size in inches, and the figure in each format, whatever the user's matplotlib settings."""
    files = {}
    with own_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure = build(chart)
        # Left to itself, each format would lay the figure out again and draw it twice.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        crowded = [
            line for axes in figure.axes for line in axes.lines if len(line.get_path()) > _MOST_SVG_POINTS
        ]
        for format_ in formats:
            for line in crowded:
                line.set_rasterized(format_ == "svg")
            buffer = io.BytesIO()
            figure.savefig(buffer, format=format_, dpi=200, metadata=_WITHOUT_DATES[format_])
            files[format_] = buffer.getvalue()
    for warning in caught:
        if not str(warning.message).startswith("Glyph"):
            warnings.warn(warning.message, stacklevel=2)
        elif "png" in formats:
            message = "the PDF and PNG figures' font lacks some letters of your names; report.html shows them"
            warnings.warn(message, CompogenWarning, stacklevel=1)
    return (figure.get_figwidth(), figure.get_figheight()), files


def build(chart: Chart) -> Figure:
    n_rows, n_columns = len(chart.panels), max(map(len, chart.panels))
    margin, width, height = _panel_inches(chart, n_columns)
    total_width = max(margin + n_columns * width, 4.5)
    entries = _legend_entries(chart)
    entry_width = 0.6 + _CHARACTER_INCHES * max((len(shortened(label)) for label in entries), default=0)
    legend_rows = math.ceil(len(entries) / max(1, int(total_width / entry_width))) or 1

    # The caveats are drawn too, since a figure may go on without its caption.
    lines = [*chart.footnotes(), chart.footer]
    footer = "\n".join(_wrapped(one_line(line), 1.2 * total_width) for line in lines)
    total_height = 0.62 + 0.13 * len(footer.splitlines()) + 0.19 * legend_rows + n_rows * height

    figure = _Figure(figsize=(total_width, total_height), layout="constrained")
    grid = figure.add_gridspec(n_rows, n_columns)
    shading = None
    for index, row in enumerate(chart.panels):
        for column, panel in enumerate(row):
            # A title or an axis name that a whole column shares is given once.
            title = "" if index and panel.title == chart.panels[0][column].title else panel.title
            axes = figure.add_subplot(grid[index, column], title=_wrapped(shortened(title), width))
            if panel.grid:
                shading = grids.draw_grid(axes, panel, panel.grid), panel.grid.unit
            else:
                is_last = index + 1 == n_rows or column >= len(chart.panels[index + 1])
                axes.set(xlabel=panel.x_label if is_last else "", ylabel="" if column else panel.y_label)
                panels.draw_panel(axes, chart, row, panel)
    figure.supxlabel(footer, x=0.98, ha="right", size=7, color=GREY)
    if shading:
        figure.colorbar(shading[0], ax=figure.axes, label=shading[1], shrink=min(1, 1.2 / n_rows), aspect=25)
    if not entries:
        return figure

    # A legend passes over labels that start with an underscore, so the names are filled in afterwards.
    columns = math.ceil(len(entries) / legend_rows) or 1
    legend = figure.legend(
        [*entries.values()], ["name"] * len(entries), loc="outside upper center", ncols=columns, frameon=False
    )
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(shortened(label))
    return figure


def _panel_inches(chart: Chart, n_columns: int) -> tuple[float, float, float]:
    """The left margin, and a panel's width and height."""
    if grid := chart.panels[0][0].grid:
        side = min(4.2, max(2.3, 0.7 + 0.27 * len(grid.rows))) if grid.shows_values else 2.3
        return 0.9, side, side - 0.2
    if not chart.sideways:
        return 0.5, min(3.42, max(1.85, 8.4 / n_columns)), 2.0
    names = [shortened(name) for name in chart.panels[0][0].ticks.values()]
    is_profile = any(isinstance(mark, Series) and mark.joined for mark in chart.marks())
    height = 0.3 + len(names) * (0.19 if is_profile else 0.4 if len(names) <= 12 else 0.28)
    return 0.25 + _CHARACTER_INCHES * max(map(len, names)), 0.25 + min(3.0, 7.0 / n_columns), height


def _wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, int(inches / _CHARACTER_INCHES))


def _legend_entries(chart: Chart) -> dict[str, Line2D]:
    entries = {}
    for mark in sorted(chart.marks(), key=lambda mark: mark.style.colour == GREY):
        is_line = isinstance(mark, Curve) or (isinstance(mark, Series) and mark.joined)
        look = {"color": mark.style.colour} if isinstance(mark, Curve) else panels.marker_look(mark.style, 5)
        look["linestyle"] = mark.style.dash if is_line else ""
        entries[mark.label] = Line2D([], [], lw=1.3, **look)
    if any(panel.grid and any(map(any, panel.grid.outlined)) for row in chart.panels for panel in row):
        entries["held out (outlined)"] = Line2D(
            [], [], color=grids.OUTLINE, marker="o", markersize=2.5, linestyle=""
        )
    samples = [sample for mark in chart.marks() for sample in mark.samples()]
    if any(sample.collapsed & sample.values.keys() for sample in samples):
        entries["collapsed run"] = Line2D([], [], linestyle="", **panels.COLLAPSED_LOOK)
    lowest = min((value for sample in samples for value in sample.values.values()), default=0)
    if chart.values == "score" and 100 * lowest < panels.LOWEST_SCORE:
        entries["below the axis"] = Line2D([], [], linestyle="", **panels.off_scale_look(chart, "black"))
    return entries
