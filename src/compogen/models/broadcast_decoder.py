"""A decoder for any bottleneck in which no weight belongs to a place: a spatial broadcast decoder of 1×1 layers.

    patch at (x, y) = perceptron(mean of `post` over its cells + A · (x, y))

To move an object, a bottleneck has only to add a vector to `post`, so what it learns of a shape in one place holds
in all. The constants below must not change, since the ids of stored runs stand for them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen.models.backbone import GRID_SIZE, IMAGE_SIZE
from compogen.models.initialisation import scale_for_relu, start_at_mean_pixel
from compogen.models.layers import full_precision, perceptron

PATCH = 4
SIDE = IMAGE_SIZE // PATCH
REACH = 2.0
"""The coordinates of the image's edge."""
BACKGROUND_SHARE = 0.1
"""The share of the background's patches that a step on a CPU decodes."""


class BroadcastDecoder(nn.Module):
    places: Tensor

    def __init__(self, channels: int, width: int, mean_pixel: float) -> None:
        super().__init__()
        axis = REACH * ((2 * torch.arange(SIDE) + 1) / SIDE - 1)
        self.register_buffer("places", torch.cartesian_prod(axis, axis), persistent=False)
        self.from_place = nn.Linear(2, width, bias=False)
        layers = perceptron([width, width, width, channels * PATCH**2])
        self.paint = nn.Sequential(nn.ReLU(inplace=True), *layers)
        scale_for_relu(self)
        layers[-1].get_parameter("weight").detach().mul_(0.1)
        start_at_mean_pixel(layers[-1], mean_pixel)

    def forward(self, post: Tensor) -> Tensor:
        patches = self.paint(_mean_cell(post)[:, None] + self.from_place(self.places))
        return F.pixel_shuffle(patches.mT.unflatten(2, (SIDE, SIDE)), PATCH)

    def sampled_loss(self, post: Tensor, images: Tensor) -> Tensor:
        """An unbiased estimate of the reconstruction loss, which decodes only a sample of the background."""
        squares = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH)
        patches = squares.movedim(1, 3).flatten(3)  # item × row × column × (channel, pixel)
        stands_out = (patches - patches[:, :1, :1]).abs_().amax(dim=3) > 0.05
        chances = (
            F.max_pool2d(stands_out.float(), 3, stride=1, padding=1).flatten().clamp(min=BACKGROUND_SHARE)
        )
        drawn = (torch.rand_like(chances) < chances).nonzero()[:, 0]
        inputs = _mean_cell(post).index_select(0, drawn // SIDE**2)
        inputs += self.from_place(self.places).index_select(0, drawn % SIDE**2)
        losses = F.binary_cross_entropy_with_logits(
            full_precision(self.paint(inputs)), patches.flatten(0, 2).index_select(0, drawn), reduction="none"
        )
        return (losses.sum(dim=1) / chances[drawn]).sum() / len(images)


def _mean_cell(post: Tensor) -> Tensor:
    return post.unflatten(1, (-1, GRID_SIZE**2)).mean(dim=2)
