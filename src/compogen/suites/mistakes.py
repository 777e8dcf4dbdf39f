"""Why a model fails a task, as far as its predictions tell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compogen.data.splits.rotate import TRAIN
from compogen.suites.evidence import PROBES, AnswerKey, examiner
from compogen.suites.standings import Standing
from compogen.suites.suite import Task

SOLVED = 0.95
_LISTED_CELLS = 3


class Mistakes(NamedTuple):
    verdict: str
    facts: list[str]
    by_cell: np.ndarray
    """Each cell's score, over the seeds that test it. NaN where none does."""


def mistakes(one: Standing, task: Task) -> Mistakes | None:
    marker, seeds = examiner(task), one.marked[task.name]
    if not (keys := [key for seed in seeds if (key := marker.key(seed))]):
        return None
    truth, shape = np.concatenate([key.truth for key in keys]), keys[0].kind.rotation.cells.shape
    cells = truth[:, 0] * shape[1] + truth[:, 1]
    counts = np.concatenate([each.counts for each in seeds.values() if each.counts is not None])
    with np.errstate(invalid="ignore"):
        by_cell = np.bincount(cells, counts, shape[0] * shape[1]) / np.bincount(
            cells, None, shape[0] * shape[1]
        )
    facts: list[str] = []
    answers, mixed_up = cells, 0.0
    if predicted := [each.predictions for each in seeds.values() if each.predictions is not None]:
        given = np.concatenate(predicted).astype(np.int64)
        answers = np.where((given < shape).all(axis=1), given[:, 0] * shape[1] + given[:, 1], -1)
        if (answers != cells).any():
            facts, mixed_up = _of_wrong_answers(keys, truth, given, answers)
    if np.nanmin(by_cell) < 1:
        levels = [marker.data.column(target).factor.levels for target in task.targets]
        facts.append(_worst_cells(by_cell, cells, answers, levels))
    means = {name: by_task[task.name].mean for name, by_task in one.samples.items() if task.name in by_task}
    return Mistakes(_verdict(means, mixed_up), facts, by_cell.reshape(shape))


def _verdict(means: dict[str, float], mixed_up: float) -> str:
    """Of what a model loses, 1 − seen is lost with every cell labelled, and seen − score by holding cells out.

    >>> _verdict({"score": 0.3, "seen": 0.9}, 0), _verdict({"score": 0.3, "seen": 0.4}, 0)
    ('It mainly fails to compose the targets.', 'It mainly fails to see the targets.')
    """
    if means["score"] >= SOLVED:
        return "It solves this task."
    if "seen" not in means:
        if not means.keys() >= set(PROBES):
            return ""
        if weak := [name.split()[0] for name in PROBES if means[name] < 0.5]:
            return f"A probe gets under half right from its {' or its '.join(weak)} features."
        return "Probes find the targets in both towers, so it mainly fails to align the two."
    if means["seen"] - means["score"] > 1 - means["seen"]:
        return "It mainly fails to compose the targets."
    return f"It mainly fails to see {'which class goes where' if mixed_up > 0.5 else 'the targets'}."


def _of_wrong_answers(
    keys: Sequence[AnswerKey], truth: np.ndarray, given: np.ndarray, answers: np.ndarray
) -> tuple[list[str], float]:
    """Sentences; and with twins, the share of wrong answers that use the item's own classes in the wrong places."""
    rotation, is_right = keys[0].kind.rotation, truth == given
    is_wrong = ~is_right.all(axis=1)
    first, second = (
        f"{name.replace('_', ' ')} right in {share:.0%}"
        for name, share in zip(rotation.targets, is_right.mean(axis=0), strict=True)
    )
    seed_of = np.repeat(np.arange(len(keys)), [len(key.items) for key in keys])
    sides = np.array([key.kind.rotation.cells.ravel() for key in keys])
    is_labelled = (sides[seed_of, answers] == TRAIN) & (answers >= 0)
    kinds, mixed_up = f"Of its wrong answers, {is_labelled[is_wrong].mean():.0%} name a labelled cell", 0.0
    if rotation.twins is not None:
        mixed_up = float((is_right | (truth[:, ::-1] == given)).all(axis=1)[is_wrong].mean())
        kinds += f", and {mixed_up:.0%} have the item's own classes, swapped or doubled"
    return [f"It gets {first} of the items, and {second}.", f"{kinds}."], mixed_up


def _worst_cells(
    by_cell: np.ndarray, cells: np.ndarray, answers: np.ndarray, levels: Sequence[Sequence[str]]
) -> str:
    def named(cell: int) -> str:
        row, column = divmod(cell, len(levels[1]))
        return f"{levels[0][row]} + {levels[1][column]}"

    listed = []
    for cell in np.argsort(by_cell, kind="stable")[:_LISTED_CELLS].tolist():
        wrong = answers[(cells == cell) & (answers != cell) & (answers >= 0)]
        if by_cell[cell] < 1:
            listed.append(
                named(cell) + (f" → {named(int(np.bincount(wrong).argmax()))}" if len(wrong) else "")
            )
    lowest = np.nanmin(by_cell)
    n_worst = np.count_nonzero(by_cell == lowest)
    lead = (
        f"{n_worst} cells score {lowest:.2f}, such as" if n_worst > _LISTED_CELLS else "Its worst cells are"
    )
    return f"{lead} {'; '.join(listed)}."
