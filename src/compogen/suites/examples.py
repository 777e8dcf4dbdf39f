"""Real items that show what a task asks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from compogen.data import FactorDataset
from compogen.data.splits.rotate import TEST, TRAIN, UNUSED, VALIDATION
from compogen.evaluate.diagnosis import png_text
from compogen.suites.evidence import AnswerKey, examiner
from compogen.suites.suite import Task

MOST_CLASSES = 12
_ITEMS_OF_A_SIDE = 4
_LONGEST_TEXT = 200
_SIDES = {TRAIN: "train", VALIDATION: "validation", TEST: "test", UNUSED: "unused"}


class Example(NamedTuple):
    side: str
    label: str = ""
    image: str = ""
    """A PNG file in base 64."""
    text: str = ""


class Examples(NamedTuple):
    """The sides are those of the first seed."""

    labelled: list[Example]
    tested: list[Example]
    has_twins: bool = False
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    grid: Sequence[Sequence[Example]] = ()
    """An item of each cell, where the task has targets."""


def examples_of(task: Task) -> Examples:
    marker = examiner(task)
    if key := marker.key(task.seeds[0]):
        return _of_cells(key)
    if not marker.data.has_items:
        return Examples([], [])
    split = marker.kind(task.seeds[0]).split
    tested = np.sort(split.test)[np.linspace(0, len(split.test) - 1, _ITEMS_OF_A_SIDE + 2)[1:-1].astype(int)]
    sides = {"train": split.train[:_ITEMS_OF_A_SIDE], "test": tested}
    labelled, held_out = (
        [_example(marker.data, item, side) for item in items] for side, items in sides.items()
    )
    return Examples(labelled, held_out)


def _of_cells(key: AnswerKey) -> Examples:
    data, rotation = key.kind.data, key.kind.rotation
    first, second = map(data.column, rotation.targets)

    def item_of(row: int, column: int) -> int:
        items = np.flatnonzero((first.indices == row) & (second.indices == column))[:10]
        if data.has_images or not data.has_items:
            return int(items[0])
        return int(items[np.argmin([len(str(content)) for content in data.items(items)])])

    def example(item: int) -> Example:
        row, column = first.indices[item], second.indices[item]
        label = f"{first.factor.levels[row]} + {second.factor.levels[column]}"
        return _example(data, item, _SIDES[rotation.cells[row, column]], label)

    rows, columns = (factor.levels[:MOST_CLASSES] for factor, _ in (first, second))
    grid = [
        [
            Example("unused") if side == UNUSED else example(item_of(row, column))
            for column, side in enumerate(sides)
        ]
        for row, sides in enumerate(rotation.cells[: len(rows), : len(columns)])
    ]
    # A held-out cell, with a labelled one of its row and a labelled one of its column.
    row, column = np.argwhere(rotation.cells == TEST)[0]
    is_trained = rotation.cells == TRAIN
    neighbours = [(row, is_trained[row].argmax()), (is_trained[:, column].argmax(), column)]
    tested = [item_of(row, column)]
    tested += [] if rotation.twins is None else [rotation.twins[tested[0]]]
    labelled = [example(item_of(*cell)) for cell in neighbours if not data.asks_matching]
    return Examples(labelled, list(map(example, tested)), rotation.twins is not None, rows, columns, grid)


def _example(data: FactorDataset, item: int, side: str, label: str = "") -> Example:
    content: Any = data.items([item])[0] if data.has_items else None
    if data.has_images:
        return Example(side, label, png_text(content), data.captions([item])[0] if data.asks_matching else "")
    return Example(side, label, text=content[:_LONGEST_TEXT] if isinstance(content, str) else "")
