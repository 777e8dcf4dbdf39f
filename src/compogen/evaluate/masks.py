"""How well predicted masks divide one image into its objects."""

import numpy as np
from numpy.typing import ArrayLike

from compogen.errors import InputError


def fg_ari(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The adjusted Rand index over one image's foreground pixels, as object-centric papers report it.

    Args:
        truth: Each pixel's object, with 0 for the background.
        predicted: Each pixel's slot.

    >>> fg_ari([0, 1, 1, 2, 2], [5, 3, 3, 4, 4])
    1.0
    """
    overlaps = _overlaps(truth, predicted)[1:]
    both, in_truth, in_slots, everything = (
        float((counts * (counts - 1)).sum() / 2)
        for counts in (overlaps, overlaps.sum(axis=1), overlaps.sum(axis=0), overlaps.sum(keepdims=True))
    )
    if both == in_truth == in_slots:
        return 1.0
    expected = in_truth * in_slots / everything
    return (both - expected) / ((in_truth + in_slots) / 2 - expected)


def mbo(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The mean best overlap: each object's highest intersection over union with any slot, averaged over the objects.

    It takes what `fg_ari` takes. Unlike that, it falls when a slot spills over the background.

    >>> mbo([0, 0, 1, 1], [7, 3, 3, 3])
    0.6666666666666666
    """
    overlaps = _overlaps(truth, predicted)
    shares = overlaps / np.maximum(overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps, 1)
    best = shares.max(axis=1)[1:][overlaps[1:].any(axis=1)]
    return float(best.mean()) if len(best) else np.nan


def _overlaps(truth: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    """The background and each object × each slot: how many pixels they share."""
    objects, slots = np.asarray(truth), np.asarray(predicted)
    if objects.shape != slots.shape or any(
        one.dtype.kind not in "biu" or one.min() < 0 for one in (objects, slots)
    ):
        raise InputError(
            "the two masks should have one shape, and a whole number from 0 upwards for each pixel"
        )
    width = int(slots.max()) + 1
    cells = objects.astype(np.int64).ravel() * width + slots.ravel()
    return (
        np.bincount(cells, minlength=(int(objects.max()) + 1) * width).reshape(-1, width).astype(np.float64)
    )
