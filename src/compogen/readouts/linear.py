"""The linear readout: ridge for numbers and logistic regression for classes, on shared principal axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compogen.readouts.axes import principal_axes
from compogen.readouts.logistic import fit_logistic
from compogen.readouts.problem import Problem, Readout, Solution
from compogen.readouts.ridge import fit_ridge

_NUMERICAL_ERRORS = (np.linalg.LinAlgError, ArithmeticError)
_BLOCK_VALUES = 2**16


@dataclass(frozen=True)
class AffineMap:
    weights: np.ndarray
    """Features × outputs."""
    intercepts: np.ndarray


def fit_linear(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Solution:
    solutions: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    failures: dict[str, str] = {}
    caveats: dict[str, str] = {}
    regressions = {problem.name: problem.labels for problem in problems if problem.classes is None}

    with np.errstate(invalid="raise", divide="raise", over="ignore"):
        try:
            axes = principal_axes(features.take(varying, axis=1))
        except _NUMERICAL_ERRORS as error:
            cause = f"the features could not be decomposed: {error}"
            return Solution(None, {problem.name: cause for problem in problems}, caveats)
        try:
            if regressions:
                solutions.update(zip(regressions, fit_ridge(axes, list(regressions.values())), strict=True))
        except _NUMERICAL_ERRORS as error:
            failures |= dict.fromkeys(regressions, f"ridge regression failed: {error}")
        for problem in problems:
            if problem.classes is None:
                continue
            try:
                on_axes, intercepts, caveat = fit_logistic(axes, problem.labels)
            except _NUMERICAL_ERRORS as error:
                failures[problem.name] = f"logistic regression failed: {error}"
                continue
            solutions[problem.name] = on_axes, intercepts
            if caveat:
                caveats[problem.name] = caveat

    solved = [solutions[problem.name] for problem in problems if problem.name in solutions]
    if not solved:
        return Solution(None, failures, caveats)
    on_varying = axes.to_features(np.hstack([on_axes for on_axes, _ in solved]))
    weights = np.zeros((features.shape[1], on_varying.shape[1]))
    weights[varying] = on_varying
    intercepts = np.concatenate([own for _, own in solved]) - axes.mean @ on_varying
    return Solution(AffineMap(weights, intercepts), failures, caveats)


def linear_scores(models: Sequence[AffineMap], features: np.ndarray) -> list[np.ndarray]:
    """Each model's scores, items × outputs, in float64.

    Items go through in blocks that stay in the cache. A matrix product's rounding depends on its shape, so
    every block is full: then an item's scores do not depend on the items that it comes with.
    """
    n_items, n_features = features.shape
    block = np.zeros((32 * max(1, min(32, _BLOCK_VALUES // (32 * n_features))), n_features))
    scores = [np.empty((n_items, len(model.intercepts))) for model in models]
    for start in range(0, n_items, len(block)):
        count = min(len(block), n_items - start)
        block[:count] = features[start : start + count]
        for model, own in zip(models, scores, strict=True):
            own[start : start + count] = (block @ model.weights)[:count]
    return [own + model.intercepts for model, own in zip(models, scores, strict=True)]


_SUMMARY = "Ridge or logistic regression. A high score means that the factors are laid out plainly."
READOUT = Readout("linear", _SUMMARY, fit_linear, linear_scores)
