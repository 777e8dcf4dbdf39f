"""FactorVAE (Kim and Mnih, 2018): a VAE whose total correlation is estimated by a discriminator D.

    loss = reconstruction + KL(q(z|x) ‖ p(z)) + γ·E log(D(z) / (1 − D(z)))

D learns, by cross-entropy, to tell a batch's codes from the same codes with each dimension shuffled. Its loss is
added to the VAE's, and the gradient of each stops at the other's weights, so that one optimiser serves both.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen.models.layers import full_precision
from compogen.models.vae import BetaVAE

HIDDEN_LAYERS = 6


def shuffle_dimensions(z: Tensor) -> Tensor:
    """A sample of Π q(z_d), from one of q(z)."""
    return z.gather(0, torch.rand_like(z).argsort(dim=0))


class FactorVAE(BetaVAE):
    capturable = True

    def __init__(
        self, features: int, *, mlp: Sequence[int], gamma: float, latents: int, discriminator_width: int
    ) -> None:
        super().__init__(features, mlp=mlp, beta=1, latents=latents)
        self.gamma = gamma
        # It gives the logit of D, which is the difference of the paper's two outputs.
        self.discriminator = nn.Sequential()
        for before, after in pairwise([latents, *[discriminator_width] * HIDDEN_LAYERS]):
            self.discriminator.extend([nn.Linear(before, after), nn.LeakyReLU(0.2)])
        self.discriminator.append(nn.Linear(discriminator_width, 1))

    def penalty(self, z: Tensor, mean: Tensor, log_var: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        kl, terms = super().penalty(z, mean, log_var)
        if not self.training:
            return kl, terms
        frozen = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        total_correlation = full_precision(torch.func.functional_call(self.discriminator, frozen, z)).mean()

        codes = torch.stack([z, shuffle_dimensions(z)]).detach()
        joint, shuffled = full_precision(self.discriminator(codes))
        discrimination = (F.softplus(-joint) + F.softplus(shuffled)).mean() / 2
        terms |= {"total_correlation": total_correlation, "discrimination": discrimination}
        return kl + self.gamma * total_correlation + discrimination, terms
