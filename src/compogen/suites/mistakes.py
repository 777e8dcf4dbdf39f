"""Why a model fails a task, as far as its predictions tell."""

from typing import NamedTuple

import numpy as np

from compogen.data.splits.rotate import TRAIN
from compogen.suites.evidence import examiner
from compogen.suites.standings import Standing
from compogen.suites.suite import Task

SOLVED = 0.95
_LISTED_CELLS = 3


class Mistakes(NamedTuple):
    verdict: str
    """Empty where the task has no `seen`."""
    facts: list[str]
    by_cell: np.ndarray
    """Each cell's score, over the seeds that test it. NaN where none does."""


def mistakes(one: Standing, task: Task) -> Mistakes | None:
    marker, seeds = examiner(task), one.marked.get(task.name)
    keys = [key for seed in seeds or () if (key := marker.key(seed))]
    if not seeds or not keys:
        return None
    sides, truth = [key.kind.rotation.cells for key in keys], np.concatenate([key.truth for key in keys])
    shape = sides[0].shape
    cells = np.ravel_multi_index(tuple(truth.T), shape)
    counts = np.concatenate([each.counts for each in seeds.values() if each.counts is not None])
    with np.errstate(invalid="ignore"):
        by_cell = np.bincount(cells, counts, sides[0].size) / np.bincount(cells, minlength=sides[0].size)
    levels = [marker.data.column(target).factor.levels for target in task.targets]

    def cell_name(cell: int) -> str:
        return " + ".join(names[index] for names, index in zip(levels, divmod(cell, shape[1]), strict=True))

    facts, answers = [], None
    if predicted := [each.predictions for each in seeds.values() if each.predictions is not None]:
        given = np.concatenate(predicted).astype(np.int64)
        answers = np.where((given < shape).all(axis=1), given[:, 0] * shape[1] + given[:, 1], -1)
        is_trained = np.repeat(
            [side.ravel() == TRAIN for side in sides], [len(key.items) for key in keys], axis=0
        )
        is_trained = is_trained[np.arange(len(answers)), answers] & (answers >= 0)
        facts = _facts(task, truth, given, is_trained, has_twins=keys[0].kind.rotation.twins is not None)
    worst = []
    for cell in np.argsort(by_cell, kind="stable")[:_LISTED_CELLS].tolist():
        if by_cell[cell] < 1:
            wrong = [] if answers is None else answers[(cells == cell) & (answers != cell) & (answers >= 0)]
            taken_for = f" → {cell_name(int(np.bincount(wrong).argmax()))}" if len(wrong) else ""
            worst.append(cell_name(cell) + taken_for)
    if worst:
        lowest = np.nanmin(by_cell)
        n_worst = np.count_nonzero(by_cell == lowest)
        lead = (
            f"{n_worst} cells score {lowest:.2f}, such as"
            if n_worst > _LISTED_CELLS
            else "Its worst cells are"
        )
        facts.append(f"{lead} {'; '.join(worst)}.")
    seen = one.seen.get(task.name)
    return Mistakes(
        _verdict(one.scores[task.name].mean, seen.mean) if seen else "", facts, by_cell.reshape(shape)
    )


def _verdict(score: float, seen: float) -> str:
    """Of what a model loses, 1 − seen is lost with every cell labelled, and seen − score by holding cells out.

    >>> _verdict(0.3, 0.9), _verdict(0.3, 0.4)
    ('It mainly fails to compose the targets.', 'It mainly fails to see the targets.')
    """
    if score >= SOLVED:
        return "It solves this task."
    if seen - score > 1 - seen:
        return "It mainly fails to compose the targets."
    return "It mainly fails to see the targets."


def _facts(
    task: Task, truth: np.ndarray, given: np.ndarray, is_trained: np.ndarray, *, has_twins: bool
) -> list[str]:
    is_right = truth == given
    if not (is_wrong := ~is_right.all(axis=1)).any():
        return []
    first, second = (
        f"{name.replace('_', ' ')} right in {share:.0%}"
        for name, share in zip(task.targets, is_right.mean(axis=0), strict=True)
    )
    kinds = f"Of its wrong answers, {is_trained[is_wrong].mean():.0%} name a labelled cell"
    if has_twins:
        kinds += f", and {(truth == given[:, ::-1]).all(axis=1)[is_wrong].mean():.0%} swap the two targets"
    return [f"It gets {first} of the items, and {second}.", f"{kinds}."]
