"""Features that are written by hand, and learn nothing. A benchmark that they can solve does not measure learning.

Each function takes uint8 N×H×W×3 images, and returns float32 N×D. Both were tuned at 64×64, on the `practice` scenes.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from compogen.data.scenes.tasks import COLOURS

HUE_TOLERANCE = 0.16
"""A pixel has one of the scenes' colours if their directions in RGB are closer than this."""
DARK, CONTRAST = 0.3, 0.25
"""A pixel is ink if it is darker than the first, and darker by the second than what surrounds it."""
ORDERS = 6
"""How many moments are taken along each axis."""
FILTERS, FILTER_SIDE, GRID = 128, 5, 2

_HUES = np.array([colour / np.linalg.norm(colour) for colour in np.array(list(COLOURS.values()))])


class _Blob(NamedTuple):
    salience: float
    colour: int
    mask: np.ndarray


def moments(images: np.ndarray) -> np.ndarray:
    """Split each image by colour, and describe the two blobs that look the most like objects.

    They are listed in three ways, since each suits some task: the most salient alone, both from left to right, and
    both by how round they are.
    """
    return np.array([_moments_of(image / 255) for image in images], np.float32)


def _moments_of(image: np.ndarray) -> np.ndarray:
    blobs, (ink, inked) = _blobs(image), _ink(image)
    described = [np.concatenate([np.eye(len(_HUES))[blob.colour], _shape(blob.mask)]) for blob in blobs]
    by_place = np.argsort([ndimage.center_of_mass(blob.mask)[1] for blob in blobs])
    by_roundness = np.argsort([_unroundness(blob.mask) for blob in blobs])
    colours = [described[index][: len(_HUES)] for index in by_roundness]
    pair = [described[index] / 2 for index in by_place]
    return np.concatenate([described[0], _shape(inked), _shape(ink), _texture(ink, inked), *pair, *colours])


def _ink(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest cluster of thin, dark marks, and the region that it covers."""
    brightness = image @ (0.4, 0.5, 0.1)
    marks = (brightness < DARK) & (ndimage.black_tophat(brightness, 11) > CONTRAST)
    regions, _ = ndimage.label(ndimage.grey_closing(marks, 7))
    region = regions == np.bincount(regions[marks], minlength=2)[1:].argmax() + 1
    return marks & region, region


def _blobs(image: np.ndarray) -> list[_Blob]:
    """The two most salient regions of one colour: large, central, true in hue and sharp at the edge."""
    cosines = image @ _HUES.T / (np.linalg.norm(image, axis=2, keepdims=True) + 1e-9)
    error = np.sqrt(2 - 2 * cosines.max(axis=2).clip(max=1)) / HUE_TOLERANCE
    colours = np.where(error < 1, cosines.argmax(axis=2), -1)
    curvature = np.abs(ndimage.laplace(image, axes=(0, 1))).sum(axis=2)
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in colours.shape), indexing="ij")
    weight = (1 - np.maximum(x**4, y**4)) * (1 - error.clip(max=1) ** 2)

    blobs = [_Blob(0, 0, np.ones(colours.shape, bool))] * 2
    for colour in range(len(_HUES)):
        labels, count = ndimage.label(colours == colour)
        area, edges = (
            np.bincount(labels.ravel(), values.ravel(), count + 1) for values in (weight, weight * curvature)
        )
        salience = (np.sqrt(area) * edges)[1:]
        blobs += [_Blob(salience[n], colour, labels == n + 1) for n in np.argsort(-salience)[:2]]
    return sorted(blobs, key=lambda blob: -blob.salience)[:2]


def _shape(mask: np.ndarray) -> np.ndarray:
    """A mask's place and spread, and its cosine moments in a frame that follows its place, size and slant."""
    if not mask.any():
        return np.zeros(8 + ORDERS**2)
    y, x = (2 * (indices + 0.5) / side - 1 for indices, side in zip(mask.nonzero(), mask.shape, strict=True))
    place = [x.mean(), y.mean()]
    x, y = x - x.mean(), y - y.mean()
    slant = (x * y).mean() / (y.var() + 1e-4)
    x = x - slant * y
    width, height = x.std() + 0.01, y.std() + 0.01
    across, down = (
        np.cos(np.outer(np.arange(ORDERS), np.pi * (z / 4 + 0.5).clip(0, 1))) for z in (x / width, y / height)
    )
    spread = [slant, np.log(width / height), 4 * height, mask.mean() / (3 * width * height)]
    return np.concatenate(
        [np.multiply(place, 2), 2 * np.abs(place), spread, 3 * (down @ across.T).ravel() / len(x)]
    )


def _unroundness(mask: np.ndarray) -> float:
    """The share of a mask that lies outside the disc with its centre and its area."""
    y, x = mask.nonzero()
    return float(np.mean(np.pi * ((x - x.mean()) ** 2 + (y - y.mean()) ** 2) > len(x)))


def _texture(ink: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """How often ink meets ink at each short offset."""
    offsets = [(down, across) for down in range(0, 5) for across in range(-4, 5) if down or across > 0]
    meetings = [np.count_nonzero(ink & np.roll(ink, offset, (0, 1))) for offset in offsets]
    return np.array([4 * ink.sum() / (mask.sum() + 1), *np.divide(meetings, ink.sum() / 2 + 1)])


def random_conv(images: np.ndarray) -> np.ndarray:
    """One layer of random filters and a ReLU, averaged over each cell of a coarse grid."""
    # RandomState's numbers never change, and those of NumPy's newer generators may.
    filters = np.random.RandomState(0).standard_normal((3 * FILTER_SIDE**2, FILTERS)).astype(np.float32)
    features = np.empty((len(images), GRID * GRID * FILTERS), np.float32)
    for row, image in enumerate(images):
        windows = sliding_window_view(image / np.float32(255) - 0.5, (FILTER_SIDE,) * 2, axis=(0, 1))[
            ::2, ::2
        ]
        maps = np.maximum(windows.reshape(*windows.shape[:2], -1) @ filters, 0)
        cells = [cell for band in np.array_split(maps, GRID) for cell in np.array_split(band, GRID, axis=1)]
        features[row] = np.concatenate([cell.mean(axis=(0, 1)) for cell in cells])
    return features
