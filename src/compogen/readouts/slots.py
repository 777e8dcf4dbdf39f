"""A readout for sets: one linear map, shared by all slots, that says which object each slot holds.

Which slot holds which object is unknown, so it is found on the labelled items: match slots to objects, fit the map to
the matches, and repeat. Afterwards no attribute is ever used to choose the slot on which that attribute is scored.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.readouts.fitting import Target, fit

MOST_ROUNDS = 15
_PENALTIES = np.logspace(-6, 1, 8)
"""As shares of the features' total sum of squares."""
_LEAST_VARIANCE = 1e-4
_PAIRS_AT_ONCE = 2**12


class Reading(NamedTuple):
    """What the readout makes of each slot of some items."""

    guide: np.ndarray
    """Items × slots × outputs: presence, then each class's score or each number. Slots are matched by these."""
    values: np.ndarray
    """Items × slots × attributes: the predicted class or number."""


class SlotReadout:
    def __init__(
        self, kind: str, slots: np.ndarray, counts: np.ndarray, attributes: Sequence[Target]
    ) -> None:
        """`slots` is items × slots × features. The attributes list the objects item by item, `counts` for each."""
        self.attributes = attributes
        sizes = [len(one.levels or ()) if one.categorical else 1 for one in attributes]
        self._attribute_of = np.repeat(np.arange(-1, len(attributes)), [1, *sizes])
        self._weights = np.ones(len(self._attribute_of))
        objects = self._encode(np.column_stack([one.values for one in attributes]))
        owners = np.repeat(np.arange(len(slots)), counts)
        by_item, features = np.split(objects, np.cumsum(counts)[:-1]), slots.astype(np.float64)

        # Sums over a set do not depend on its order, so they give a first map with no matching at all.
        weights, bias = _ridge(features.sum(axis=1), np.array([own.sum(axis=0) for own in by_item]))
        guide, chosen = features @ weights + bias / slots.shape[1], np.full(len(owners), -1)
        for _ in range(MOST_ROUNDS):
            before, chosen = chosen, self._match(guide, objects, counts)
            if np.array_equal(before, chosen):
                break
            # Each half of the items is matched by a map fitted to the other, which cannot have memorised its matches.
            for half in (0, 1):
                others = np.arange(len(slots)) % 2 != half
                weights, bias = _fit_guide(features, others, owners, chosen, objects)
                guide[~others] = features[~others] @ weights + bias
            self._weights = self._precisions(guide, owners, chosen, objects)
        self._guide = _fit_guide(features, np.ones(len(slots), bool), owners, chosen, objects)
        self.fitted = fit(kind, slots[owners, chosen], attributes)

    def read(self, slots: np.ndarray) -> Reading:
        weights, bias = self._guide
        values = self.fitted.predict(slots.reshape(-1, slots.shape[2]))
        return Reading(slots @ weights + bias, values.reshape(*slots.shape[:2], -1))

    def slots_of(self, guide: np.ndarray, objects: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The slot of each object (a row of attributes), going by the attributes that are not NaN."""
        return self._match(guide, self._encode(objects), counts)

    def predict(
        self, reading: Reading, objects: np.ndarray, counts: np.ndarray, hidden: list[int]
    ) -> np.ndarray:
        """Objects × the `hidden` attributes, as read from the slots that the other attributes point to.

        Objects that differ in hidden attributes alone cannot be told apart. They count as right only if all are.
        """
        visible = np.isin(np.arange(len(self.attributes)), hidden, invert=True)
        owners = np.repeat(np.arange(len(counts)), counts)
        chosen = self.slots_of(reading.guide, np.where(visible, objects, np.nan), counts)
        predicted = reading.values[owners, chosen][:, hidden]
        alike = pd.DataFrame(np.column_stack([owners, objects[:, visible]]))
        alike = alike[alike.duplicated(keep=False)]
        for members in alike.groupby(list(alike)).indices.values():
            rows = alike.index.to_numpy()[members]
            predicted[rows] = self._lined_up(predicted[rows], objects[rows][:, hidden], hidden)
        return predicted

    def _lined_up(self, predicted: np.ndarray, truth: np.ndarray, columns: list[int]) -> np.ndarray:
        lined_up = np.empty_like(predicted)
        lined_up[np.lexsort(truth.T)] = predicted[np.lexsort(predicted.T)]
        are_classes = self.attributes[columns[0]].categorical
        return np.full_like(truth, -1) if are_classes and (lined_up != truth).any() else lined_up

    def _encode(self, objects: np.ndarray) -> np.ndarray:
        parts = [np.ones((len(objects), 1))]
        for attribute, values in zip(self.attributes, objects.T[..., None], strict=True):
            if attribute.categorical:
                parts.append((values == np.arange(len(attribute.levels or ()))) + 0 * values)
            else:
                parts.append((values - attribute.values.mean()) / (attribute.values.std() or 1))
        return np.hstack(parts)

    def _match(self, guide: np.ndarray, objects: np.ndarray, counts: np.ndarray) -> np.ndarray:
        from scipy.optimize import linear_sum_assignment  # slow to import, and most commands have no slots

        chosen = np.empty(len(objects), np.int64)
        for items, rows in by_count(counts):
            slots = guide[items, None]
            costs = np.nansum(self._weights * np.square(objects[rows[..., None]] - slots), axis=3)
            # A slot that is left over should have no presence, so taking one for an object spares that cost.
            costs -= self._weights[0] * np.square(slots[..., 0])
            chosen[rows] = [linear_sum_assignment(own)[1] for own in costs]
        return chosen

    def _precisions(
        self, guide: np.ndarray, owners: np.ndarray, chosen: np.ndarray, objects: np.ndarray
    ) -> np.ndarray:
        """Each output's weight in a match: the better that its attribute is predicted, the more it counts."""
        errors, presence = np.square(guide[owners, chosen] - objects).mean(axis=0), guide[..., 0].copy()
        presence[owners, chosen] -= 1
        errors[0] = np.square(presence).mean()
        variances = np.bincount(self._attribute_of + 1, errors)
        return 1 / np.maximum(variances, _LEAST_VARIANCE)[self._attribute_of + 1]


def by_count(counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Small groups of items that have equally many objects, each with those objects' rows as items × objects.

    >>> [(items.tolist(), rows.tolist()) for items, rows in by_count(np.array([2, 0, 1, 2]))]
    [([2], [[2]]), ([0, 3], [[0, 1], [3, 4]])]
    """
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts[counts > 0]):
        items, size = np.flatnonzero(counts == count), max(1, _PAIRS_AT_ONCE // count**2)
        for group in np.split(items, range(size, len(items), size)):
            yield group, starts[group, None] + np.arange(count)


def _fit_guide(
    slots: np.ndarray, items: np.ndarray, owners: np.ndarray, chosen: np.ndarray, objects: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """On these items, fit presence to every slot, and the attributes to the matched ones."""
    is_matched, own = np.zeros(slots.shape[:2]), items[owners]
    is_matched[owners, chosen] = 1
    presence = _ridge(slots[items].reshape(-1, slots.shape[2]), is_matched[items].reshape(-1, 1))
    attributes = _ridge(slots[owners[own], chosen[own]], objects[own, 1:])
    return np.hstack([presence[0], attributes[0]]), np.concatenate([presence[1], attributes[1]])


def _ridge(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.linear_model import RidgeCV

    if len(features) < 2:
        return np.zeros((features.shape[1], targets.shape[1])), targets.sum(axis=0)
    unit = np.square(features - features.mean(axis=0)).sum() or 1
    model = RidgeCV(unit * _PENALTIES, alpha_per_target=True).fit(features, targets)
    return model.coef_.reshape(targets.shape[1], -1).T, np.atleast_1d(model.intercept_)
