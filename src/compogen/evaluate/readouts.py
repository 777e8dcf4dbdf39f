"""Every readout of one representation: fitted first, then scored together as the items stream by."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from compogen import readouts
from compogen.data import FactorDataset
from compogen.errors import CompogenWarning
from compogen.evaluate.features import FeatureStream, Modes, ReadoutInputs
from compogen.evaluate.scores import FactorTable, Tally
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
        self._data = data
        self._table = FactorTable.of(data)
        self._fitted: dict[str, dict[Fit, readouts.Fitted]] = defaultdict(dict)
        self._tallies: Mapping[tuple[Fit, str, str], Tally] = defaultdict(lambda: Tally(self._table))

        encoded = stream.whole(labelled)
        self._inputs = ReadoutInputs(stream.tokens, encoded)
        targets = self._targets(labelled)
        for mode, features in self._inputs(encoded).items():
            for fit in fits:
                announce(f"fitting {fit.readout} on {mode}, {fit.n_labels} labels")
                known_features, known_targets = features[: fit.n_labels], targets[: fit.n_labels]
                fitted = readouts.fit(fit.readout, known_features, self._describe(known_targets))
                self._fitted[mode][fit] = fitted
                if score_labelled:
                    self._tallies[fit, mode, "labelled"].add(fitted.predict(known_features), known_targets)
        self._warn()

    def add(self, subset: str, items: np.ndarray, modes: Modes) -> None:
        targets = self._targets(items)
        for mode, features in self._inputs(modes).items():
            predictions = readouts.predict_all(list(self._fitted[mode].values()), features)
            for fit, predicted in zip(self._fits, predictions, strict=True):
                self._tallies[fit, mode, subset].add(predicted, targets)

    def pieces(self) -> dict[str, Piece]:
        pieces = {fit.name: Piece() for fit in self._fits}
        for (fit, mode, subset), tally in self._tallies.items():
            fitted = self._fitted[mode][fit]
            template = Row(mode, fit.readout, fit.n_labels, subset, None, "", None)
            pieces[fit.name].rows.extend(tally.rows(template, fitted.failures, fitted.notes))
        return pieces

    def _targets(self, items: np.ndarray) -> np.ndarray:
        return self._data.targets(items)[:, self._table.varying]

    def _describe(self, targets: np.ndarray) -> list[readouts.Target]:
        factors = [self._table.factors[column] for column in self._table.varying]
        return [
            readouts.Target(factor.name, values, factor.categorical, factor.levels)
            for factor, values in zip(factors, targets.T, strict=True)
        ]

    def _warn(self) -> None:
        """One warning for each factor, however many modes, readouts and label counts share its caveat."""
        caveats = {
            factor.name: f"{factor.name} takes one value in all the data, and is left out of the means"
            for column, factor in enumerate(self._table.factors)
            if column not in self._table.varying
        }
        for of_mode in self._fitted.values():
            for fitted in of_mode.values():
                caveats = {name: f"{name}: {note}" for name, note in fitted.notes.items()} | caveats
        for caveat in caveats.values():
            warnings.warn(caveat, CompogenWarning, stacklevel=2)
