"""Simplicial embeddings (Lavoie et al., 2023): the code is L points, each on a simplex of V corners.

    z_l = softmax(batch_norm(logits)_l / τ)

Nothing is sampled, and no loss is added. The paper's host is a self-supervised encoder; here it is the autoencoder,
so that the code compares with a message of L tokens from a vocabulary of V.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.layers import full_precision, perceptron


class SimplicialEmbeddings(Bottleneck):
    capturable = True

    def __init__(
        self, features: int, *, mlp: Sequence[int], simplices: int, corners: int, temperature: float
    ) -> None:
        super().__init__(features)
        self.corners, self.temperature = corners, temperature
        width = simplices * corners
        self.to_logits = nn.Sequential(perceptron([features, *mlp, width]), nn.BatchNorm1d(width))
        self.to_features = perceptron([width, *reversed(mlp), features])

    def forward(self, pre: Tensor) -> Encoded:
        logits = full_precision(self.to_logits(pre)).unflatten(1, (-1, self.corners))
        points = (logits / self.temperature).softmax(dim=2)
        z = points.flatten(1)
        entropy = torch.special.entr(points.detach()).sum(dim=2).mean()
        return Encoded(latent=z, post=self.to_features(z), diagnostics={"entropy": entropy})
