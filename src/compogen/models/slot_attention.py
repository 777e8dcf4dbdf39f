"""Slot Attention (Locatello et al., 2020): slots compete for an image's features, and each paints a part of it.

    attention = softmax over the slots of ⟨query(slot), feature at a place⟩
    loss = −log Σ_k mask_k · N(pixel | colour_k, σ²),    (colour_k, mask_k) = decode(slot_k, place)

With `frames`, places are given relative to each slot's own centre and spread, as in Invariant Slot Attention (Biza et
al., 2023), so that what a slot learns of an object does not depend on where the object is.

Two choices make it fast on a CPU. Only the last iteration is differentiated (Chang et al., 2022). The decoder paints
each pixel by itself, so a step can train on a random sample of the pixels.
"""

import torch
from torch import Tensor, nn

from compogen.models.images import Shape
from compogen.models.model import Model
from compogen.representation import Slots

SIDE, STRIDE = 64, 4
LEAST_VARIANCE = 1e-2
"""Added to a frame's variance, since a slot may attend to a single place."""
FIXED_SPREAD = 0.25
"""The unit of places where slots have no frames."""
FREQUENCIES = (1, 2, 4)
"""Of the waves that describe a place to the decoder, which lets it paint sharp edges."""


class SlotAttention(Model):
    """`slots` has each slot's vector, followed by its frame. `latent` joins them, from left to right."""

    image_size = SIDE
    channels_last = True
    capturable = True
    places: Tensor
    pixel_places: Tensor

    def __init__(
        self,
        image_shape: Shape,
        *,
        slots: int,
        width: int,
        iterations: int,
        frames: bool,
        pixels: int,
        sigma: float,
    ) -> None:
        super().__init__(image_shape)
        self.slots, self.iterations, self.has_frames, self.pixels, self.sigma = (
            slots,
            iterations,
            frames,
            pixels,
            sigma,
        )
        channels, half = image_shape[0], width // 2
        self.encoder = nn.Sequential(
            nn.Conv2d(channels, half // 2, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(half // 2, half, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(half, half, 3, 1, 1),
            nn.ReLU(),
        )
        self.to_features = nn.Sequential(nn.Linear(half, half), nn.LayerNorm(half))
        self.place_to_feature = nn.Linear(2, half)
        self.first_mean, self.first_log_std = (
            nn.Parameter(torch.zeros(width)),
            nn.Parameter(torch.full((width,), -1.0)),
        )
        self.to_query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, half, bias=False))
        self.update = nn.GRUCell(half, width)
        self.refine = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.slot_to_paint, self.place_to_paint = (
            nn.Linear(width, half),
            nn.Linear(2 + 4 * len(FREQUENCIES), half),
        )
        self.painter = nn.Sequential(
            nn.ReLU(),
            nn.Linear(half, half),
            nn.ReLU(),
            nn.Linear(half, half),
            nn.ReLU(),
            nn.Linear(half, channels + 1),
        )
        self.register_buffer("places", _grid(SIDE // STRIDE), persistent=False)
        self.register_buffer("pixel_places", _grid(SIDE), persistent=False)

    def loss(self, images: Tensor) -> Tensor:
        chosen = torch.randint(SIDE * SIDE, (self.pixels,), device=images.device)
        colours, log_masks = self._paint(*self._attend(images), self.pixel_places[chosen])
        errors = (colours - images.flatten(2)[..., chosen].mT[:, None]).square().sum(dim=3)
        return -(log_masks - errors / (2 * self.sigma**2)).logsumexp(dim=1).mean()

    def represent(self, images: Tensor) -> dict[str, Tensor | Slots]:
        slots, frames = self._attend(images)
        masks = self._paint(slots, frames, self.pixel_places)[1].exp().unflatten(2, (SIDE, SIDE))
        vectors = torch.cat([slots, frames], dim=2)
        in_order = vectors.take_along_dim(frames[..., 1:2].argsort(dim=1), dim=1)
        return {"slots": Slots(vectors, masks=masks), "latent": in_order.flatten(1)}

    def reconstruct(self, images: Tensor) -> Tensor:
        colours, log_masks = self._paint(*self._attend(images), self.pixel_places)
        return (log_masks.exp()[..., None] * colours).sum(dim=1).mT.unflatten(2, (SIDE, SIDE)).clamp(0, 1)

    def _attend(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Items × slots × width, and each slot's frame: its centre (y, x) and its spread."""
        features = self.to_features(self.encoder(2 * images - 1).flatten(2).mT)[:, None]
        noise = torch.randn(len(images), self.slots, len(self.first_mean), device=images.device)
        first = self.first_mean + self.first_log_std.exp() * noise
        slots, frames = first, torch.cat([noise[..., :2].tanh(), torch.ones_like(noise[..., :1])], dim=2)
        with torch.no_grad():
            for _ in range(self.iterations - 1):
                slots, frames = self._iterate(features, slots, frames)
        return self._iterate(features, slots + first - first.detach(), frames)

    def _iterate(self, features: Tensor, slots: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        seen = (features + self.place_to_feature(self._relative(self.places, frames))).relu()
        logits = (seen @ self.to_query(slots)[..., None])[..., 0].float() / seen.shape[3] ** 0.5
        attention = logits.softmax(dim=1) + 1e-8
        weights = (attention / attention.sum(dim=2, keepdim=True))[..., None]
        centres = (weights * self.places).sum(dim=2)
        variances = (
            (weights * (self.places - centres[:, :, None]).square()).sum(dim=2).mean(dim=2, keepdim=True)
        )
        frames = torch.cat([centres, (variances + LEAST_VARIANCE).sqrt()], dim=2)
        slots = self.update((weights.mT @ seen).flatten(0, 2).float(), slots.flatten(0, 1)).view_as(slots)
        return slots + self.refine(slots), frames

    def _paint(self, slots: Tensor, frames: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's colour at each place, and the logarithm of its share of that place."""
        relative = self._relative(places, frames)
        phases = torch.cat([frequency * relative for frequency in FREQUENCIES], dim=3)
        where = self.place_to_paint(torch.cat([relative, phases.sin(), phases.cos()], dim=3))
        painted = self.painter(self.slot_to_paint(slots)[:, :, None] + where).float()
        return painted[..., 1:], painted[..., 0].log_softmax(dim=1)

    def _relative(self, places: Tensor, frames: Tensor) -> Tensor:
        """Items × slots × places × 2."""
        if not self.has_frames:
            return (places / FIXED_SPREAD).expand(*frames.shape[:2], -1, -1)
        return (places - frames[:, :, None, :2]) / frames[:, :, None, 2:]


def _grid(side: int) -> Tensor:
    """The centres of side × side cells, as (y, x) from −1 to 1."""
    centres = (2 * torch.arange(side) + 1) / side - 1
    return torch.cartesian_prod(centres, centres)
