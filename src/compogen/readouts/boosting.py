"""Gradient boosting as in scikit-learn: squared error for numbers, and log loss for classes.

The kernels release the GIL, and no result depends on how the work is shared between threads.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from compogen.kernels.trees.columns import SortedColumns, sort_columns
from compogen.kernels.trees.forest import Forest
from compogen.kernels.trees.growing import grow, take_step
from compogen.readouts.problem import Problem
from compogen.threads import threads_from_environment

ROUNDS = 100
LEARNING_RATE = 0.1
_LEAST_STEPS, _LEAST_SCORES = 200_000, 10_000
"""With fewer steps a round, or scores, than these, a thread would spend its time waiting for the GIL."""


def boost(features: np.ndarray, problems: Sequence[Problem]) -> Forest:
    columns = sort_columns(features)
    widths = [problem.n_outputs for problem in problems]
    threads = _threads(at_most=min(len(problems), len(columns.items) * sum(widths) // _LEAST_STEPS))
    groups: list[list[int]] = [[] for _ in range(threads)]
    for index in sorted(range(len(problems)), key=lambda index: -widths[index]):
        min(groups, key=lambda group: sum(widths[member] for member in group)).append(index)
    grown = _side_by_side(lambda group: _grow(columns, [problems[index] for index in group]), groups)
    by_index = dict(zip(chain(*groups), chain(*grown), strict=True))
    return Forest.join([by_index[index] for index in range(len(problems))])


def scores_of(forests: Sequence[Forest], features: np.ndarray) -> list[np.ndarray]:
    """In one pass over the features."""
    joined = Forest.join(forests)
    shares = np.array_split(features, _threads(at_most=len(features) * len(joined.start) // _LEAST_SCORES))
    scores = np.vstack(_side_by_side(joined.scores, shares))
    return np.split(scores, np.cumsum([len(forest.start) for forest in forests[:-1]], dtype=int), axis=1)


def _threads(*, at_most: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(threads_from_environment() or cores, at_most))


def _side_by_side(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    if len(jobs) == 1:
        return [function(jobs[0])]
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(function, jobs))


def _grow(columns: SortedColumns, problems: Sequence[Problem]) -> list[Forest]:
    """A forest for each problem. They grow together, since one walk along a feature serves eight nodes."""
    widths = np.array([problem.n_outputs for problem in problems])
    outputs = [slice(stop - width, stop) for width, stop in zip(widths, np.cumsum(widths), strict=True)]
    start = np.concatenate([_first_scores(problem) for problem in problems])
    # Friedman's multinomial step is shortened by (K - 1) / K.
    rates = LEARNING_RATE * np.repeat(np.where(widths > 1, (widths - 1) / widths, 1.0), widths)
    # A tree's draw depends only on its place in its own problem, and so does its result.
    draws = ROUNDS * np.concatenate([np.arange(width) for width in widths])

    gains = np.zeros((len(start), len(columns.values)))
    scores = np.repeat(start[:, None], columns.values.shape[1], axis=1)
    residuals, curvatures = np.empty_like(scores), np.ones_like(scores)
    rounds = []
    for index in range(ROUNDS):
        for problem, own in zip(problems, outputs, strict=True):
            _differentiate(problem, scores[own], residuals[own], curvatures[own])
        features, thresholds, members, bounds = grow(columns, residuals, draws + index, gains)
        rounds.append(
            (features, thresholds, take_step(members, bounds, residuals, curvatures, rates, scores))
        )

    features, thresholds, values = (np.stack(part, axis=1) for part in zip(*rounds, strict=True))
    return [
        Forest(start[own], features[own], thresholds[own], values[own], gains[own].sum(axis=0)[None])
        for own in outputs
    ]


def _first_scores(problem: Problem) -> np.ndarray:
    if problem.classes is None:
        return problem.labels.mean(keepdims=True)
    log_counts = np.log(np.bincount(problem.labels))
    return np.diff(log_counts) if problem.n_outputs == 1 else log_counts - log_counts.mean()


def _differentiate(
    problem: Problem, scores: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
) -> None:
    """Write the loss's negative gradient, and its second derivative where that is not 1."""
    if problem.classes is None:
        np.subtract(problem.labels, scores, out=residuals)
        return
    if problem.n_outputs == 1:
        probabilities = np.exp(-np.logaddexp(0, -scores))
        np.subtract(problem.labels, probabilities, out=residuals)
    else:
        probabilities = scores - scores.max(axis=0)
        np.exp(probabilities, out=probabilities)
        probabilities /= probabilities.sum(axis=0)
        np.negative(probabilities, out=residuals)
        residuals[problem.labels, np.arange(len(problem.labels))] += 1
    np.subtract(1, probabilities, out=curvatures)
    curvatures *= probabilities
