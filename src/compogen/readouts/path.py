"""Logistic regression on stratified folds, followed from strong penalties to weak ones.

C is given by its logarithm, and for features whose longest axis is 1.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from compogen.caveats import Caveat
from compogen.readouts.axes import PrincipalAxes
from compogen.readouts.folds import stratified_folds
from compogen.readouts.many_classes import ManyClassRegression, is_large
from compogen.readouts.problem import OnAxes
from compogen.readouts.softmax import SoftmaxRegression

LOG_WEAKEST = math.log(1e12)
"""A weaker penalty on an axis of length 1 would be lost in the loss's rounding."""


class Stage(NamedTuple):
    """The folds' fits at one C."""

    log_c: float
    weights: np.ndarray
    """Their mean."""
    logits: np.ndarray
    """Items × classes, each from the fold that held the item out."""
    saturated: bool
    """Whether a weaker penalty would change little."""


class PenaltyPath:
    def __init__(self, axes: PrincipalAxes, labels: np.ndarray) -> None:
        self._labels, self._unit = labels, float(axes.lengths[0])
        self.log_spread = 2 * math.log(self._unit / axes.lengths[-1])
        """How much larger C must be for the shortest axis than for the longest."""
        self._design = np.column_stack(
            [axes.coordinates / self._unit, np.full(len(labels), len(labels) ** -0.5)]
        )
        self._large = is_large(self._design, labels)
        self._solver = ManyClassRegression if self._large else SoftmaxRegression
        self._held_out = stratified_folds(labels)
        self.learnable = np.bincount(labels)[labels] > 1
        """False for the only item of a class, since the fold that holds it out never sees that class."""

    def follow(self, log_cs: Iterable[float], tolerance: float = 1e-2) -> Iterator[Stage]:
        # Folds share their matrix products, unless one alone fills the cache.
        groups = np.split(self._held_out, len(self._held_out) if self._large else 1)
        models = [self._solver(self._design, self._labels, ~held_out, tolerance) for held_out in groups]
        before, previous_loss = [model.weights for model in models], math.inf
        items = np.arange(len(self._labels))
        for log_c in log_cs:
            c, latest = math.exp(log_c), [model.weights for model in models]
            for model, last, earlier in zip(models, latest, before, strict=True):
                # Once the classes are separated, the weights grow in step with log C.
                model.solve(c, model.better_of(c, last, 2 * last - earlier), final=False)
            before = latest

            logits = np.concatenate([model.logits(model.weights) for model in models])
            odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -300))
            loss = -np.log((odds[:, self._labels, items] / odds.sum(axis=1))[~self._held_out]).mean()
            separated = loss < 0.01
            unpenalised = log_c > self.log_spread + math.log(100) and loss > 0.99 * previous_loss
            previous_loss = loss
            weights = np.concatenate([model.weights for model in models]).mean(axis=0, keepdims=True)
            yield Stage(
                log_c, weights, logits[self._held_out.argmax(axis=0), :, items], separated or unpenalised
            )

    def refit(self, stage: Stage) -> OnAxes:
        """The fit to all the items, at this stage's C."""
        model = self._solver(self._design, self._labels, np.ones((1, len(self._labels)), dtype=bool))
        converged = model.solve(math.exp(stage.log_c), stage.weights, final=True)
        weights = model.weights[0]
        if len(weights) == 2:
            weights = weights[1:] - weights[:1]
        caveats = [] if converged else [Caveat("readout", "logistic regression stopped short of its optimum")]
        return OnAxes(weights[:, :-1].T / self._unit, weights[:, -1] * self._design[0, -1], caveats)

    def mean_over_folds(self, values: np.ndarray) -> float:
        """The mean over the folds of each one's mean over its held-out items."""
        return float(((values * self._held_out).sum(axis=1) / self._held_out.sum(axis=1)).mean())
