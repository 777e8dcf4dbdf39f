"""Fit every readout of one representation, and then score them together, a chunk of items at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from compogen import readouts
from compogen.evaluate.features import FeatureStream, ReadoutInputs, check_extremes
from compogen.evaluate.predictions import Predicted
from compogen.evaluate.scores import ScoredFactors, Tally
from compogen.evaluate.slots import SlotScorer
from compogen.representation import Modes, Slots
from compogen.spec.evaluation import Fit
from compogen.store.scores import ScoreFile, ScoreRow

Announce = Callable[[str], None]


class ReadoutScorer:
    """The type of a mode's output decides its readout."""

    def __init__(
        self,
        fits: Sequence[Fit],
        labelled: np.ndarray,
        scored: ScoredFactors,
        slot_scorer: Callable[[str, Slots, np.ndarray], SlotScorer],
    ) -> None:
        self._fits, self._labelled, self._scored, self._slot_scorer = fits, labelled, scored, slot_scorer
        self._fitted: dict[str, dict[Fit, readouts.Fitted]] = defaultdict(dict)
        self._tallies: Mapping[tuple[Fit, str, str], Tally] = defaultdict(lambda: Tally(scored))
        self.of_slots: dict[tuple[Fit, str], SlotScorer] = {}

    def fit(self, stream: FeatureStream, announce: Announce) -> Iterator[Predicted]:
        """Fit each readout, and give its predictions for its own labelled items."""
        encoded = stream.whole(self._labelled)
        self._inputs = ReadoutInputs(encoded)
        inputs: dict[str, np.ndarray | Slots] = {**self._inputs(encoded), **_slots_among(encoded)}
        for mode, features in inputs.items():
            for fit in self._fits:
                announce(f"fitting {fit.readout} on {mode}, {fit.n_labels} labels")
                items, known = self._labelled[: fit.n_labels], features[: fit.n_labels]
                if isinstance(known, Slots):
                    self.of_slots[fit, mode] = self._slot_scorer(fit.readout, known, items)
                    yield from self._from_slots(fit, mode, "labelled", items, known)
                    continue
                targets = self._scored.targets(self._scored.truth(items))
                is_linear = readouts.READOUTS[fit.readout].is_linear
                extremes = check_extremes(known, items, f"{mode!r} of {stream.name}") if is_linear else []
                self._fitted[mode][fit] = fitted = readouts.fit(fit.readout, known, targets)
                for target in targets:
                    fitted.caveats[target.name] += extremes
                yield self._with_errors(fit, mode, "labelled", items, fitted.predict(known))

    def predict(self, subset: str, items: np.ndarray, modes: Modes) -> Iterator[Predicted]:
        for start in range(0, len(items), self._inputs.items_at_once):
            part = slice(start, start + self._inputs.items_at_once)
            for mode, features in self._inputs({mode: rows[part] for mode, rows in modes.items()}).items():
                predictions = readouts.predict_all(list(self._fitted[mode].values()), features)
                for fit, predicted in zip(self._fits, predictions, strict=True):
                    yield self._with_errors(fit, mode, subset, items[part], predicted)
        for mode, slots in _slots_among(modes).items():
            for fit in self._fits:
                yield from self._from_slots(fit, mode, subset, items, slots)

    def count(self, chunk: Predicted) -> None:
        self._tallies[chunk.fit, chunk.mode, chunk.subset].add(chunk.errors)

    def score_files(self, streamed: Mapping[str, np.ndarray]) -> dict[str, ScoreFile]:
        files = {fit.name: ScoreFile() for fit in self._fits}
        variances = {
            subset: self._scored.variance(items) for subset, items in streamed.items() if self._tallies
        }
        for (fit, mode, subset), tally in self._tallies.items():
            labelled = self._labelled[: fit.n_labels]
            variance = variances[subset] if subset in streamed else self._scored.variance(labelled)
            fitted = (
                self.of_slots[fit, mode].readout.fitted
                if (fit, mode) in self.of_slots
                else self._fitted[mode][fit]
            )
            files[fit.name].rows.extend(
                tally.rows(ScoreRow(mode, *fit, subset, None, "", None), variance, fitted)
            )
        for (fit, mode), scorer in self.of_slots.items():
            files[fit.name].rows.extend(scorer.rows(ScoreRow(mode, *fit, None, None, "", None)))
            files[fit.name].slot_modes.append(mode)
        return files

    def _from_slots(
        self, fit: Fit, mode: str, subset: str, items: np.ndarray, slots: Slots
    ) -> Iterator[Predicted]:
        if (answers := self.of_slots[fit, mode].add(subset, items, slots, self._scored)) is not None:
            yield self._with_errors(fit, mode, subset, items, answers)

    def _with_errors(
        self, fit: Fit, mode: str, subset: str, items: np.ndarray, predicted: np.ndarray
    ) -> Predicted:
        truth = self._scored.truth(items)
        return Predicted(fit, mode, subset, items, truth, predicted, self._scored.errors(predicted, truth))


def _slots_among(modes: Modes) -> dict[str, Slots]:
    return {mode: output for mode, output in modes.items() if isinstance(output, Slots)}
