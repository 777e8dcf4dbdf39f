"""The same solver for hundreds of classes, where each step of conjugate gradients is a large matrix product."""

import numpy as np

from compogen.readouts.softmax import Preconditioner, SoftmaxRegression

_LEAST_CLASSES = 32
_LEAST_COST = 2e7
_FOLD_BUDGET = 4e9
"""The cost of one fold's solve at one C. Each starts from the last, so what one leaves, the next makes up."""
_FINAL_BUDGET = 1e11
_LEAST_STEPS = 10
_HEAVY_ITEMS = 16


def is_large(design: np.ndarray, labels: np.ndarray) -> bool:
    return labels.max() + 1 >= _LEAST_CLASSES and _step_cost(design, labels) >= _LEAST_COST


def _step_cost(design: np.ndarray, labels: np.ndarray) -> int:
    """In multiplications. Going over the logits costs as much as a hundred columns."""
    return int(labels.max() + 1) * len(design) * (design.shape[1] + 100)


class ManyClassRegression(SoftmaxRegression):
    """Takes fewer steps, and within a budget."""

    def _allowance(self, final: bool) -> int:
        steps = max(_LEAST_STEPS, _FOLD_BUDGET / _step_cost(self._design, self._labels))
        return int(steps * (_FINAL_BUDGET / _FOLD_BUDGET if final else 1))

    def _is_settled(self, change: np.ndarray, gain: np.ndarray, final: bool) -> bool:
        """Most logits are those of hopeless classes, which take long to settle and decide nothing."""
        return bool(gain.max() <= (1e-4 if final else 1e-2))

    def _preconditioner(self, penalty: np.ndarray, curvature: np.ndarray) -> Preconditioner:
        """A class's curvature comes mostly from a few items: its own, and those most like them.

        Woodbury's identity takes those exactly, and the diagonal stands for the rest.
        """
        heavy = np.argpartition(curvature, -_HEAVY_ITEMS, axis=2)[..., -_HEAVY_ITEMS:]
        loads = np.take_along_axis(curvature, heavy, axis=2)
        # A little of them stays in the diagonal, which keeps the identity within float32's digits.
        np.put_along_axis(curvature, heavy, loads / 100, axis=2)
        root = self._working(np.sqrt(self._inverse_diagonal(penalty, curvature)))
        rows = self._working_design[heavy]
        rows *= root[:, :, None]
        rows *= self._working(np.sqrt(loads))[..., None]
        inverses = self._working(np.linalg.inv(rows @ rows.swapaxes(2, 3) + np.eye(_HEAVY_ITEMS)))
        present = self._working(self._present[..., None])

        def precondition(residual: np.ndarray) -> np.ndarray:
            scaled = residual * root
            scaled -= ((inverses @ (rows @ scaled[..., None])).swapaxes(2, 3) @ rows)[:, :, 0]
            scaled *= root
            # The classes' weights must keep their sum at zero.
            return present * (scaled - scaled.sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True))

        return precondition
