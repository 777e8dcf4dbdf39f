"""Layers and losses that several built-in methods share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen import kernels


class TunedLinear(nn.Linear):
    """`nn.Linear`, which on a CPU takes the fastest product there is, and tells SOAP its gradient's factors."""

    def forward(self, inputs: Tensor) -> Tensor:
        is_plain_batch = inputs.ndim == 2 and not torch.is_autocast_enabled("cpu")
        if is_plain_batch and kernels.applies(self, inputs, self.in_features, self.out_features):
            from compogen.kernels.products import Affine

            return Affine.apply(inputs, self.weight, self.bias)
        return super().forward(inputs)


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers through these widths, with a ReLU after all but the last."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [TunedLinear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def full_precision(values: Tensor) -> Tensor:
    """Undo autocast's bf16, which is too coarse for sampling and for sums of losses."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def reconstruction_loss(logits: Tensor, images: Tensor) -> Tensor:
    """Binary cross-entropy, summed over an image's pixels and averaged over the batch."""
    return F.binary_cross_entropy_with_logits(full_precision(logits), images, reduction="sum") / len(images)
