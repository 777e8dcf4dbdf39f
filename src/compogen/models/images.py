"""A data set's images, as a model takes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset
from compogen.data.pixels import resize
from compogen.errors import InputError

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


def pixels_from(given: Any, shape: Shape) -> Tensor:
    """Anyone's images as float32 N×C×H×W, stretched as in training if they have another size."""
    images = given.detach().cpu() if isinstance(given, Tensor) else torch.from_numpy(np.array(given))
    channels, height, width = shape
    are_bytes = images.dtype == torch.uint8
    fits = images.ndim == 4 and images.numel() and images.shape[-1 if are_bytes else 1] == channels
    if not fits or not (are_bytes or images.is_floating_point()):
        raise InputError(
            f"this model takes images as floats N×{channels}×H×W or as uint8 N×H×W×{channels}, "
            f"not {str(images.dtype).removeprefix('torch.')} of shape {tuple(images.shape)}"
        )
    if not are_bytes:
        if not (images.min() >= 0 and images.max() <= 1):
            raise InputError(
                f"images of floats must lie from 0 to 1, not from {images.min():g} to {images.max():g}"
            )
        if images.shape[1:] == shape:
            return images.float()
        images = (255 * images).round().to(torch.uint8).permute(0, 2, 3, 1)
    stretched = np.stack([resize(image, height, width) for image in images.numpy()])
    return as_pixels(torch.from_numpy(stretched), channels_last=False)


def as_pixels(images: Tensor, *, channels_last: bool) -> Tensor:
    """uint8 N×H×W×C as float32 N×C×H×W from 0 to 1."""
    if channels_last:
        return images.to(torch.float32, copy=True).div_(255).permute(0, 3, 1, 2)
    return images.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format).div_(255)
