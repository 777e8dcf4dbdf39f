"""The default readout: a linear one whose score does not depend on the features' scale, offset or rotation.

Its penalties follow the principal axes: from one that flattens the longest to one that leaves the shortest free.
One penalty serves all columns, since a scale for each would make a rotation matter, and magnify a ReLU's rare columns.
"""

import math
from functools import partial

import numpy as np

from compogen.readouts.axes import PrincipalAxes
from compogen.readouts.linear import linear_scores, solve_on_axes
from compogen.readouts.path import LOG_WEAKEST, PenaltyPath
from compogen.readouts.problem import OnAxes, Readout
from compogen.readouts.ridge import left_out_errors

_LOG_C_STEP = math.log(10)
_FOLD_TOLERANCE = 0.1
"""The folds only rank the penalties, by a smooth score, so their logits need few digits."""
_TEMPERATURES = np.logspace(-3, 2, 16, dtype=np.float32)


def _regress(axes: PrincipalAxes, targets: list[np.ndarray]) -> list[OnAxes]:
    """Ridge regression, with α chosen by leaving one item out."""
    unit, fits = axes.lengths[0], []
    lengths = axes.lengths / unit
    alphas = 10 ** np.arange(3, 2 * np.log10(lengths[-1]) - 6.1, -0.25)
    for target, errors in zip(targets, left_out_errors(axes, targets, alphas), strict=True):
        shrunk = lengths / (lengths**2 + alphas[errors.argmin()])
        weights = shrunk * ((target - target.mean()) @ axes.basis) / unit
        fits.append(OnAxes(weights[:, None], target.mean(keepdims=True), []))
    return fits


def _classify(axes: PrincipalAxes, labels: np.ndarray) -> OnAxes:
    """Logistic regression, with the weakest penalty whose held-out error is within a standard error of the least.

    Folds have fewer labels than the final fit, so they favour too strong a penalty. And on learned features,
    too strong a penalty costs far more accuracy than too weak a one.
    """
    path, stages, errors = PenaltyPath(axes, labels), [], []
    for stage in path.follow(np.arange(0, LOG_WEAKEST + path.log_spread, _LOG_C_STEP), _FOLD_TOLERANCE):
        stages.append(stage)
        errors.append(_calibrated_errors(stage.logits, labels) * path.learnable)
        if stage.saturated:
            break
    excess = np.array(errors) - min(errors, key=np.sum)
    is_close = excess.mean(axis=1) <= excess.std(axis=1) / math.sqrt(len(labels))
    return path.refit(stages[np.flatnonzero(is_close)[-1]])


def _calibrated_errors(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each item's Brier score, at the temperature that makes their sum least.

    Accuracy moves in jumps, and so chooses badly from few labels. The plain Brier score is smooth, but it punishes
    a weak penalty for being overconfident, which costs no accuracy. The temperature takes that out.
    """
    shifted = np.maximum(logits - logits.max(axis=1, keepdims=True), -1e6).T.astype(np.float32, order="C")

    def errors_at(temperature: float) -> np.ndarray:
        odds = np.exp(np.maximum(shifted / temperature, -30))
        misses = odds / odds.sum(axis=0)
        misses[labels, np.arange(len(labels))] -= 1
        return np.einsum("ki,ki->i", misses, misses).astype(np.float64)

    return min(map(errors_at, _TEMPERATURES), key=np.sum)


_SUMMARY = (
    "A linear readout whose score does not depend on the features' units, so that models can be compared."
)
_solve = partial(solve_on_axes, regress=_regress, classify=_classify, any_scale=True)
READOUT = Readout("probe", _SUMMARY, _solve, linear_scores)
