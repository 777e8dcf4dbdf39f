"""A decoder for any bottleneck in which no weight belongs to a place: a spatial broadcast decoder of 1×1 layers.

    patch at (x, y) = perceptron(mean of `post` over its cells + A · (x, y))

To move an object, a bottleneck has only to add a vector to `post`, so what it learns of a shape in one place holds
in all. The constants below must not change, since the ids of stored runs stand for them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen import kernels
from compogen.kernels import PATCH
from compogen.models.backbone import GRID_SIZE, IMAGE_SIZE
from compogen.models.initialisation import scale_for_relu, start_at_mean_pixel
from compogen.models.layers import full_precision, perceptron

SIDE = IMAGE_SIZE // PATCH
REACH = 2.0
"""The coordinates of the image's edge."""
CONTRAST = 0.05
"""A patch is foreground if one of its values is further than this from the top-left patch's."""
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
        codes, places = _mean_cell(post), self.from_place(self.places)
        if kernels.applies(self, images, codes.shape[1]):
            from compogen.kernels import painting

            patches, near = painting.cut(images, CONTRAST)
            return painting.PaintingLoss.apply(patches, _draw(near), codes, places, *self.paint.parameters())
        patches = F.pixel_unshuffle(images, PATCH).flatten(2).mT  # item × place × (channel, pixel)
        stands_out = (patches - patches[:, :1]).abs_().amax(dim=2) > CONTRAST
        near = F.max_pool2d(stands_out.float().unflatten(1, (SIDE, SIDE)), 3, stride=1, padding=1)
        shares = _draw(near.flatten(1) > 0)
        item, place = shares.nonzero(as_tuple=True)
        logits = full_precision(self.paint(codes.index_select(0, item) + places.index_select(0, place)))
        losses = F.binary_cross_entropy_with_logits(logits, patches[item, place], reduction="none")
        return (losses.sum(dim=1) * shares[item, place]).sum()


def _draw(near_foreground: Tensor) -> Tensor:
    """Each patch's weight in the loss, item × place. It is zero for a patch that is left out of the sample."""
    chances = near_foreground.float().clamp(min=BACKGROUND_SHARE)
    return (torch.rand_like(chances) < chances) / (chances * len(chances))


def _mean_cell(post: Tensor) -> Tensor:
    return post.unflatten(1, (-1, GRID_SIZE**2)).mean(dim=2)
