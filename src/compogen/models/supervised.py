"""A small network that is trained on the factors of every train item: what labels give, with no prior.

    loss = Σ_categorical cross-entropy + Σ_ordered (output − standardised index)²

An index is standardised as if the factor's values were equally likely, so that no factor outweighs another.
"""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from compogen.data.dataset import Factor
from compogen.models.backbone import GRID_SIZE, IMAGE_SIZE, Encoder
from compogen.models.images import Shape
from compogen.models.initialisation import scale_for_relu
from compogen.models.layers import full_precision, perceptron
from compogen.models.model import Model


def factor_loss(outputs: Tensor, indices: Tensor, factor: Factor) -> Tensor:
    if factor.categorical:
        return F.cross_entropy(outputs, indices)
    mean, variance = (factor.size - 1) / 2, (factor.size**2 - 1) / 12
    return F.mse_loss(outputs[:, 0], (indices - mean) / (variance or 1) ** 0.5)


class Supervised(Model):
    """`latent` is the last hidden layer, and `post` the outputs: logits, and one number for each ordered factor."""

    image_size = IMAGE_SIZE
    channels_last = True
    capturable = True
    supervised = True

    def __init__(
        self,
        image_shape: Shape,
        *,
        factors: Sequence[Factor],
        conv: Sequence[int],
        mlp: Sequence[int],
    ) -> None:
        super().__init__(image_shape)
        self.factors = factors
        self.widths = [factor.size if factor.categorical else 1 for factor in factors]
        hidden = [conv[-1] * GRID_SIZE**2, *mlp]
        self.encoder = Encoder(image_shape[0], conv)
        self.to_latent = nn.Sequential(perceptron(hidden), nn.ReLU())
        self.to_outputs = nn.Linear(hidden[-1], sum(self.widths))
        scale_for_relu(self)

    def loss(self, images: Tensor, factors: Tensor) -> Tensor:
        outputs = full_precision(self.represent(images)["post"]).split(self.widths, dim=1)
        first, *rest = map(factor_loss, outputs, factors.T, self.factors)
        return sum(rest, start=first)

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        pre = self.encoder(images)
        hidden = self.to_latent(pre)
        return {"pre": pre, "latent": hidden, "post": self.to_outputs(hidden)}
