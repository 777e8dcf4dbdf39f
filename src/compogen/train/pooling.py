"""Separate learning rates for what the parts of a weight have in common, and for what sets them apart."""

from collections.abc import Iterable

from torch import Tensor

from compogen.train.adam import Optimiser


class PooledRates:
    """An `Optimiser` that rescales another's steps on some weights, whose axis 1 runs over their parts.

    A step's mean over the parts is multiplied by `pooled_rate`, and the rest by `cell_rate`. Rescaling the
    gradient would not do: Adam's normalisation undoes that.
    """

    def __init__(
        self, optimiser: Optimiser, weights: Iterable[Tensor], *, pooled_rate: float, cell_rate: float
    ) -> None:
        self._optimiser = optimiser
        self._weights = list(weights)
        self._pooled_rate, self._cell_rate = pooled_rate, cell_rate

    def step(self) -> None:
        earlier = [weight.clone() for weight in self._weights]
        self._optimiser.step()
        for weight, before in zip(self._weights, earlier, strict=True):
            change = weight.sub_(before)
            common = change.mean(dim=1, keepdim=True)
            change.mul_(self._cell_rate).add_(common, alpha=self._pooled_rate - self._cell_rate).add_(before)

    def after_step(self, step: int) -> None:
        self._optimiser.after_step(step)

    def state(self) -> dict[str, Tensor]:
        return self._optimiser.state()
