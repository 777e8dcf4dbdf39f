"""Draws shaded grids: maps of errors, and confusion matrices."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, QuadMesh

from compogen.report.chart import Grid, Panel
from compogen.report.labels import shortened

OUTLINE = "#D55E00"
MOST_NAMED = 12


def draw_grid(axes: Axes, panel: Panel, grid: Grid) -> QuadMesh:
    values = np.array(grid.values, float)
    mesh = axes.pcolormesh(
        values, cmap="Blues", vmin=0, vmax=grid.darkest or 1, rasterized=not grid.shows_values
    )
    axes.set(xlabel=shortened(panel.x_label), ylabel=shortened(panel.y_label), ylim=(len(values), 0))
    axes.set_facecolor("#cccccc")
    axes.spines[:].set_visible(True)
    axes.tick_params(length=0)
    for axis, names in ((axes.xaxis, grid.columns), (axes.yaxis, grid.rows)):
        # Of a bin of numbers, its first is enough; and of many, every few.
        names = [name.partition(" to ")[0] if not grid.shows_values else name for name in names]
        step = 1 if grid.shows_values else math.ceil(len(names) / MOST_NAMED)
        labels = [shortened(name, longest=14) for name in names[::step]]
        is_crowded = axis is axes.xaxis and max(map(len, labels)) * len(labels) > 26
        axis.set_ticks(np.arange(len(names))[::step] + 0.5, labels, rotation=90 * is_crowded, size=7)
    if grid.shows_values:
        for row, column in np.argwhere(values >= 0.5):
            look = {"color": "white" if values[row, column] > 0.55 * grid.darkest else "black"}
            size = 7 if len(values) <= MOST_NAMED else 5
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{values[row, column]:.0f}",
                look,
                ha="center",
                va="center",
                size=size,
            )
    if np.any(grid.outlined):
        edges = LineCollection(_edges(np.array(grid.outlined)), colors=OUTLINE, lw=1.6, capstyle="round")
        axes.add_collection(edges).set(clip_on=False, zorder=3)
        # An outline alone does not tell the inside of a diagonal band from its outside.
        rows, columns = np.nonzero(np.array(grid.outlined))
        axes.scatter(columns + 0.5, rows + 0.5, s=3, color=OUTLINE, linewidths=0, zorder=3)
    return mesh


def _edges(region: np.ndarray) -> list[list[tuple[int, int]]]:
    """The sides that part a cell of the region from one outside it."""
    padded = np.pad(region, 1)
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    return [[(x, y), (x + 1, y)] for y, x in level] + [[(x, y), (x, y + 1)] for y, x in upright]
