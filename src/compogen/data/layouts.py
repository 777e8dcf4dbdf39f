"""Recognising a published data set, or a part of one, from its labels or its size."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from compogen.data.built_in.outline import Outline, numbered
from compogen.data.catalogue import PUBLISHED
from compogen.data.dataset import Factor, FactorDataset
from compogen.data.pixels import Images, ImageShape
from compogen.errors import InputError
from compogen.formats.arrays import StoredArray

Recognised = tuple[Outline, np.ndarray]
"""A published set, and each item's indices in its grid."""

DSPRITES_SPANS = ((1, 3), (0.5, 1), (0, 2 * math.pi), (0, 1), (0, 1))
SHAPES_3D_SPANS = ((0, 0.9), (0, 0.9), (0, 0.9), (0.75, 1.25), (0, 3), (-30, 30))


def dsprites_labels(path: Path, arrays: dict[str, StoredArray]) -> Recognised | None:
    """Values are trusted before classes, which some subsets renumber."""
    keys = ("latents_values", "latents/values", "latents_classes", "latents/classes")
    found = [arrays[key] for key in keys if key in arrays]
    known = PUBLISHED["dsprites-published"]
    for array in found:
        if len(array.shape) != 2 or array.shape[1] not in (5, 6):
            continue
        labels = array.read()[:, -5:]
        spans = (
            DSPRITES_SPANS if "values" in array.key else [(0, factor.size - 1) for factor in known.factors]
        )
        if (indices := _on_grid(labels, known, spans)) is not None:
            return known, indices
    if found:
        raise InputError(
            f"{path}: {found[0].key!r} should hold dSprites' shape, scale, orientation, x and y, perhaps after "
            "its colour; for other labels, give a table of factors"
        )
    return None


def published_labels(labels: np.ndarray, shape: ImageShape) -> Recognised | None:
    """The whole of a published grid, as values or as indices, or any part of 3D Shapes."""
    if labels.ndim != 2 or labels.dtype.kind not in "iuf":
        return None
    for known in PUBLISHED.values():
        if (known.image_shape, known.n_items, len(known.factors)) == (shape, *labels.shape):
            ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in labels.T])
            if list(ranks.max(axis=0) + 1) == [factor.size for factor in known.factors]:
                return _anonymous(known), ranks
    known = PUBLISHED["3dshapes"]
    indices = _on_grid(labels, known, SHAPES_3D_SPANS) if shape == known.image_shape else None
    return None if indices is None else (known, indices)


def unlabelled_grid(n_items: int, shape: ImageShape) -> Outline | None:
    """MPI3D's files have no labels, and are in the order of their grid."""
    fitting = (known for name, known in PUBLISHED.items() if name.startswith("mpi3d"))
    found = next((known for known in fitting if (known.n_items, known.image_shape) == (n_items, shape)), None)
    return found and _anonymous(found)


def _anonymous(known: Outline) -> Outline:
    """The complex MPI3D has the grid of 2019's toy one, with other colours and shapes."""
    if known is not PUBLISHED["mpi3d-complex"]:
        return known
    colour, shape, *rest = known.factors
    return replace(known, factors=(numbered("colour", colour.size), numbered("shape", shape.size), *rest))


def _on_grid(labels: np.ndarray, known: Outline, spans: object) -> np.ndarray | None:
    """The indices of labels that are evenly spaced over these spans, or None if any is off that grid."""
    if labels.shape[1] != len(known.factors) or labels.dtype.kind not in "iuf":
        return None
    (low, high), last = np.array(spans).T, np.array([factor.size - 1 for factor in known.factors])
    exact = (labels - low) / (high - low) * last
    indices = np.rint(exact)
    fits = (np.abs(exact - indices) < 0.01) & (indices >= 0) & (indices <= last)
    return indices.astype(np.int64) if fits.all() else None


def part_of(name: str, recognised: Recognised, images: Images | None) -> FactorDataset:
    """Values that no item has are dropped. The rest keep their place on the published scale."""
    known, indices = recognised
    columns, factors, thresholds = [], [], {}
    for factor, column in zip(known.factors, indices.T, strict=True):
        is_present = np.bincount(column, minlength=factor.size) > 0
        present = np.flatnonzero(is_present)
        numbers = (
            None if present[-1] == len(present) - 1 or factor.categorical else tuple(map(float, present))
        )
        levels = tuple(factor.levels[index] for index in present)
        factors.append(Factor(factor.name, levels, factor.categorical, numbers))
        columns.append((np.cumsum(is_present) - 1)[column])
        if factor.name in known.thresholds:
            thresholds[factor.name] = int(np.searchsorted(present, known.thresholds[factor.name]))
    return FactorDataset(name, np.column_stack(columns), tuple(factors), images, thresholds)
