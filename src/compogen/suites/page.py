"""The leaderboard's files: one offline page, and its tables as Markdown and LaTeX."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from compogen.formats.atomic import write_bytes
from compogen.report import export
from compogen.report.page import data_uri, environment
from compogen.suites.cost_plot import cost_plot
from compogen.suites.standings import Standing
from compogen.suites.suite import MEAN, Suite
from compogen.suites.tables import LEGEND, sentence, track_tables
from compogen.version import __version__

PAGE = "leaderboard.html"


def write_leaderboard(suite: Suite, entries: Sequence[Standing], out: Path) -> Path:
    # Every order is laid out beforehand, with its own ranks, so that the page needs no script.
    orders = {by: track_tables(suite, entries, by) for by in (MEAN, *(task.name for task in suite.tasks))}
    for suffix, written in (("md", export.markdown), ("tex", export.latex)):
        write_bytes(
            out / f"leaderboard.{suffix}", "\n".join(map(written, orders[MEAN])).encode(errors="replace")
        )
    plot, cited = cost_plot(entries), [one for one in entries if one.is_given] or entries
    page = (
        environment(jinja2.PackageLoader("compogen.suites"))
        .get_template(PAGE)
        .render(
            suite=suite,
            entries=entries,
            orders=orders,
            legend=LEGEND,
            plot=plot and data_uri(plot, "image/svg+xml"),
            sentences=list(filter(None, (sentence(suite, one) for one in cited))),
            version=__version__,
        )
    )
    write_bytes(out / PAGE, page.encode(errors="replace"))
    return out / PAGE
