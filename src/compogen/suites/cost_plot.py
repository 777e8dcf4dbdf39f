"""Each entry's overall score against what it cost."""

import io
import itertools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from matplotlib.transforms import Bbox

from compogen.report.chart import GREY, Style, style
from compogen.report.draw import own_style
from compogen.report.labels import shortened
from compogen.suites.standings import TRACKS, Standing
from compogen.suites.suite import MEAN
from compogen.suites.tables import half_interval

INCHES = (7.2, 4.4)
CHEAPEST = 0.01
_BESIDE = [(7, 0), (-7, 0)]
_AWAY = itertools.product((12, -12, 24, -24, 40, -40), range(-60, 61, 6))
_OFFSETS = np.array([*_BESIDE, *sorted(_AWAY, key=lambda place: math.hypot(*place))])
"""From a point to the near end of its name, in points, nearest first."""


def cost_plot(entries: Sequence[Standing]) -> bytes | None:
    """As SVG. None if no entry has an overall score."""
    points = {
        one: (max(one.core_minutes, CHEAPEST), one.scores[MEAN].mean) for one in entries if MEAN in one.scores
    }
    if not points:
        return None
    with own_style():
        figure = Figure(figsize=INCHES, layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="core-minutes for the suite", ylabel="mean score")
        all_costs = [cost for cost, _ in points.values()]
        axes.set(xlim=(min(all_costs) / 3, max(all_costs) * 8), ylim=(-0.04, 1.06))
        for index, track in enumerate(TRACKS):
            look = Style(GREY, "D") if track == "control" else style(index)
            if members := [one for one in points if one.result.track == track]:
                costs, scores = zip(*(points[one] for one in members), strict=True)
                spread = [half_interval(one.scores[MEAN]) for one in members]
                axes.errorbar(
                    costs, scores, spread, fmt=look.marker, color=look.colour, ms=5, lw=0.9, label=track
                )
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid()
        figure.legend(loc="outside upper center", ncols=len(TRACKS), frameon=False)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        _name_points(axes, points)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _name_points(axes: Axes, points: dict[Standing, tuple[float, float]]) -> None:
    """Each name takes the nearest place with the fewest clashes, and a line leads to it unless it is beside its point.

    The most crowded points choose first, before their neighbours' names close them in.
    """
    centres = axes.transData.transform(list(points.values()))
    per_point = axes.figure.dpi / 72
    crowding = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, :4].sum(axis=1)
    names: list[Bbox] = []
    leads = np.empty((0, 2))
    for index in np.argsort(crowding, kind="stable"):
        one, centre, others = list(points)[index], centres[index], np.delete(centres, index, axis=0)
        weight = "bold" if one.is_given else "normal"
        label = axes.annotate(
            shortened(one.name),
            points[one],
            (0, 0),
            textcoords="offset points",
            va="center",
            size=8,
            weight=weight,
        )
        extent = label.get_window_extent()
        places = []
        for offset in _OFFSETS * per_point:
            box = extent.translated(offset[0] - extent.width * (offset[0] < 0), offset[1])
            lead = np.linspace(centre, centre + offset, 20)
            covered = box.count_overlaps(names) + box.padded(6).count_contains(others)
            outside = 4 - axes.bbox.count_contains(box.corners())
            crossed = bool(box.count_contains(leads)) + sum(bool(name.count_contains(lead)) for name in names)
            grazed = (np.linalg.norm(lead[4:, None] - others, axis=2) < 4).any()
            places.append((4 * (covered + outside) + 2 * crossed + grazed, box, lead))
            if not (covered or outside or crossed or grazed):
                break
        best = int(np.argmin([clashes for clashes, _, _ in places]))
        _, box, lead = places[best]
        label.set(position=_OFFSETS[best], horizontalalignment="left" if _OFFSETS[best, 0] > 0 else "right")
        if best >= len(_BESIDE):
            axes.plot(*axes.transData.inverted().transform(lead[[0, -2]]).T, color=GREY, lw=0.5, zorder=1)
        names.append(box)
        leads = np.concatenate([leads, lead])
