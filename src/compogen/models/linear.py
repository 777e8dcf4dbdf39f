"""The built-in bottlenecks' linear layer."""

import torch
from torch import Tensor, nn

from compogen import kernels


class TunedLinear(nn.Linear):
    """`nn.Linear`, with a tuned path."""

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 2 and kernels.applies(self, inputs, self.in_features, self.out_features):
            from compogen.kernels import products

            if products.KERNEL_PAYS and not torch.is_autocast_enabled("cpu"):
                return products.Affine.apply(inputs, self.weight, self.bias)
        return super().forward(inputs)
