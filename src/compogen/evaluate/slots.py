"""Score a set of slots: read each object's attributes from them, and compare their masks with the objects'."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from compogen.data import FactorDataset
from compogen.data.objects import Objects
from compogen.errors import InputError, option
from compogen.evaluate.diagnosis import png_text
from compogen.evaluate.masks import fg_ari, mbo
from compogen.evaluate.scores import ScoredFactors, Tally
from compogen.readouts.slots import Reading, SlotReadout, by_count
from compogen.representation import Slots
from compogen.store.diagnosis import ShownSlot, SlotPicture
from compogen.store.scores import ScoreRow

SHOWN_ITEMS = 6


class SlotScorer:
    """One readout of one mode of slots.

    Where the data has a rule for it, the slots answer the data's factors, as a vector would. Otherwise the scores are
    those of the objects' own columns: of all the objects, or of those that `held_out` marks for a subset.
    """

    def __init__(
        self,
        data: FactorDataset,
        readout: str,
        slots: Slots,
        labelled: np.ndarray,
        held_out: dict[str, np.ndarray],
        targets: Sequence[str] = (),
    ) -> None:
        if data.object_source is None:
            raise InputError(
                f"slots are matched to objects, and {data.name} has none: give a row for each object as "
                f"{option('objects')}"
            )
        self._data, self._held_out = data, held_out
        self._objects: Objects = data.object_source
        self._columns = ScoredFactors(data.object_data)
        self._scored = self._columns if self._objects.answers else ScoredFactors(data.object_data, targets)
        self._names = [factor.name for factor in self._columns.factors]
        rows, counts = self._rows_of(labelled, slots)
        attributes = self._columns.targets(self._columns.truth(rows))
        self.readout = SlotReadout(readout, slots.values, counts, attributes)
        self._tallies: dict[str, Tally] = defaultdict(lambda: Tally(self._scored))
        self._scored_rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self._shares: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.pictures: list[SlotPicture] = []

    def add(self, subset: str, items: np.ndarray, slots: Slots, asked: ScoredFactors) -> np.ndarray | None:
        """Score these items. Returns their predicted factors, if the data has a rule by which slots answer them."""
        reading, (rows, counts) = self.readout.read(slots.values), self._rows_of(items, slots)
        is_held_out = subset in ("validation", "test")
        if is_held_out or not self._objects.answers:
            self._score_objects(subset, reading, rows, counts)
        if is_held_out and slots.masks is not None:
            self._score_masks(subset, items, slots.masks, reading)
        return self._answers(reading, asked) if self._objects.answers else None

    def rows(self, template: ScoreRow) -> Iterator[ScoreRow]:
        for subset, tally in self._tallies.items():
            if len(scored := np.concatenate(self._scored_rows[subset])):
                variance = self._scored.variance(scored)
                yield from tally.rows(template._replace(subset=subset), variance, self.readout.fitted)
        for (subset, metric), shares in self._shares.items():
            if len(counted := np.array(shares)[np.isfinite(shares)]):
                value = float(counted.mean())
                yield template._replace(
                    subset=subset, factor="mean", metric=metric, value=value, n_items=len(counted)
                )

    def _rows_of(self, items: np.ndarray, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these items' objects in their table, and how many each item has."""
        rows = self._objects.rows_of(items)
        for item, own in zip(items, rows, strict=True):
            if len(own) > slots.values.shape[1]:
                raise InputError(
                    f"item {item} has {len(own)} objects, and there are only {slots.values.shape[1]} slots: give the "
                    "model a slot for each object, and check that the array is items × slots × features"
                )
        return np.concatenate(rows), np.array(list(map(len, rows)))

    def _score_objects(self, subset: str, reading: Reading, rows: np.ndarray, counts: np.ndarray) -> None:
        truth = self._columns.truth(rows)
        predict = functools.partial(self.readout.predict, reading, truth, counts)
        columns = [self._names.index(factor.name) for factor in self._scored.factors]
        classes = [column for column in columns if self._columns.categorical[column]]
        hidden = classes if self._objects.answers else columns
        predicted = {column: predict([column])[:, 0] for column in hidden}
        for column, (_, group) in itertools.product(classes, by_count(counts)):
            one, other = (group[:, side] for side in np.triu_indices(group.shape[1], 1))
            guess, own = predicted[column], truth[:, column]
            swapped = (guess[one] == own[other]) & (guess[other] == own[one])
            self._shares[subset, "swapped"] += swapped[own[one] != own[other]].tolist()
        if self._objects.answers:
            return
        kept = self._held_out[subset][rows] if subset in self._held_out else slice(None)
        errors = self._scored.errors(np.column_stack(list(predicted.values())), truth[:, columns])
        # All the classes are hidden at once here, or each would help to choose the slot that the other is read from.
        all_right = (predict(classes) == truth[:, classes]).all(axis=1)[kept] if classes else None
        self._tallies[subset].add(errors[kept], all_right)
        self._scored_rows[subset].append(rows[kept])

    def _answers(self, reading: Reading, asked: ScoredFactors) -> np.ndarray:
        """Each role gets the slot that fits it best. No label plays a part."""
        attributes, roles = self._columns.factors, self._objects.roles
        described = np.full((len(roles), len(attributes)), np.nan)
        for row, role in enumerate(roles):
            for name, value in role.items():
                column = self._names.index(name)
                described[row, column] = (
                    attributes[column].levels.index(value) if isinstance(value, str) else value
                )
        counts = np.full(len(reading.guide), len(roles))
        chosen = self.readout.slots_of(reading.guide, np.tile(described, (len(counts), 1)), counts)
        chosen = chosen.reshape(len(counts), len(roles))
        answers = np.empty((len(chosen), len(asked.factors)))
        for k, factor in enumerate(asked.factors):
            owner, name = self._objects.answers[factor.name]
            column = self._names.index(name)
            answers[:, k] = values = reading.values[np.arange(len(chosen)), chosen[:, owner], column]
            if factor.categorical:
                indices = np.array([*map(factor.levels.index, attributes[column].levels), np.nan])
                answers[:, k] = indices[np.nan_to_num(values, nan=-1).astype(int)]
        return answers

    def _score_masks(self, subset: str, items: np.ndarray, masks: np.ndarray, reading: Reading) -> None:
        if masks.ndim != 4 or masks.shape[1] != reading.values.shape[1]:
            raise InputError(f"the slots' masks should be items × slots × height × width, not {masks.shape}")
        winners = masks.argmax(axis=1)
        if self._objects.masks is not None:
            truth = self._objects.masks(items)
            for true, own in zip(truth, _stretched(winners, truth.shape[1:]), strict=True):
                self._shares[subset, "fg_ari"].append(fg_ari(true, own) if true.any() else np.nan)
                self._shares[subset, "mbo"].append(mbo(true, own))
        for row in range(min(SHOWN_ITEMS - len(self.pictures), len(items)) if self._data.has_images else 0):
            image = self._data.images(items[row : row + 1])[0]
            won = _stretched(winners[row : row + 1], image.shape[:2])[0, ..., None]
            # Checks mark what a slot leaves out, since an object may have any plain colour.
            checks = (np.indices(won.shape) // max(1, len(won) // 16)).sum(axis=0) % 2
            veil = (185 + 25 * checks).astype(np.uint8)
            shown = [
                ShownSlot(image=png_text(np.where(won == slot, image, veil)), text=self._words(*read))
                for slot, read in enumerate(zip(reading.guide[row], reading.values[row], strict=True))
            ]
            self.pictures.append(SlotPicture(item=int(items[row]), image=png_text(image), slots=shown))

    def _words(self, guide: np.ndarray, values: np.ndarray) -> str:
        classes = [
            f.levels[int(v)]
            for f, v in zip(self._columns.factors, values, strict=True)
            if f.categorical and v >= 0
        ]
        return "empty" if guide[0] < 0.5 else ", ".join(classes) or "an object"


def _stretched(labels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """N×H×W labels at another size. A transformer's masks have one pixel for each patch."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(size, labels.shape[1:], strict=True)
    )
    return labels[:, rows[:, None], columns]
