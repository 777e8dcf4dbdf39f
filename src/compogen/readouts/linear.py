"""The paper's linear readout, and the steps that the probe shares with it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from compogen.readouts.axes import PrincipalAxes, resolved_axes
from compogen.readouts.logistic import fit_logistic
from compogen.readouts.problem import OnAxes, Problem, Readout, Solution
from compogen.readouts.ridge import fit_ridge
from compogen.threads import side_by_side

_BLOCK_VALUES = 2**16
_SMALL_DESIGN = 2_000_000
"""Up to this many items × axes, threads serve better on a problem each than on sharing one."""


@dataclass(frozen=True)
class AffineMap:
    weights: np.ndarray
    """Features × outputs."""
    intercepts: np.ndarray


def solve_on_axes(
    features: np.ndarray,
    varying: np.ndarray,
    problems: Sequence[Problem],
    regress: Callable[[PrincipalAxes, list[np.ndarray]], list[OnAxes]],
    classify: Callable[[PrincipalAxes, np.ndarray], OnAxes],
    *,
    any_scale: bool = False,
) -> Solution:
    """Decompose the features once, fit each problem on their axes, and turn the fits into one map."""
    fits: dict[int, OnAxes] = {}
    failures: dict[str, str] = {}

    @contextmanager
    def attempt(step: str, indices: Iterable[int]) -> Iterator[None]:
        try:
            with np.errstate(invalid="raise", divide="raise", over="ignore"):
                yield
        except (np.linalg.LinAlgError, ArithmeticError) as error:
            failures.update({problems[k].name: f"{step} failed: {error}" for k in indices})

    with attempt("the decomposition of the features", range(len(problems))):
        axes = resolved_axes(features.take(varying, axis=1), any_scale=any_scale)
        numbers = {k: problem.labels for k, problem in enumerate(problems) if problem.classes is None}
        with attempt("ridge regression", numbers):
            fits.update(zip(numbers, regress(axes, list(numbers.values())) if numbers else [], strict=True))

        def classify_one(k: int) -> None:
            with attempt("logistic regression", [k]):
                fits[k] = classify(axes, problems[k].labels)

        classes = [k for k in range(len(problems)) if k not in numbers]
        list((map if axes.basis.size > _SMALL_DESIGN else side_by_side)(classify_one, classes))

    if not fits:
        return Solution(None, failures, {})
    solved = [fits[k] for k in sorted(fits)]
    on_varying = axes.to_features(np.hstack([each.weights for each in solved]))
    weights = np.zeros((features.shape[1], on_varying.shape[1]))
    weights[varying] = on_varying
    intercepts = np.concatenate([each.intercepts for each in solved]) - axes.mean @ on_varying
    caveats = {problems[k].name: each.caveats for k, each in fits.items() if each.caveats}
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


def _solve(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Solution:
    return solve_on_axes(features, varying, problems, fit_ridge, fit_logistic)


_SUMMARY = "Ridge or logistic regression, whose fixed penalties make it depend on the features' units."
READOUT = Readout("linear", _SUMMARY, _solve, linear_scores)
