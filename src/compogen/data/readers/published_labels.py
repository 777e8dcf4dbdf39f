"""Recognising a published data set, or a part of one, from its labels or its size."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compogen.data.catalogue import PUBLISHED
from compogen.data.dataset import FactorDataset, full_grid
from compogen.data.declaration import Outline, numbered
from compogen.data.pixels import ImageShape
from compogen.errors import InputError
from compogen.formats.arrays import StoredArray

DSPRITES_KEYS = ("latents_values", "latents/values", "latents_classes", "latents/classes")
DSPRITES_SPANS = ((1, 3), (0.5, 1), (0, 2 * math.pi), (0, 1), (0, 1))
SHAPES_3D_SPANS = ((0, 0.9), (0, 0.9), (0, 0.9), (0.75, 1.25), (0, 3), (-30, 30))


class Recognised(NamedTuple):
    outline: Outline
    indices: np.ndarray
    """Each item's indices in the published grid."""

    def dataset(self, name: str) -> FactorDataset:
        """Values that no item has are dropped. The rest keep their place on the published scale."""
        columns, factors, thresholds = [], [], {}
        for factor, column in zip(self.outline.factors, self.indices.T, strict=True):
            is_present = np.bincount(column, minlength=factor.size) > 0
            present = np.flatnonzero(is_present)
            has_gaps = present[-1] >= len(present) and not factor.categorical
            levels = tuple(factor.levels[index] for index in present)
            factors.append(
                replace(factor, levels=levels, numbers=tuple(map(float, present)) if has_gaps else None)
            )
            columns.append((np.cumsum(is_present) - 1)[column])
            if factor.name in self.outline.thresholds:
                thresholds[factor.name] = int(np.searchsorted(present, self.outline.thresholds[factor.name]))
        return FactorDataset(name, np.column_stack(columns), tuple(factors), thresholds=thresholds)


def take_dsprites(path: Path, arrays: dict[str, StoredArray]) -> Recognised | None:
    """Read dSprites' labels, and remove them from `arrays`. Values come before classes, which some subsets renumber."""
    found, known = (
        [arrays.pop(key) for key in DSPRITES_KEYS if key in arrays],
        PUBLISHED["dsprites-published"],
    )
    for array in found:
        spans = (
            DSPRITES_SPANS if "values" in array.key else [(0, factor.size - 1) for factor in known.factors]
        )
        if array.shape[1:] in ((5,), (6,)) and (recognised := _on_grid(array.read()[:, -5:], known, spans)):
            return recognised
    if found:
        raise InputError(
            f"{path}: {found[0].key!r} should hold dSprites' shape, scale, orientation, x and y, perhaps after "
            "its colour; for other labels, give a table of factors"
        )
    return None


def from_labels(labels: np.ndarray, shape: ImageShape) -> Recognised | None:
    """Recognise the whole of a published grid, as values or as indices, or any part of 3D Shapes."""
    if labels.ndim != 2 or labels.dtype.kind not in "iuf":
        return None
    for known in PUBLISHED.values():
        if (known.image_shape, known.n_items, len(known.factors)) == (shape, *labels.shape):
            ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in labels.T])
            if list(ranks.max(axis=0) + 1) == [factor.size for factor in known.factors]:
                return Recognised(_without_doubtful_names(known), ranks)
    known = PUBLISHED["3dshapes"]
    return _on_grid(labels, known, SHAPES_3D_SPANS) if shape == known.image_shape else None


def from_size(n_items: int, shape: ImageShape) -> Recognised | None:
    """MPI3D's files have no labels, and are in the order of their grid."""
    for name, known in PUBLISHED.items():
        if name.startswith("mpi3d") and (known.n_items, known.image_shape) == (n_items, shape):
            return Recognised(_without_doubtful_names(known), full_grid(known.factors))
    return None


def _without_doubtful_names(known: Outline) -> Outline:
    """The complex MPI3D has the same grid as the toy one of 2019, whose colours and shapes are different."""
    if known is not PUBLISHED["mpi3d-complex"]:
        return known
    colour, shape, *rest = known.factors
    return replace(known, factors=(numbered("colour", colour.size), numbered("shape", shape.size), *rest))


def _on_grid(labels: np.ndarray, known: Outline, spans: object) -> Recognised | None:
    """Recognise labels that are evenly spaced over these spans."""
    if labels.shape[1] != len(known.factors) or labels.dtype.kind not in "iuf":
        return None
    (low, high), last = np.array(spans).T, np.array([factor.size - 1 for factor in known.factors])
    exact = (labels - low) / (high - low) * last
    indices = np.rint(exact)
    fits = (np.abs(exact - indices) < 0.01) & (indices >= 0) & (indices <= last)
    return Recognised(known, indices.astype(np.int64)) if fits.all() else None
