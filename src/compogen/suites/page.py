"""The leaderboard's files: one offline page, and its tables as Markdown and LaTeX."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from compogen.data import BUILT_IN_NAMES, outline
from compogen.data.splits.rotate import TEST, TRAIN, UNUSED, VALIDATION
from compogen.evaluate.diagnosis import png_text
from compogen.formats.atomic import write_bytes
from compogen.report import export
from compogen.report.labels import listing, setting_text, shortened
from compogen.report.page import data_uri, environment
from compogen.suites.standings import TRACKS, Standing, examiner
from compogen.suites.suite import MEAN, Suite, Task
from compogen.suites.tables import finding, legend, sentence, track_tables
from compogen.version import __version__

PAGE = "leaderboard.html"
MOST_CLASSES = 12
MOST_PLOTTED = 30
_SIDES = {TRAIN: "train", VALIDATION: "validation", TEST: "test", UNUSED: "unused"}


class Example(NamedTuple):
    side: str
    image: str = ""
    text: str = ""


class TaskGrid(NamedTuple):
    """An item of each cell, with the cell's side at the first seed."""

    targets: Sequence[str]
    rows: Sequence[str]
    columns: Sequence[str]
    examples: list[list[Example]]


def write_leaderboard(suite: Suite, entries: Sequence[Standing], out: Path, task: str = MEAN) -> Path:
    """The Markdown and LaTeX tables are those of `task`. The page has every task's, so that it needs no script."""
    orders = {by: track_tables(suite, entries, by) for by in (MEAN, *(each.name for each in suite.tasks))}
    for suffix, written in (("md", export.markdown), ("tex", export.latex)):
        write_bytes(
            out / f"leaderboard.{suffix}", "\n".join(map(written, orders[task])).encode(errors="replace")
        )
    grids = {each.name: task_grid(each) for each in suite.tasks}
    built_in = [outline(each.data.name) for each in suite.tasks if each.data.name in BUILT_IN_NAMES]
    templates = environment(jinja2.PackageLoader("compogen.suites"))
    page = templates.get_template(PAGE).render(
        suite=suite,
        entries=entries,
        anchors={one.name: f"model-{number}" for number, one in enumerate(entries)},
        finding=finding(suite, entries),
        orders=orders,
        legend=legend(suite),
        plot=_seen_plot(entries),
        grids=grids,
        failures=lambda one: _failures(suite, one, grids),
        settings=lambda one: ", ".join(setting_text(*pair) for pair in one.result.settings.items()),
        sentence=lambda one: sentence(suite, one, task),
        credits=listing(f"{data.credit} ({data.licence})" for data in built_in),
        version=__version__,
    )
    write_bytes(out / PAGE, page.encode(errors="replace"))
    return out / PAGE


def task_grid(task: Task) -> TaskGrid | None:
    marker = examiner(task)
    if not task.has_targets or (key := marker.key(task.seeds[0])) is None or not marker.data.has_items:
        return None
    data, (first, second) = marker.data, map(marker.data.column, task.targets)

    def example(row: int, column: int) -> Example:
        side = _SIDES[key.cells[row, column]]
        if side == "unused":
            return Example(side)
        item = np.flatnonzero((first.indices == row) & (second.indices == column))[-1:]
        (content,) = data.items(item)
        if data.has_images:
            return Example(side, image=png_text(content))
        return Example(side, text=os.fspath(content)[:120] if isinstance(content, str | os.PathLike) else "")

    rows, columns = (factor.levels[:MOST_CLASSES] for factor, _ in (first, second))
    examples = [[example(row, column) for column in range(len(columns))] for row in range(len(rows))]
    return TaskGrid(task.targets, rows, columns, examples)


def _failures(
    suite: Suite, one: Standing, grids: dict[str, TaskGrid | None]
) -> list[tuple[str, np.ndarray, str]]:
    """For each task: its name, the score of each cell as a picture, and the worst cells in words."""
    shown = []
    for task in (task for task in suite.tasks if task.name in one.scores and grids[task.name]):
        scores, grid = examiner(task).by_cell(one.result.tasks[task.name]), grids[task.name]
        assert scores is not None and grid is not None
        scores = scores[: len(grid.rows), : len(grid.columns)]
        share = np.nan_to_num(scores)[..., None]
        colours = np.where(
            np.isnan(scores)[..., None], 255, share * (0, 114, 178) + (1 - share) * (250, 220, 200)
        )
        cells = [
            np.unravel_index(cell, scores.shape) for cell in np.argsort(scores, axis=None, kind="stable")[:3]
        ]
        worst = listing(
            f"{grid.rows[i]} with {grid.columns[j]} ({scores[i, j]:.2f})"
            for i, j in cells
            if scores[i, j] < 1
        )
        shown.append((task.name, colours.astype(np.uint8), worst))
    return shown


def _seen_plot(entries: Sequence[Standing]) -> str | None:
    """Each model's score, joined to its `seen`. A long line is a failure to compose, and a low `seen` one to perceive."""
    from matplotlib.figure import Figure

    from compogen.report.draw import own_style

    whole = [one for one in entries if MEAN in one.seen]
    whole = sorted(whole, key=lambda one: (not one.is_given, -one.scores[MEAN].mean))[:MOST_PLOTTED]
    whole.sort(key=lambda one: (list(TRACKS).index(one.track), -one.scores[MEAN].mean))
    if not whole:
        return None
    scores, seen = ([getattr(one, part)[MEAN].mean for one in whole] for part in ("scores", "seen"))
    with own_style():
        figure = Figure(figsize=(5.6, 0.9 + 0.25 * len(whole)), layout="constrained")
        axes, rows = figure.add_subplot(xlim=(-0.03, 1.03), xlabel="share of items right"), range(len(whole))
        axes.hlines(rows, scores, seen, color="#D55E00", lw=2, label="gap")
        axes.plot(seen, rows, "o", color="#0072B2", mfc="white", label="seen")
        axes.plot(scores, rows, "o", color="#0072B2", label="score")
        axes.set_yticks(rows, [f"{shortened(one.name, longest=28)} ({one.track})" for one in whole])
        axes.set_ylim(len(whole) - 0.4, -0.6)
        axes.grid(axis="x")
        figure.legend(loc="outside upper right", ncols=3, frameon=False, reverse=True)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return data_uri(svg.getvalue(), "image/svg+xml")
