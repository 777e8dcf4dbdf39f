"""A contrastive encoder, after SimCLR (Chen et al., 2020): two views i and j of an image find each other in a batch.

    loss = −mean_i log(exp(sim(z_i, z_j) / τ) / Σ_{k≠i} exp(sim(z_i, z_k) / τ)),    sim = the cosine

An encoder learns to ignore what its augmentations change. SimCLR's crops, flips and colour jitter change position,
scale, orientation and colour, which are the factors here. These views differ only by pixel noise and a small shift,
so they assume that neither texture nor position to within `shift` pixels matters.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from compogen.models.backbone import GRID_SIZE, IMAGE_SIZE, Encoder
from compogen.models.images import Shape
from compogen.models.initialisation import scale_for_relu
from compogen.models.layers import full_precision, perceptron
from compogen.models.model import Model


def nt_xent(z: Tensor, temperature: float) -> Tensor:
    """The loss of 2N projections, where rows i and i + N are the views of one image."""
    unit, rows = F.normalize(full_precision(z), dim=1), torch.arange(len(z), device=z.device)
    logits = (unit @ unit.T / temperature).masked_fill(rows[:, None] == rows, -torch.inf)
    return F.cross_entropy(logits, rows.roll(len(z) // 2))


def shifted(images: Tensor, most: int) -> Tensor:
    """Move each image by up to `most` whole pixels along each axis. Its edge fills the gap."""
    for axis in (2, 3):
        length = images.shape[axis]
        shifts = torch.randint(-most, most + 1, (len(images), 1, 1, 1), device=images.device)
        places = torch.arange(length, device=images.device).view(1, 1, 1, -1).movedim(3, axis)
        images = images.gather(axis, (places + shifts).clamp(0, length - 1).expand_as(images))
    return images


class Contrastive(Model):
    """`latent` is SimCLR's representation h, and `post` its projection z."""

    image_size = IMAGE_SIZE
    channels_last = True
    capturable = True

    def __init__(
        self,
        image_shape: Shape,
        *,
        conv: Sequence[int],
        mlp: Sequence[int],
        latents: int,
        temperature: float,
        shift: int,
        noise: float,
    ) -> None:
        super().__init__(image_shape)
        self.temperature, self.shift, self.noise = temperature, shift, noise
        self.encoder = Encoder(image_shape[0], conv)
        self.to_latent = perceptron([conv[-1] * GRID_SIZE**2, *mlp, latents])
        self.project = perceptron([latents] * 3)
        scale_for_relu(self)

    def loss(self, images: Tensor) -> Tensor:
        views = shifted(torch.cat([images, images]), self.shift)
        views = views + self.noise * torch.randn_like(views)
        z = self.represent(views.contiguous(memory_format=torch.channels_last))["post"]
        return nt_xent(z, self.temperature)

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        pre = self.encoder(images)
        h = self.to_latent(pre)
        return {"pre": pre, "latent": h, "post": self.project(h)}
