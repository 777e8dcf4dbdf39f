"""The docs' tables of the shipped results, and their pictures of the tasks."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from compogen.data.splits.rotate import TEST, TRAIN
from compogen.report.table import Table
from compogen.suites.evidence import examiner
from compogen.suites.standings import Ranking, Standing, standings
from compogen.suites.suite import DEFAULT_SUITE, MEAN, load_suite
from compogen.suites.tracks import TRACKS
from scripts.result_tables import plain_table

FAILING = "facebook/dinov2-small"
IN_README = {
    "ceiling": "the true factors, as a check",
    "google/siglip-base-patch16-224": "the image tower of an image–text model",
    FAILING: "a self-supervised vision transformer",
    "microsoft/resnet-50": "a network trained on ImageNet's labels",
    "moments": "hand-coded colour blobs and their moments",
    "random-conv": "untrained convolutional filters",
    "pixels": "the raw image",
}


@cache
def _shipped(suite: str) -> dict[str, Standing]:
    ranking = Ranking(load_suite(suite), standings(load_suite(suite), []))
    return {one.name: one for track in TRACKS for one in ranking.of_track(track)}


def _points(one: Standing, task: str, measures: Iterable[str]) -> list[str]:
    return [f"{one.samples[measure][task].mean:.2f}" for measure in measures]


def readme() -> Table:
    shipped = _shipped(DEFAULT_SUITE)
    rows = [
        [name, about, *_points(shipped[name], MEAN, ("score", "seen"))]
        for name, about in IN_README.items()
        if name in shipped
    ]
    return plain_table(["model", "what it is", "score", "seen"], rows, 2)


def by_task(suite: str) -> Table:
    """Each cell is the score, and then `seen`."""
    tasks = [MEAN, *(task.name for task in load_suite(suite).tasks)]
    rows = [
        [name, one.track, *(" / ".join(_points(one, task, ("score", "seen"))) for task in tasks)]
        for name, one in _shipped(suite).items()
    ]
    return plain_table(["model", "track", *tasks], rows, 2)


def agreement() -> Table:
    """Spearman's correlation between each two tasks' scores, over the frozen models."""
    frozen = [one for one in _shipped(DEFAULT_SUITE).values() if one.track == "frozen"]
    names = [task.name for task in load_suite(DEFAULT_SUITE).tasks]
    scores = pd.DataFrame({name: [one.scores[name].mean for one in frozen] for name in names})
    correlations = scores.corr("spearman").round(1) + 0.0  # which turns −0 into 0
    rows = [
        [
            name,
            *(f"{value:.1f}" if column < row else "" for column, value in enumerate(correlations[name][:-1])),
        ]
        for row, name in enumerate(names)
    ]
    return plain_table(["", *names[:-1]], rows[1:])


def captions() -> Table:
    suite, measures = "compogen-2-captions", ("score", "choice", "mapped", "image probe", "text probe")
    rows = [
        [name, task.name, *_points(one, task.name, measures)]
        for name, one in _shipped(suite).items()
        for task in load_suite(suite).tasks
    ]
    return plain_table(["model", "task", *measures], rows, 2)


def tables() -> dict[str, Table]:
    return {
        "leaderboard": readme(),
        "images": by_task(DEFAULT_SUITE),
        "agreement": agreement(),
        "text": by_task("compogen-2-text"),
        "captions": captions(),
    }


def tasks_picture() -> Figure:
    """A row for each task, with eight of its cells, at the size that trained methods get."""
    tasks = load_suite(DEFAULT_SUITE).tasks
    figure = Figure((9, 1.6 * len(tasks)), layout="constrained")
    for task, row in zip(tasks, figure.subfigures(len(tasks)), strict=True):
        data = examiner(task).data
        first, second = map(data.column, task.targets)
        row.suptitle(f"{task.name}: {task.question}", x=0.005, ha="left", size=10, weight="bold")
        for index, axes in enumerate(row.subplots(1, 8)):
            other = (3 * index + 2) % 8
            other = 8 if other == index and first.factor.size > 8 else other
            item = np.flatnonzero((first.indices == index) & (second.indices == other))[0]
            axes.imshow(data.images([item])[0], interpolation="lanczos")
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"{first.factor.levels[index]}, {second.factor.levels[other]}", size=7.5)
    return figure


def held_out_picture() -> Figure:
    """The held-out cell that the model gets wrong most often at the first seed, beside the cells that it was taught."""
    task = load_suite(DEFAULT_SUITE).tasks[0]
    marker, marked = examiner(task), _shipped(DEFAULT_SUITE)[FAILING].marked[task.name][task.seeds[0]]
    key, (shapes, colours) = marker.key(task.seeds[0]), map(marker.data.column, task.targets)
    mistakes = np.hstack([key.truth, marked.predictions])[~marked.counts]
    kinds, counts = np.unique(mistakes, axis=0, return_counts=True)
    shape, colour, *said = commonest = kinds[counts.argmax()]
    cells = key.kind.rotation.cells
    assert cells[shape, colour] == TEST
    taught = [(shape, each) for each in np.flatnonzero(cells[shape] == TRAIN)[:2]]
    taught += [(each, colour) for each in np.flatnonzero(cells[:, colour] == TRAIN)[:2]]
    items = [np.flatnonzero((shapes.indices == one) & (colours.indices == other))[0] for one, other in taught]
    items.append(key.items[~marked.counts][(mistakes == commonest).all(axis=1)][0])

    def name(cell: Iterable[int]) -> str:
        one, other = cell
        return f"{colours.factor.levels[other]} {shapes.factor.levels[one]}"

    figure = Figure((9, 2.35), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[4, 1.3])
    left.suptitle("The readout is taught some combinations", weight="bold", size=11)
    right.suptitle("and tested on others", weight="bold", size=11)
    labels = [*(f"{name(cell)}\n " for cell in taught), f"{name((shape, colour))}\nDINOv2: “{name(said)}”"]
    for axes, item, label in zip([*left.subplots(1, 4), right.subplots()], items, labels, strict=True):
        axes.imshow(marker.data.images([item], size=224)[0])
        axes.set(xticks=[], yticks=[], xlabel=label)
    axes.xaxis.label.set_color("firebrick")
    return figure


def pictures() -> dict[str, Figure]:
    return {"tasks": tasks_picture(), "held-out": held_out_picture()}
