"""The quantised-latent autoencoder (Hsu et al., 2023): each z_j snaps to the nearest of its own learned values.

    loss = reconstruction + λ·mean (stop(z) − q)² + λ·mean (z − stop(q))²,    q = the snapped z

The paper's λ is 0.01, beside a reconstruction loss that is a mean over pixels. Ours is a sum, so the default λ is
0.01·64·64 times the channels. The method also relies on strong weight decay, which is `train.weight_decay`.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.layers import full_precision, perceptron


class QuantisedLatents(Bottleneck):
    capturable = True

    def __init__(
        self, features: int, *, mlp: Sequence[int], latents: int, values: int, commitment: float
    ) -> None:
        super().__init__(features)
        self.commitment = commitment
        self.to_code = perceptron([features, *mlp, latents])
        # Flat, since weight decay spares only vectors.
        self.codebooks = nn.Parameter(torch.linspace(-0.5, 0.5, values).repeat(latents))
        self.to_features = perceptron([latents, *reversed(mlp), features])

    def forward(self, pre: Tensor) -> Encoded:
        z = full_precision(self.to_code(pre))
        codebooks = self.codebooks.view(z.shape[1], -1)
        nearest = (z[..., None] - codebooks).abs().argmin(dim=2)
        q = codebooks.T.gather(0, nearest)
        quantisation, commitment = F.mse_loss(q, z.detach()), F.mse_loss(z, q.detach())
        straight_through = q.detach() + (z - z.detach())
        return Encoded(
            latent=q,
            post=self.decode(straight_through),
            loss=self.commitment * (quantisation + commitment),
            diagnostics={"quantisation_error": quantisation},
        )

    def decode(self, latent: Tensor) -> Tensor:
        return self.to_features(latent)
