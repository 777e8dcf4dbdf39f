"""The paper's logistic regression, with C chosen by accuracy over stratified folds."""

import math

import numpy as np

from compogen.readouts.axes import PrincipalAxes
from compogen.readouts.path import LOG_WEAKEST, PenaltyPath
from compogen.readouts.problem import OnAxes
from compogen.readouts.ridge import COSTLY, HELD_BACK

CS = np.logspace(-4, 4, 10)
_LOG_STEP = math.log(CS[1] / CS[0])


def fit_logistic(axes: PrincipalAxes, labels: np.ndarray) -> OnAxes:
    path = PenaltyPath(axes, labels)
    # The solver has a row of weights for each class, and with two classes that halves the usual penalty.
    grid = np.log(CS / 2 if labels.max() == 1 else CS) + 2 * math.log(axes.lengths[0])
    grid = np.unique(np.clip(grid, -200, LOG_WEAKEST + path.log_spread))
    # The path starts where the fit is easy, and goes on past the grid to learn what the grid costs.
    stronger = np.arange(grid[0] - _LOG_STEP, 0, -_LOG_STEP)[::-1]
    weaker = np.arange(max(grid[-1] + _LOG_STEP, 0), LOG_WEAKEST + _LOG_STEP, _LOG_STEP)

    best, best_accuracy, highest = None, -1.0, 0.0
    for stage in path.follow([*stronger, *grid, *weaker]):
        accuracy = path.mean_over_folds(stage.logits.argmax(axis=1) == labels)
        # The margin keeps rounding from undoing the rule that ties go to the smallest C.
        if stage.log_c in grid and accuracy > best_accuracy + 1e-12:
            best, best_accuracy = stage, accuracy
        highest = max(highest, accuracy)
        is_last = stage.log_c >= grid[-1] and (stage.saturated or stage.log_c >= LOG_WEAKEST)
        if is_last or best_accuracy >= path.mean_over_folds(path.learnable):
            break
    assert best is not None
    fitted = path.refit(best)
    if highest - best_accuracy > max(COSTLY, len(labels) ** -0.5):
        fitted.caveats.append(HELD_BACK)
    return fitted
