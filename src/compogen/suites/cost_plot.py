"""Each entry's overall score against what it cost."""

import io
from collections.abc import Sequence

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
_OFFSETS = [(across, up) for up in (0, 9, -9, 18, -18, 27, -27) for across in (7, -7)]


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
        axes.set(xlim=(min(all_costs) / 3, max(all_costs) * 4), ylim=(-0.04, 1.06))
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
    """Each name takes the nearest place that covers no point and no other name."""
    centres = axes.transData.transform(list(points.values()))
    taken: list[Bbox] = []
    for one, point in sorted(points.items(), key=lambda item: not item[0].is_given):
        label = axes.annotate(
            shortened(one.name), point, (0, 0), textcoords="offset points", va="center", size=8
        )
        label.set_fontweight("bold" if one.is_given else "normal")
        for across, up in _OFFSETS:
            label.set(position=(across, up), horizontalalignment="left" if across > 0 else "right")
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and not box.padded(3).count_contains(centres):
                break
        taken.append(box)
