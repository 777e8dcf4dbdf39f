"""Decoupled weight decay (Loshchilov and Hutter, ICLR 2019), around any optimiser."""

from collections.abc import Iterable

import torch
from torch import Tensor

from compogen.train.adam import Optimiser


class WeightDecay:
    """An `Optimiser` that shrinks the weights before another's step. Biases and gains are left alone."""

    def __init__(
        self, optimiser: Optimiser, parameters: Iterable[Tensor], learning_rate: Tensor, decay: float
    ) -> None:
        self._optimiser = optimiser
        self._weights = [parameter for parameter in parameters if parameter.ndim > 1]
        self._learning_rate, self._decay = learning_rate, decay

    @torch.no_grad()
    def step(self) -> None:
        kept = 1 - self._decay * self._learning_rate
        for weight in self._weights:
            weight.mul_(kept)
        self._optimiser.step()

    def after_step(self, step: int) -> None:
        self._optimiser.after_step(step)

    def state(self) -> dict[str, Tensor]:
        return self._optimiser.state()
