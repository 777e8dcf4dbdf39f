"""Gradient boosting as in scikit-learn: squared error for numbers, and log loss for classes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from compogen.kernels.trees.columns import SortedColumns, sort_columns
from compogen.kernels.trees.growing import Grower
from compogen.readouts.problem import Problem
from compogen.readouts.trees.forest import Forest
from compogen.readouts.trees.sharing import balanced_groups, side_by_side, threads_for

ROUNDS = 100
LEARNING_RATE = 0.1
_LEAST_STEPS = 200_000
"""With fewer steps a round than this, a thread would spend its time waiting for the GIL."""


def boost(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Forest:
    columns = sort_columns(features.take(varying, axis=1))
    widths = [problem.n_outputs for problem in problems]
    groups = balanced_groups(widths, threads_for(len(columns.items) * sum(widths), least_each=_LEAST_STEPS))
    grown = side_by_side(lambda group: _grow(columns, [problems[index] for index in group]), groups)
    by_index = dict(zip(chain(*groups), chain(*grown), strict=True))
    forest = Forest.join([by_index[index] for index in range(len(problems))])

    importances = np.zeros((len(problems), features.shape[1]))
    importances[:, varying] = forest.importances
    return replace(forest, features=varying[forest.features], importances=importances)


def _grow(columns: SortedColumns, problems: Sequence[Problem]) -> list[Forest]:
    """A forest for each problem. They grow together, since one walk along a feature serves eight nodes."""
    widths = np.array([problem.n_outputs for problem in problems])
    outputs = [slice(stop - width, stop) for width, stop in zip(widths, np.cumsum(widths), strict=True)]
    start = np.concatenate([_first_scores(problem) for problem in problems])
    # Friedman's multinomial step is shortened by (K - 1) / K.
    rates = LEARNING_RATE * np.repeat(np.where(widths > 1, (widths - 1) / widths, 1.0), widths)
    # A tree's draw depends only on its place in its own problem, and so does its result.
    draws = ROUNDS * np.concatenate([np.arange(width) for width in widths])

    grower = Grower(columns, len(start))
    scores = np.repeat(start[:, None], columns.values.shape[1], axis=1)
    residuals, curvatures = np.empty_like(scores), np.ones_like(scores)
    rounds = []
    for index in range(ROUNDS):
        for problem, own in zip(problems, outputs, strict=True):
            _differentiate(problem, scores[own], residuals[own], curvatures[own])
        features, thresholds = grower.grow(residuals, draws + index)
        rounds.append((features, thresholds, grower.take_step(residuals, curvatures, rates, scores)))

    features, thresholds, values = (np.stack(part, axis=1) for part in zip(*rounds, strict=True))
    return [
        Forest(
            start[own], features[own], thresholds[own], values[own], grower.importances[own].sum(axis=0)[None]
        )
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
