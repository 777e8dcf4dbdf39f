"""The convolutional encoder and decoder that every model shares."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from compogen import kernels

IMAGE_SIZE = 64
GRID_SIZE = 4
"""The side of the encoder's last feature map: four layers halve the image four times."""


class Encoder(nn.Module):
    """Four 4×4 convolutions of stride 2, each with a ReLU."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.image_shape, self.widths = (channels, IMAGE_SIZE, IMAGE_SIZE), tuple(widths)
        self.layers = nn.ModuleList(
            nn.Conv2d(before, after, 4, stride=2, padding=1)
            for before, after in pairwise([channels, *widths])
        )

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1:] == self.image_shape and kernels.applies(self, images, *self.widths):
            from compogen.kernels.backbone import Encode, encode

            if not self.training:
                return encode(images, list(self.parameters())).flatten(1)
            return Encode.apply(images, *self.parameters()).flatten(1)
        maps = images
        for layer in self.layers:
            maps = layer(maps).relu_()
        return maps.flatten(1)


class Decoder(nn.Module):
    """The encoder's mirror image: four times a ReLU and a transposed convolution. It returns logits."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.layers = nn.ModuleList(
            nn.ConvTranspose2d(before, after, 4, stride=2, padding=1)
            for before, after in pairwise([*reversed(widths), channels])
        )

    def forward(self, post: Tensor) -> Tensor:
        maps = post.unflatten(1, (self.widths[-1], GRID_SIZE, GRID_SIZE))
        if kernels.applies(self, maps, *self.widths):
            from compogen.kernels.backbone import Decode

            return Decode.apply(maps, *self.parameters())
        for layer in self.layers:
            maps = layer(maps.relu())
        return maps
