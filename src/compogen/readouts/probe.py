"""The linear readout that does not depend on the features' units.

Its penalties are relative to the longest principal axis, and reach from a flat fit to none. That one scale
serves all columns: a scale for each would make a rotation matter, and magnify a ReLU's rare columns.
"""

from collections.abc import Sequence

import numpy as np

from compogen.readouts.axes import PrincipalAxes
from compogen.readouts.linear import linear_scores, solve_on_axes
from compogen.readouts.path import LOG_WEAKEST, PenaltyPath
from compogen.readouts.problem import OnAxes, Problem, Readout, Solution
from compogen.readouts.ridge import WIDE_ALPHAS, left_out_errors

_LOG_CS = np.linspace(0, LOG_WEAKEST, 19)


def _regress(axes: PrincipalAxes, targets: list[np.ndarray]) -> list[OnAxes]:
    """Ridge regression, with α chosen by leaving one item out."""
    unit, fits = axes.lengths[0], []
    lengths = axes.lengths / unit
    for target, errors in zip(targets, left_out_errors(axes, targets, WIDE_ALPHAS), strict=True):
        shrunk = lengths / (lengths**2 + WIDE_ALPHAS[errors.argmin()])
        weights = shrunk * ((target - target.mean()) @ axes.basis) / unit
        fits.append(OnAxes(weights[:, None], target.mean(keepdims=True), []))
    return fits


def _classify(axes: PrincipalAxes, labels: np.ndarray) -> OnAxes:
    """Logistic regression, with C chosen by the Brier score. Accuracy moves in jumps that rounding can tip."""
    path, best = PenaltyPath(axes, labels), None
    for stage in path.follow(_LOG_CS):
        if best is None or stage.brier <= best.brier:
            best = stage
        if stage.saturated:
            break
    assert best is not None
    return path.refit(best)


def _solve(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Solution:
    return solve_on_axes(features, varying, problems, _regress, _classify)


_SUMMARY = (
    "A linear readout whose score does not depend on the features' units, so that models can be compared."
)
READOUT = Readout("probe", _SUMMARY, _solve, linear_scores)
