"""An autoencoder that sees each object in the object's own frame.

    image ≈ background + Σ_k contrast_k · silhouette_k((place − centre_k) / radius_k)

That line is the prior: objects of one colour each, on a plain background. As in Invariant Slot Attention (Biza et al.,
2023), slots compete for pixels, and a slot's frame is the mean and the spread of those that it wins. Here attention
follows contrast with the background, and is not learned. What is learned is a code z for the silhouettes:

    loss = Σ_k ‖decode(z_k + ε) − silhouette_k‖² + β·‖z_k‖² / 2,    ε ~ N(0, I)
"""

import torch
from torch import Tensor, nn

from compogen.models.images import Shape
from compogen.models.model import Model

FAINT = 0.25
"""A pixel draws attention if it stands out by more than this share of the image's greatest contrast."""
REACH = 3.0
"""A frame's radius, in standard deviations of its object's pixels."""
COLOUR_VARIANCE = 0.05
"""How much the colour of one object is expected to vary, when slots compete."""
ROUNDS = 5
TINY = 1e-12


class Framed(Model):
    """Each mode joins the background's colour, the slots' frames and their features, from left to right."""

    capturable = True

    def __init__(
        self, image_shape: Shape, *, slots: int, side: int, width: int, latents: int, beta: float
    ) -> None:
        super().__init__(image_shape)
        self.slots, self.side, self.beta = slots, side, beta
        self.canvas = Canvas(*image_shape[1:], side=side)
        self.to_pre = _two_layers(side**2, width)
        self.to_latent = nn.Linear(width, latents)
        self.to_post = _two_layers(latents, width)
        self.to_silhouette = nn.Sequential(nn.Linear(width, side**2), nn.Sigmoid())

    def loss(self, images: Tensor) -> dict[str, Tensor]:
        _, _, silhouettes = self._find_objects(images)
        z = self.to_latent(self.to_pre(silhouettes))
        redrawn = self.to_silhouette(self.to_post(z + torch.randn_like(z)))
        error = (redrawn - silhouettes).square().sum() / len(images)
        energy = z.square().sum() / len(images) / 2
        return {"loss": error + self.beta * energy, "silhouette_error": error, "code_energy": energy}

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        background, frames, silhouettes = self._find_objects(images)
        pre = self.to_pre(silhouettes)
        z = self.to_latent(pre)
        layers = {"pre": pre, "latent": z, "post": self.to_post(z)}
        return {
            mode: torch.cat([background, frames.flatten(1), layer.flatten(1)], dim=1)
            for mode, layer in layers.items()
        }

    def reconstruct(self, images: Tensor) -> Tensor:
        return self.from_latent(self.represent(images)["latent"])

    def from_latent(self, latent: Tensor) -> Tensor:
        channels = self.image_shape[0]
        background, frames, z = latent.tensor_split([channels, channels + self.slots * (3 + channels)], dim=1)
        silhouettes = self.to_silhouette(self.to_post(z.unflatten(1, (self.slots, -1))))
        foreground = self.canvas.paste(frames.unflatten(1, (self.slots, -1)), silhouettes)
        return (background[..., None, None] + foreground).clamp(0, 1)

    def _find_objects(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(images.device.type, enabled=False):  # bf16 cannot place an object within a pixel
            border = torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], dim=2)
            background = border.quantile(0.5, dim=2)
            return background, *self.canvas.cut_out(images - background[..., None, None], self.slots)


class Canvas(nn.Module):
    """Cuts objects out of the foreground, which is an image minus its background colour, and pastes them back.

    A frame is a centre (y, x), a radius and a contrast for each channel. The image's longer side runs from −1 to 1.
    """

    places: Tensor

    def __init__(self, height: int, width: int, *, side: int) -> None:
        super().__init__()
        self.size, self.side, self.pixel = (height, width), side, 2 / max(height, width)
        places = torch.cartesian_prod(*map(_centred, self.size)) * self.pixel
        self.register_buffer("places", places.T.contiguous(), persistent=False)

    def cut_out(self, foreground: Tensor, slots: int) -> tuple[Tensor, Tensor]:
        """Frames and silhouettes, each items × slots × its width."""
        colours = foreground.flatten(2)
        salience = colours.square().sum(dim=1, keepdim=True).sqrt()
        salience = (salience - FAINT * salience.amax(dim=2, keepdim=True)).relu().square()
        shares = self._compete(salience, colours, slots) if slots > 1 else 1
        centre, variance, contrast = self._moments(shares * salience, colours)
        frames = torch.cat([centre, REACH * variance.sqrt(), contrast], dim=2)

        # How much of the object's colour each pixel has: 1 inside it, and 0 on the background.
        coverage = shares * (contrast / (contrast.square().sum(dim=2, keepdim=True) + TINY) @ colours)
        rows, columns = self._interpolation_weights(frames, summed_over=3)
        return frames, (rows @ coverage.unflatten(2, self.size) @ columns.mT).flatten(2).clamp(0, 1)

    def paste(self, frames: Tensor, silhouettes: Tensor) -> Tensor:
        rows, columns = self._interpolation_weights(frames, summed_over=2)
        coverage = rows.mT @ silhouettes.unflatten(2, (self.side, self.side)) @ columns
        return torch.einsum("nkc,nkhw->nchw", frames[..., 3:], coverage)

    def _moments(self, attention: Tensor, colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each slot's mean place, the variance along an axis about it, and its mean colour."""
        weights = attention / (attention.sum(dim=2, keepdim=True) + TINY)
        centre = weights @ self.places.T
        squares = weights @ self.places.square().T - centre.square()
        within_a_pixel = self.pixel**2 / 12
        return centre, squares.mean(dim=2, keepdim=True).relu() + within_a_pixel, weights @ colours.mT

    def _compete(self, salience: Tensor, colours: Tensor, slots: int) -> Tensor:
        """Each slot's share of each pixel, by soft k-means on place and colour."""
        centre, _, _ = self._moments(salience, colours)
        # Slots start far apart: each at the salient pixel that is farthest from those before it.
        nearest, seeds = _squared_distance(self.places, centre), []
        for _ in range(slots):
            farthest = (nearest * (salience > 0)).argmax(dim=2)
            seeds.append(_squared_distance(self.places, self.places.T[farthest]))
            nearest = torch.stack(seeds).amin(dim=0)
        shares = (-torch.cat(seeds, dim=1) / self.pixel**2).softmax(dim=1)

        for _ in range(ROUNDS):
            centre, variance, contrast = self._moments(shares * salience, colours)
            in_place = _squared_distance(self.places, centre) / variance
            in_colour = _squared_distance(colours, contrast) / COLOUR_VARIANCE
            shares = (-(in_place + in_colour) / 2).softmax(dim=1)
        return shares.take_along_dim(centre[..., 1:].argsort(dim=1, stable=True), dim=1)

    def _interpolation_weights(self, frames: Tensor, *, summed_over: int) -> list[Tensor]:
        """For y and for x, the weight that joins a silhouette's cell to a pixel: items × slots × cells × pixels.

        This is linear interpolation, widened to the coarser of the two grids so that neither skips the other's points.
        """
        cell = 2 * frames[..., 2, None, None] / self.side
        weights = []
        for axis, length in enumerate(self.size):
            cells = frames[..., axis, None, None] + cell * _centred(self.side, frames.device)[:, None]
            apart = cells - self.pixel * _centred(length, frames.device)
            tent = (1 - apart.abs() / cell.clamp(min=self.pixel)).relu()
            weights.append(tent / tent.sum(dim=summed_over, keepdim=True).clamp(min=1))
        return weights


def _two_layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())


def _centred(count: int, device: torch.device | None = None) -> Tensor:
    return torch.arange(count, device=device) - (count - 1) / 2


def _squared_distance(pixels: Tensor, means: Tensor) -> Tensor:
    """From (items ×) dimensions × pixels, and items × slots × dimensions, to items × slots × pixels."""
    return (pixels.unsqueeze(-3) - means[..., None]).square().sum(dim=2)
