"""Logistic regression, with C chosen by accuracy over stratified folds."""

import math
from collections.abc import Iterator

import numpy as np

from compogen.readouts.axes import PrincipalAxes
from compogen.readouts.folds import stratified_folds
from compogen.readouts.softmax import SoftmaxRegression

CS = np.logspace(-4, 4, 10)
_LOG_STEP = math.log(CS[1] / CS[0])
_LOG_WEAKEST = math.log(1e12)
"""C times the shortest axis squared stops here: a weaker penalty would be lost in the loss's rounding."""
_LOG_EASY_START = math.log(1e3)
"""Where C times the longest axis squared is no more than this, the fit is easy from a cold start."""
_FOLD_TOLERANCE = 1e-2
_FINAL_TOLERANCE = 1e-5


def fit_logistic(axes: PrincipalAxes, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """The weights on the axes (axes × outputs), the intercepts, and a caveat if there is one."""
    binary = labels.max() == 1
    # The solver works on coordinates whose longest axis is 1, with C scaled to match. It has a row of
    # weights for each class, and with two classes that halves the usual penalty on the log odds.
    unit = float(axes.lengths[0])
    log_cs = np.log(CS / 2 if binary else CS) + 2 * math.log(unit)
    log_cs = np.clip(log_cs, -200, _LOG_WEAKEST + 2 * math.log(unit / axes.lengths[-1]))
    design = np.column_stack([axes.coordinates / unit, np.full(len(labels), len(labels) ** -0.5)])

    held_out = stratified_folds(labels)
    folds = SoftmaxRegression(design, labels, ~held_out)
    best_accuracy, best_log_c, start = -1.0, log_cs[0], folds.weights
    for log_c, weights in _follow_path(folds, np.unique(log_cs)):
        right = (folds.logits(weights).argmax(axis=1) == labels) & held_out
        accuracy = (right.sum(axis=1) / held_out.sum(axis=1)).mean()
        # The margin keeps rounding from undoing the rule that ties go to the smallest C.
        if accuracy > best_accuracy + 1e-12:
            best_accuracy, best_log_c, start = accuracy, log_c, weights
        if accuracy == 1:
            break

    final = SoftmaxRegression(design, labels, np.ones((1, len(labels)), dtype=bool))
    converged = final.solve(math.exp(best_log_c), start.mean(axis=0, keepdims=True), _FINAL_TOLERANCE)
    weights = final.weights[0]
    if binary:
        weights = weights[1:] - weights[:1]

    caveat = ""
    if not converged:
        caveat = "logistic regression stopped short of its optimum"
    elif log_cs[-1] < 0:
        caveat = "the features vary so little that even the largest C flattens the fit; scale them up"
    return weights[:, :-1].T / unit, weights[:, -1] * design[0, -1], caveat


def _follow_path(model: SoftmaxRegression, log_cs: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """The solution at each C in turn, each started from those before it."""
    approach = np.arange(log_cs[0] - _LOG_STEP, _LOG_EASY_START - _LOG_STEP, -_LOG_STEP)[::-1]
    before = model.weights
    for index, log_c in enumerate([*approach, *log_cs]):
        # Once the classes are separated, the weights grow in step with log C.
        last, c = model.weights, math.exp(log_c)
        model.solve(c, model.better_of(c, last, 2 * last - before), _FOLD_TOLERANCE)
        before = last
        if index >= len(approach):
            yield float(log_c), model.weights
