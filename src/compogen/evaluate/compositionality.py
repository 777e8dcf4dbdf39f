"""The compositionality metrics of one representation, on equal samples of train and test items."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from compogen.data import FactorDataset
from compogen.errors import InputError, option
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.subsets import shuffled
from compogen.metrics import METRICS, MetricResult
from compogen.metrics._declaration import Metric
from compogen.metrics._information import BINS
from compogen.representation import Messages, Modes
from compogen.spec.run import Run
from compogen.store.scores import Collapse, Matrix, ScoreFile, ScoreRow

MAX_HELD_VALUES = 2**28
"""The most numbers that the metrics' samples may hold together."""


class MetricScorer:
    """Keeps the sampled items' codes as they stream by, and computes each metric from them."""

    def __init__(
        self,
        names: Sequence[str],
        run: Run,
        stream: FeatureStream,
        data: FactorDataset,
        scored: dict[str, np.ndarray],
    ) -> None:
        self._settings, self._stream, self._data = run.evaluate, stream, data
        self._varying = np.flatnonzero(np.array(data.sizes) > 1)
        self._factor_names = [data.factor_names[k] for k in self._varying]
        self._modes = {name: self._modes_for(name) for name in names}
        self._held_modes = {mode for modes in self._modes.values() for mode in modes}

        sides = [side for side in ("train", "test" if "test" in scored else "validation") if side in scored]
        available = min((len(scored[side]) for side in sides), default=0)
        self._sizes = {name: min(self._wanted_items(METRICS[name]), available) for name in names}
        held = max((self._sizes[name] for name in names if self._modes[name]), default=0)
        values = len(sides) * held * sum(stream.widths[mode] for mode in self._held_modes)
        if values > MAX_HELD_VALUES:
            raise InputError(
                f"the metrics would hold {values:,} numbers in memory, over the limit of {MAX_HELD_VALUES:,}; "
                "lower max_items or metric_samples"
            )
        # Each metric takes the first items of one shuffle, so the largest sample holds all the others.
        self._samples: dict[str, np.ndarray] = {
            side: shuffled(scored[side], run.seed, "metrics")[:held] for side in sides
        }
        self._codes: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)

    def wants(self, subset: str) -> bool:
        return len(self._samples.get(subset, ())) > 0

    def add(self, subset: str, items: np.ndarray, modes: Modes) -> None:
        """Chunks must come in the order of their items."""
        if self.wants(subset):
            sampled = np.isin(items, self._samples[subset])
            for mode in self._held_modes:
                self._codes[mode, subset].append(modes[mode].values[sampled])

    def score_files(
        self, collapse: Collapse | None, announce: Callable[[str], None]
    ) -> Iterator[tuple[str, ScoreFile]]:
        for name, modes in self._modes.items():
            piece = ScoreFile()
            for mode in modes:
                for subset in self._samples:
                    announce(f"{name} on {subset} items")
                    self._fill(piece, name, mode, subset, collapse)
            if not modes and self._stream.representation.measured is None:
                note = "it is for messages" if METRICS[name].takes_tokens else "it is for codes, not messages"
                piece.rows.append(ScoreRow(None, None, None, None, "mean", name, None, "undefined", note))
            yield name, piece

    def _wanted_items(self, metric: Metric) -> int:
        count = min(metric.n_items, self._settings.metric_samples or metric.n_items)
        return count + count // 2 if metric.held_out else count

    def _modes_for(self, name: str) -> list[str]:
        stream, measured = self._stream, self._stream.representation.measured
        candidates = stream.widths if measured is None or METRICS[name].every_mode else measured
        modes = [
            mode
            for mode in candidates
            if isinstance(stream.first[mode], Messages) == METRICS[name].takes_tokens
        ]
        if measured is None:
            for mode in modes:
                self._refuse_wide(name, mode, f"{option('max_codes')} to ask for it all the same")
        return modes

    def _refuse_wide(self, name: str, mode: str, setting: str) -> None:
        width, limit = self._stream.widths[mode], self._settings.max_codes
        if METRICS[name].slow_when_wide and width > limit:
            raise InputError(
                f"{name} is slow on more than {limit} codes, and {mode!r} has {width}; raise {setting}"
            )

    def _fill(self, piece: ScoreFile, name: str, mode: str, subset: str, collapse: Collapse | None) -> None:
        template = ScoreRow(mode, None, None, subset, "mean", name, None, n_items=self._sizes[name])
        try:
            if collapse:
                raise InputError(str(collapse))
            results = self._measure(name, mode, subset)
        except InputError as obstacle:
            piece.rows.append(template._replace(status="undefined", reason=str(obstacle)))
            return
        for result in results:
            piece.rows.extend(_rows(result, template, self._factor_names))
            for title, matrix in result.matrices.items():
                cells = [list(map(_or_none, row)) for row in matrix]
                piece.matrices.append(Matrix(name, mode, subset, title, self._factor_names, cells))

    def _measure(self, name: str, mode: str, subset: str) -> list[MetricResult]:
        """Call the metric as its declaration asks. An InputError says why it is undefined."""
        self._refuse_wide(name, mode, "evaluate.max_codes")
        metric, held = METRICS[name], self._samples[subset]
        items = held[: self._sizes[name]]
        codes = np.concatenate(self._codes[mode, subset])[np.searchsorted(np.sort(held), items)]
        factors = self._factor_values(items) if metric.by_factor else self._data.factors[items]
        arrays = [codes, factors[:, self._varying]]
        if metric.held_out:
            n_fitted = math.ceil(len(items) * 2 / 3)
            arrays = [array[:n_fitted] for array in arrays] + [array[n_fitted:] for array in arrays]
        output = self._stream.first[mode]
        options = {"end_token": output.tokens.end} if isinstance(output, Messages) else {}
        if metric.slow_when_wide:
            options["max_codes"] = self._settings.max_codes
        return [metric.function(*arrays, **options, **variant) for variant in metric.variants]

    def _factor_values(self, items: np.ndarray) -> np.ndarray:
        """An ordered factor's numbers, which a metric may bin, and many classes as text, which it does not."""
        indices, values = self._data.factors[items], self._data.targets(items)
        # The metric would leave a constant factor out, and its mean would then not compare with others.
        for k in np.flatnonzero(np.ptp(indices[:, self._varying], axis=0) == 0):
            raise InputError(f"{self._factor_names[k]} takes one value among these items")
        if many := [
            k for k, each in enumerate(self._data.factor_info) if each.categorical and each.size > BINS
        ]:
            values = values.astype(object)
            values[:, many] = indices[:, many].astype(str)
        return values


def _rows(result: MetricResult, template: ScoreRow, factor_names: list[str]) -> Iterator[ScoreRow]:
    for metric, score in result.scores.items():
        values = dict(zip(factor_names, result.per_factor.get(metric, ()), strict=False)) | {"mean": score}
        for factor, value in values.items():
            row = template._replace(factor=factor, metric=metric, value=_or_none(value))
            if row.value is None:
                row = row._replace(status="undefined", reason=result.reason or "undefined on these items")
            yield row


def _or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
