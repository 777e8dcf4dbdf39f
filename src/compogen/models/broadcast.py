"""A β-VAE with a spatial broadcast decoder (Watters et al., 2019).

    loss = reconstruction + β·KL(q(z|x) ‖ p(z))

The decoder copies z to every cell of a grid, appends the cell's coordinates, and applies convolutions that keep the
size, so that no weight belongs to a place. The paper's grid has a cell for each pixel. A coarser one costs less, and
each of its cells paints a patch. No layer between z and the image is a vector, so there is no `post`.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from compogen.models.backbone import GRID_SIZE, IMAGE_SIZE, Encoder
from compogen.models.images import Shape
from compogen.models.initialisation import scale_for_relu, start_at_mean_pixel
from compogen.models.layers import full_precision, perceptron, reconstruction_loss
from compogen.models.model import Model
from compogen.models.vae import gaussian_kl


def broadcast(z: Tensor, grid: int) -> Tensor:
    """Items × (latents + 2) × grid × grid: the code in every cell, then x and y from −1 to 1."""
    axis = torch.linspace(-1, 1, grid, device=z.device)
    coordinates = torch.stack(torch.meshgrid(axis, axis, indexing="xy")).expand(len(z), -1, -1, -1)
    tiled = torch.cat([z[..., None, None].expand(-1, -1, grid, grid), coordinates], dim=1)
    return tiled.contiguous(memory_format=torch.channels_last)


class BroadcastVAE(Model):
    image_size = IMAGE_SIZE
    channels_last = True
    capturable = True

    def __init__(
        self,
        image_shape: Shape,
        *,
        mean_pixel: float,
        conv: Sequence[int],
        mlp: Sequence[int],
        beta: float,
        latents: int,
        patch: int,
        kernel: int,
        width: int,
        depth: int,
    ) -> None:
        super().__init__(image_shape)
        self.beta, self.grid = beta, IMAGE_SIZE // patch
        self.encoder = Encoder(image_shape[0], conv)
        self.to_gaussians = perceptron([conv[-1] * GRID_SIZE**2, *mlp, 2 * latents])
        self.decoder = nn.Sequential()
        for before, after in pairwise([latents + 2, *[width] * depth]):
            self.decoder.extend([nn.Conv2d(before, after, kernel, padding="same"), nn.ReLU(inplace=True)])
        paint = nn.Conv2d(width, image_shape[0] * patch**2, kernel, padding="same")
        self.decoder.extend([paint, nn.PixelShuffle(patch)])
        scale_for_relu(self)
        start_at_mean_pixel(paint, mean_pixel)

    def loss(self, images: Tensor) -> dict[str, Tensor]:
        mean, log_var = self._posterior(self.encoder(images))
        z = mean + (log_var / 2).exp() * torch.randn_like(mean)
        reconstruction = reconstruction_loss(self.decoder(broadcast(z, self.grid)), images)
        kl = gaussian_kl(mean, log_var)
        return {"loss": reconstruction + self.beta * kl, "reconstruction": reconstruction, "kl": kl}

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        pre = self.encoder(images)
        return {"pre": pre, "latent": self._posterior(pre)[0]}

    def reconstruct(self, images: Tensor) -> Tensor:
        return self.from_latent(self.represent(images)["latent"])

    def from_latent(self, latent: Tensor) -> Tensor:
        return self.decoder(broadcast(latent, self.grid)).sigmoid()

    def _posterior(self, pre: Tensor) -> Sequence[Tensor]:
        return full_precision(self.to_gaussians(pre)).chunk(2, dim=1)
