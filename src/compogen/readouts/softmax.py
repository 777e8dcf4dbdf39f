"""Newton's method for multinomial logistic regression, on several subsets of the same items at once.

The subsets share each matrix product. Weights are subsets × classes × columns, and logits are
subsets × classes × items.
"""

from collections.abc import Callable

import numpy as np

from compogen.readouts.hessian import cost_of_step, exact_step

_NEWTON_STEPS = 50
_CONJUGATE_STEPS = 250
_LEAST_PATIENCE = 30
_HALVINGS = 30
_FORCING = 0.2
"""A Newton system counts as solved once its residual has shrunk to this share."""

Preconditioner = Callable[[np.ndarray], np.ndarray]


class SoftmaxRegression:
    """Minimises `‖weights‖² / 2 + C × cross-entropy` on each subset.

    The design's last column is constant, and its weight is not penalised. Conjugate gradients are fast where
    the columns are orthogonal, since they are preconditioned by the Hessian's diagonal. But where the classes
    are barely separable, a few items hold all the curvature: once they cost more than exact steps, those follow.
    """

    def __init__(
        self, design: np.ndarray, labels: np.ndarray, subsets: np.ndarray, tolerance: float = 1e-2
    ) -> None:
        """A fit that is not final stops once a step changes no logit by more than `tolerance`."""
        self._design, self._tolerance = design, tolerance
        self._working_design = self._working(design)
        self._squared_design = design**2
        self._labels = labels
        self._items = np.arange(len(labels))
        self._subsets = subsets[:, None, :].astype(np.float64)
        self._penalised = np.append(np.ones(design.shape[1] - 1), 0.0)

        counts = np.array([np.bincount(labels[subset], minlength=labels.max() + 1) for subset in subsets])
        # The optimal intercept of a class that a subset lacks is minus infinity.
        self._exclusion = np.where(counts > 0, 0.0, -1e100)[..., None]
        self._present = (counts > 0).astype(np.float64)
        log_counts = np.log(np.maximum(counts, 1))
        self.weights = np.zeros((*counts.shape, design.shape[1]))
        self.weights[..., -1] = (log_counts - log_counts.mean(axis=1, keepdims=True)) / design[0, -1]
        self._exact = False

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return _product(weights, self._design.T) + self._exclusion

    def better_of(self, c: float, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each subset, the weights with the lower objective."""
        objectives = [
            self._evaluate(each, self.logits(each), c * self._subsets)[0] for each in (first, second)
        ]
        return np.where(objectives[1] < objectives[0], second, first)

    def solve(self, c: float, start: np.ndarray, *, final: bool) -> bool:
        """Set `weights` to the optimum, and say whether it was reached. Only a final fit needs many digits."""
        steps_left = self._allowance(final)
        weights, logits = start, self.logits(start)
        emphasis = c * self._subsets
        objective, probabilities = self._evaluate(weights, logits, emphasis)
        converged = False
        for _ in range(_NEWTON_STEPS):
            step, taken = self._newton_step(weights, probabilities, emphasis, objective, steps_left)
            steps_left -= taken
            self._exact |= taken >= self._patience()
            change = _product(step, self._design.T)
            size = np.ones_like(objective)
            for _ in range(_HALVINGS):
                trial, probabilities = self._evaluate(weights + size * step, logits + size * change, emphasis)
                worse = trial > objective * (1 + 1e-13)
                if not worse.any():
                    break
                size[worse] /= 2
            else:
                break
            converged = self._is_settled(change, 1 - trial / objective, final)
            weights, logits, objective = weights + size * step, logits + size * change, trial
            if converged or steps_left <= 0:
                break
        self.weights = weights
        return converged

    def _allowance(self, final: bool) -> int:
        """The most steps of conjugate gradients in one solve."""
        return _NEWTON_STEPS * _CONJUGATE_STEPS

    def _patience(self) -> float:
        """The steps of conjugate gradients that cost as much as an exact step.

        Its products run about three times as fast, but it has one for each pair of classes.
        """
        n_classes, (n_items, n_columns) = self._present.shape[1], self._design.shape
        ratio = cost_of_step(n_classes, n_columns, n_items) / (2 * n_classes * n_columns * n_items)
        return max(_LEAST_PATIENCE, ratio / 3, n_classes**2 / 4)

    def _is_settled(self, change: np.ndarray, gain: np.ndarray, final: bool) -> bool:
        """From the last step's change in the logits, and the share of the objective that it removed."""
        return bool(np.abs(change).max() <= (1e-5 if final else self._tolerance))

    def _evaluate(
        self, weights: np.ndarray, logits: np.ndarray, emphasis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's objective, and the probabilities."""
        shifted = logits - logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(shifted, -300))
        own_odds = self._of_true_class(odds)
        rivals = self._without_true_class(odds).sum(axis=1, keepdims=True)
        # At a large C the losses that matter are far smaller than the rounding of 1 + loss.
        losses = np.log1p(rivals + (own_odds - 1)) - self._of_true_class(shifted)
        objective = _dot(weights * self._penalised, weights) / 2 + _dot(emphasis, losses)
        return objective, odds / (own_odds + rivals)

    def _newton_step(
        self,
        weights: np.ndarray,
        probabilities: np.ndarray,
        emphasis: np.ndarray,
        objective: np.ndarray,
        most: int,
    ) -> tuple[np.ndarray, int]:
        """Solve `Hessian @ step = -gradient`, if only roughly, and count the steps of conjugate gradients."""
        errors = self._without_true_class(probabilities)
        errors[:, self._labels, self._items] = -errors.sum(axis=1)
        gradient = weights * self._penalised + _product(emphasis * errors, self._design)
        self._remove_common_shift(gradient)
        if self._exact:
            subsets = zip(gradient, probabilities, emphasis[:, 0], strict=True)
            return np.stack([exact_step(self._design, *subset) for subset in subsets]), 1

        # Over the objective, every term fits the range of float32, whatever C is.
        penalty, weighted = self._penalised / objective, emphasis / objective * probabilities
        precondition = self._preconditioner(penalty, weighted * (1 - probabilities))
        residual, penalty, weighted, probabilities = map(
            self._working, (-gradient / objective, penalty, weighted, probabilities)
        )
        step = np.zeros_like(residual)
        direction = precondition(residual)
        remaining = _dot(residual, direction)
        goal, taken = _FORCING**2 * remaining, 0
        while taken < min(most, _CONJUGATE_STEPS):
            taken += 1
            change = _product(direction, self._working_design.T)
            change -= self._of_true_class(change)
            change -= np.einsum("sij,sij->sj", probabilities, change)[:, None]
            change *= weighted
            image = direction * penalty + _product(change, self._working_design)
            # A subset that has reached its goal waits for the others, or it would go on to chase rounding errors.
            length = _divide(remaining * (remaining > goal), _dot(direction, image))
            step += length * direction
            residual -= length * image
            self._remove_common_shift(residual)
            scaled = precondition(residual)
            previous, remaining = remaining, _dot(residual, scaled)
            if (remaining <= goal).all():
                break
            direction = scaled + _divide(remaining, previous) * direction
        return step.astype(np.float64, copy=False), taken

    def _working(self, values: np.ndarray) -> np.ndarray:
        """Conjugate gradients work in float32. The objective and its gradient stay in float64."""
        narrow = values.clip(-1e30, 1e30).astype(np.float32)
        narrow *= np.abs(narrow) > 1e-30  # smaller ones lead to subnormal numbers, which are very slow
        return narrow

    def _preconditioner(self, penalty: np.ndarray, curvature: np.ndarray) -> Preconditioner:
        inverse = self._working(self._inverse_diagonal(penalty, curvature))
        return lambda residual: residual * inverse

    def _inverse_diagonal(self, penalty: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """One diagonal for all classes keeps their weights' sum at zero, where the optimum lies."""
        shared = curvature.sum(axis=1, keepdims=True) / (curvature.shape[1] - 1)
        diagonal = penalty + _product(shared, self._squared_design)
        return _divide(np.ones_like(diagonal), diagonal)

    def _remove_common_shift(self, residual: np.ndarray) -> None:
        """Raising every intercept alike changes nothing, so rounding along that direction could never be solved."""
        intercepts = residual[..., -1]
        intercepts -= self._present * (intercepts.sum(axis=1) / self._present.sum(axis=1))[:, None]

    def _of_true_class(self, values: np.ndarray) -> np.ndarray:
        return values[:, self._labels, self._items][:, None, :]

    def _without_true_class(self, values: np.ndarray) -> np.ndarray:
        others = values.copy()
        others[:, self._labels, self._items] = 0
        return others


def _product(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`stack @ matrix` as one matrix product, which reads the matrix once."""
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("sij,sij->s", left, right)[:, None, None]


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Zero where the denominator is: that subset has nothing left to do."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
