"""Every readout of one representation: fitted first, then scored together as the items stream by."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from compogen import readouts
from compogen.data import FactorDataset
from compogen.errors import CompogenWarning
from compogen.evaluate.features import FeatureStream, Modes, ReadoutInputs
from compogen.evaluate.scores import ScoredFactors, Tally
from compogen.spec.evaluation import Fit
from compogen.store.pieces import Piece, Row


class ReadoutScorer:
    def __init__(
        self,
        fits: Sequence[Fit],
        stream: FeatureStream,
        data: FactorDataset,
        labelled: np.ndarray,
        *,
        score_labelled: bool,
        announce: Callable[[str], None],
    ) -> None:
        self._fits = fits
        self._scored = ScoredFactors(data)
        self._fitted: dict[str, dict[Fit, readouts.Fitted]] = defaultdict(dict)
        self._tallies: Mapping[tuple[Fit, str, str], Tally] = defaultdict(lambda: Tally(self._scored))
        self._labelled = labelled
        self._streamed: dict[str, list[np.ndarray]] = defaultdict(list)

        encoded = stream.whole(labelled)
        self._inputs = ReadoutInputs(stream.tokens, encoded)
        for mode, features in self._inputs(encoded).items():
            for fit in fits:
                announce(f"fitting {fit.readout} on {mode}, {fit.n_labels} labels")
                known, truth = features[: fit.n_labels], self._scored.truth(labelled[: fit.n_labels])
                targets = [
                    readouts.Target(factor.name, values, factor.categorical, factor.levels)
                    for factor, values in zip(self._scored.factors, truth.T, strict=True)
                ]
                self._fitted[mode][fit] = fitted = readouts.fit(fit.readout, known, targets)
                if score_labelled:
                    self._tallies[fit, mode, "labelled"].add(
                        self._scored.errors(fitted.predict(known), truth)
                    )
        self._warn()

    def add(self, subset: str, items: np.ndarray, modes: Modes) -> None:
        self._streamed[subset].append(items)
        truth = self._scored.truth(items)
        for mode, features in self._inputs(modes).items():
            predictions = readouts.predict_all(list(self._fitted[mode].values()), features)
            for fit, predicted in zip(self._fits, predictions, strict=True):
                self._tallies[fit, mode, subset].add(self._scored.errors(predicted, truth))

    def pieces(self) -> dict[str, Piece]:
        variances = {
            name: self._scored.variance(np.concatenate(parts)) for name, parts in self._streamed.items()
        }
        pieces = {fit.name: Piece() for fit in self._fits}
        for (fit, mode, subset), tally in self._tallies.items():
            variances["labelled"] = self._scored.variance(self._labelled[: fit.n_labels])
            fitted = self._fitted[mode][fit]
            template = Row(mode, fit.readout, fit.n_labels, subset, None, "", None)
            pieces[fit.name].rows.extend(
                tally.rows(template, variances[subset], fitted.failures, fitted.notes)
            )
        return pieces

    def _warn(self) -> None:
        """One warning for each factor, however many modes, readouts and label counts share its caveat."""
        caveats = {
            factor.name: f"{factor.name} takes one value in all the data, and is left out of the means"
            for factor in self._scored.left_out
        }
        for of_mode in self._fitted.values():
            for fitted in of_mode.values():
                caveats = {name: f"{name}: {note}" for name, note in fitted.notes.items()} | caveats
        for caveat in caveats.values():
            warnings.warn(caveat, CompogenWarning, stacklevel=2)
