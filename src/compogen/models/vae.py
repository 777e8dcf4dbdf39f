"""The β-VAE (Higgins et al., 2017): loss = reconstruction + β·KL(q(z|x) ‖ p(z))."""

from collections.abc import Sequence

import torch
from torch import Tensor

from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.layers import full_precision, perceptron


def gaussian_kl(mean: Tensor, log_var: Tensor) -> Tensor:
    """KL(q(z|x) ‖ N(0, I)), averaged over the batch."""
    return (mean.square() + log_var.exp() - log_var - 1).sum(dim=1).mean() / 2


class BetaVAE(Bottleneck):
    """q(z|x) is a diagonal Gaussian, and p(z) the standard one. It samples in training at every β, 0 too."""

    capturable = True

    def __init__(self, features: int, *, mlp: Sequence[int], beta: float, latents: int) -> None:
        super().__init__(features)
        self.beta = beta
        self.to_gaussians = perceptron([features, *mlp, 2 * latents])
        self.to_features = perceptron([latents, *reversed(mlp), features])

    def forward(self, pre: Tensor) -> Encoded:
        mean, log_var = full_precision(self.to_gaussians(pre)).chunk(2, dim=1)
        z = mean
        if self.training:
            z = mean + (log_var / 2).exp() * torch.randn_like(mean, memory_format=torch.contiguous_format)
        loss, diagnostics = self.penalty(z, mean, log_var)
        return Encoded(latent=mean, post=self.decode(z), loss=loss, diagnostics=diagnostics)

    def decode(self, latent: Tensor) -> Tensor:
        return self.to_features(latent)

    def penalty(self, z: Tensor, mean: Tensor, log_var: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The term added to the reconstruction loss, and its unweighted parts."""
        kl = gaussian_kl(mean, log_var)
        return self.beta * kl, {"kl": kl}
