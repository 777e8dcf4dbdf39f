"""A Newton step of multinomial logistic regression from its whole Hessian, at a cost that ignores its condition."""

import numpy as np

_DAMPING = 1e-12
"""Of the Hessian's diagonal, so that rounding cannot make it singular. It does not move the optimum."""


def cost_of_step(n_classes: int, n_columns: int, n_items: int) -> float:
    """In multiplications."""
    unknowns = (n_classes - 1) * n_columns
    return n_items * unknowns * (unknowns + n_columns) / 2 + unknowns**3 / 3


def exact_step(
    design: np.ndarray, gradient: np.ndarray, probabilities: np.ndarray, emphasis: np.ndarray
) -> np.ndarray:
    """For one subset: classes × columns, like the gradient, with a sum of zero over the classes.

    The unknowns are each class's weights less the last class's. The intercepts are damped as if they had the
    penalty too, since that of a class which the subset lacks has no curvature.
    """
    counted = emphasis > 0
    design, probabilities, emphasis = design[counted], probabilities[:, counted], emphasis[counted]
    n_classes, n_columns = gradient.shape
    free = n_classes - 1
    penalty = np.eye(free) - 1 / n_classes
    hessian = np.empty((free, n_columns, free, n_columns))
    for row in range(free):
        curvatures = -emphasis * probabilities[row] * probabilities
        # Not p (1 - p), which rounds to zero before the other classes' terms do.
        curvatures[row] = -np.delete(curvatures, row, axis=0).sum(axis=0)
        for column in range(row + 1):
            block = (design.T * curvatures[column]) @ design
            block[np.diag_indices(n_columns)] += penalty[row, column]
            hessian[row, :, column] = hessian[column, :, row] = block
    matrix = hessian.reshape(free * n_columns, -1)
    matrix[np.diag_indices(len(matrix))] *= 1 + _DAMPING
    step = np.zeros_like(gradient)
    step[:free] = np.linalg.solve(matrix, -gradient[:free].ravel()).reshape(free, -1)
    return step - step.mean(axis=0)
