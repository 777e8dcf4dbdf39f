"""A data set's images, as a model takes them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset

Shape = tuple[int, int, int]
"""Channels, height and width: the data's own, or a square."""

CHUNK = 1024


def _chunks(data: FactorDataset, items: np.ndarray, shape: Shape) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places in `items` and their images, in the data's own order, in which files are read fastest."""
    order = np.argsort(items, kind="stable")
    size = None if shape[1:] == data.image_shape[:2] else shape[1]
    for start in range(0, len(items), CHUNK):
        places = order[start : start + CHUNK]
        yield places, data.images(items[places], size=size)


def load_images(data: FactorDataset, items: np.ndarray, shape: Shape) -> np.ndarray:
    """uint8 N×H×W×C, read in chunks so that no second copy is ever held."""
    images = np.empty((len(items), *shape[1:], shape[0]), dtype=np.uint8)
    for places, chunk in _chunks(data, items, shape):
        images[places] = chunk
    return images


def total_image(data: FactorDataset, items: np.ndarray, shape: Shape) -> np.ndarray:
    """The sum of the items' images, int64 H×W×C, without holding them."""
    total = np.zeros((*shape[1:], shape[0]), dtype=np.int64)
    for _, chunk in _chunks(data, items, shape):
        total += chunk.sum(axis=0, dtype=np.uint32)
    return total


def mean_pixel(images: np.ndarray, summed: int = 1) -> float:
    """From 0 to 1, of images or of the sum of `summed`. Integers make it the same on every machine."""
    return int(images.sum(dtype=np.int64)) / (255 * summed * images.size)


def as_pixels(images: Tensor, *, channels_last: bool) -> Tensor:
    """uint8 N×H×W×C as float32 N×C×H×W from 0 to 1."""
    if channels_last:
        return images.to(torch.float32, copy=True).div_(255).permute(0, 3, 1, 2)
    return images.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format).div_(255)
