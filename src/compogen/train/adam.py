"""Fused Adam, with all of its state in place from the start."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam


def clip_gradients(parameters: Iterable[Tensor], limit: float) -> Tensor | float:
    """Shorten the joint gradient to a norm of at most `limit`, unless that is 0. Return what it was multiplied by."""
    if not limit:
        return 1.0
    return (limit / (torch.nn.utils.clip_grad_norm_(parameters, limit) + 1e-6)).clamp(max=1)


class Adam:
    """PyTorch's fused Adam. `learning_rate` is a tensor on the parameters' device, which a schedule refills.

    Its state exists before the first step and only changes in place, so a checkpoint is restored by copying,
    and a CUDA graph stays valid. `torch.optim.Adam` makes its state late, and takes seconds to import the compiler.
    """

    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        learning_rate: Tensor,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        self._parameters = dict(parameters)
        self._learning_rate = learning_rate
        self._betas = betas
        self._means = {name: torch.zeros_like(part) for name, part in parameters.items()}
        self._mean_squares = {name: torch.zeros_like(part) for name, part in parameters.items()}
        self._steps = {name: part.new_zeros((), dtype=torch.float32) for name, part in parameters.items()}

    @torch.no_grad()
    def step(self, clip: float = 0) -> None:
        clip_gradients(self._parameters.values(), clip)
        gradients = {name: part.grad for name, part in self._parameters.items() if part.grad is not None}
        adam(
            params=[self._parameters[name] for name in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self._means[name] for name in gradients],
            exp_avg_sqs=[self._mean_squares[name] for name in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self._steps[name] for name in gradients],
            fused=True,
            capturable=self._learning_rate.is_cuda,
            lr=self._learning_rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def after_step(self, step: int) -> None:
        """Do occasional work outside the CUDA graph. SOAP has some, and Adam none."""

    def moments(self, name: str) -> tuple[Tensor, Tensor]:
        """The running means of one parameter's gradient, and of its square."""
        return self._means[name], self._mean_squares[name]

    def state(self) -> dict[str, Tensor]:
        parts = {"step": self._steps, "exp_avg": self._means, "exp_avg_sq": self._mean_squares}
        return {f"{name}/{part}": tensors[name] for part, tensors in parts.items() for name in tensors}
