"""Fit every readout of one representation, and then score them together, a chunk of items at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from compogen import readouts
from compogen.evaluate.features import FeatureStream, ReadoutInputs, check_extremes
from compogen.evaluate.predictions import Predicted
from compogen.evaluate.scores import ScoredFactors, Tally
from compogen.representation import Modes
from compogen.spec.evaluation import Fit
from compogen.store.scores import ScoreFile, ScoreRow


class ReadoutScorer:
    def __init__(self, fits: Sequence[Fit], scored: ScoredFactors) -> None:
        self._fits, self._scored = fits, scored
        self._fitted: dict[str, dict[Fit, readouts.Fitted]] = defaultdict(dict)
        self._tallies: Mapping[tuple[Fit, str, str], Tally] = defaultdict(lambda: Tally(scored))

    def fit(
        self, stream: FeatureStream, labelled: np.ndarray, announce: Callable[[str], None]
    ) -> Iterator[Predicted]:
        """Fit each readout, and give its predictions for its own labelled items."""
        encoded = stream.whole(labelled)
        self._inputs = ReadoutInputs(encoded)
        for mode, features in self._inputs(encoded).items():
            for fit in self._fits:
                announce(f"fitting {fit.readout} on {mode}, {fit.n_labels} labels")
                items, known = labelled[: fit.n_labels], features[: fit.n_labels]
                truth = self._scored.truth(items)
                targets = [
                    readouts.Target(factor.name, values, factor.categorical, factor.levels, factor.period)
                    for factor, values in zip(self._scored.factors, truth.T, strict=True)
                ]
                is_linear = readouts.READOUTS[fit.readout].is_linear
                extremes = check_extremes(known, items, f"{mode!r} of {stream.name}") if is_linear else []
                self._fitted[mode][fit] = fitted = readouts.fit(fit.readout, known, targets)
                for target in targets:
                    fitted.caveats[target.name] += extremes
                yield self._with_errors(fit, mode, "labelled", items, truth, fitted.predict(known))

    def predict(self, subset: str, items: np.ndarray, modes: Modes) -> Iterator[Predicted]:
        for start in range(0, len(items), self._inputs.items_at_once):
            part = slice(start, start + self._inputs.items_at_once)
            truth = self._scored.truth(items[part])
            for mode, features in self._inputs({mode: rows[part] for mode, rows in modes.items()}).items():
                predictions = readouts.predict_all(list(self._fitted[mode].values()), features)
                for fit, predicted in zip(self._fits, predictions, strict=True):
                    yield self._with_errors(fit, mode, subset, items[part], truth, predicted)

    def count(self, chunk: Predicted) -> None:
        self._tallies[chunk.fit, chunk.mode, chunk.subset].add(chunk.errors)

    def score_files(self, labelled: np.ndarray, streamed: Mapping[str, np.ndarray]) -> dict[str, ScoreFile]:
        variances = {subset: self._scored.variance(items) for subset, items in streamed.items()}
        files = {fit.name: ScoreFile() for fit in self._fits}
        for (fit, mode, subset), tally in self._tallies.items():
            variance = (
                variances[subset] if subset in streamed else self._scored.variance(labelled[: fit.n_labels])
            )
            template = ScoreRow(mode, fit.readout, fit.n_labels, subset, None, "", None)
            files[fit.name].rows.extend(tally.rows(template, variance, self._fitted[mode][fit]))
        return files

    def _with_errors(
        self, fit: Fit, mode: str, subset: str, items: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> Predicted:
        return Predicted(fit, mode, subset, items, truth, predicted, self._scored.errors(predicted, truth))
