"""Compute the compositionality metrics of one representation, on equal samples of train and test items."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from compogen.data import FactorDataset
from compogen.errors import CompogenWarning, InputError, option
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.subsets import shuffled
from compogen.metrics import METRICS, MetricResult
from compogen.metrics._information import BINS
from compogen.representation import Messages, Modes, Output
from compogen.spec.run import Run
from compogen.store.scores import Collapse, Matrix, ScoreFile, ScoreRow

MAX_HELD_VALUES = 2**28
"""The most numbers that the metrics' samples may hold together."""


class MetricScorer:
    """Draws a sample from each subset, keeps its outputs as the items are encoded, and then runs each metric on it.

    Each metric takes the first items of the same shuffle, so the largest sample contains all the others.
    """

    def __init__(
        self,
        names: Sequence[str],
        run: Run,
        stream: FeatureStream,
        data: FactorDataset,
        scored: dict[str, np.ndarray],
    ) -> None:
        self._settings, self._stream, self._data = run.evaluate, stream, data
        self._modes = {name: self._modes_for(name) for name in names}
        self._kept_modes = {mode for modes in self._modes.values() for mode in modes}
        self._batches: dict[tuple[str, str], list[Output]] = defaultdict(list)

        held_out = "test" if "test" in scored else "validation"
        subsets: list[str] = [name for name in ("train", held_out) if name in scored]
        available = min((len(scored[subset]) for subset in subsets), default=0)
        self._sizes = {name: min(self._items_wanted(name), available) for name in names if self._modes[name]}
        largest = max(self._sizes.values(), default=0)
        self._samples = {name: shuffled(scored[name], run.seed, "metrics")[:largest] for name in subsets}
        n_values = len(subsets) * largest * sum(stream.widths[mode] for mode in self._kept_modes)
        if n_values > MAX_HELD_VALUES:
            raise InputError(
                f"the metrics would hold {n_values:,} numbers in memory, over the limit of {MAX_HELD_VALUES:,}; "
                "lower max_items or metric_samples"
            )

    def wants(self, subset: str) -> bool:
        """Whether any metric needs this subset's items to be encoded."""
        return len(self._samples.get(subset, ())) > 0

    def add(self, subset: str, items: np.ndarray, modes: Modes) -> None:
        """Keep the outputs of those items that are in the sample. Items must come in ascending order."""
        if self.wants(subset):
            sampled = np.isin(items, self._samples[subset])
            for mode in self._kept_modes:
                self._batches[mode, subset].append(modes[mode][sampled])

    def score_files(
        self, collapse: Collapse | None, announce: Callable[[str], None]
    ) -> Iterator[tuple[str, ScoreFile]]:
        """Each metric's name and scores, once all the items have been added."""
        for name, modes in self._modes.items():
            file = ScoreFile()
            for mode in modes:
                for subset in self._samples:
                    announce(f"{name} on {subset} items")
                    self._write_scores(file, name, mode, subset, collapse)
            # A study asks every metric of every model. Only a user's own arrays are told of one that does not apply.
            if not modes and self._stream.representation.measured is None:
                reason = f"it takes {METRICS[name].takes.__name__.lower()}, and there are none"
                file.rows.append(ScoreRow(None, None, None, None, "mean", name, None, "undefined", reason))
            yield name, file

    def _modes_for(self, name: str) -> list[str]:
        """The modes that the metric measures: those whose outputs have the type that it takes."""
        metric, outputs, measured = METRICS[name], self._stream.first, self._stream.representation.measured
        candidates = outputs if measured is None or metric.every_mode else measured
        modes = [mode for mode in candidates if isinstance(outputs.get(mode), metric.takes)]
        # A user's own arrays are refused now, before any work. A study goes on, with the metric undefined.
        for mode in modes if measured is None else ():
            self._check_width(name, mode, option("max_codes"))
        return modes

    def _items_wanted(self, name: str) -> int:
        metric = METRICS[name]
        count = min(metric.n_items, self._settings.metric_samples or metric.n_items)
        return count + count // 2 if metric.held_out else count

    def _check_width(self, name: str, mode: str, setting: str) -> None:
        width, limit = self._stream.widths[mode], self._settings.max_codes
        if METRICS[name].slow_when_wide and width > limit:
            raise InputError(
                f"{name} is slow on more than {limit} codes, and {mode!r} has {width}; raise {setting}"
            )

    def _write_scores(
        self, file: ScoreFile, name: str, mode: str, subset: str, collapse: Collapse | None
    ) -> None:
        undefined = ScoreRow(
            mode, None, None, subset, "mean", name, None, "undefined", n_items=self._sizes[name]
        )
        if collapse:
            file.rows.append(undefined._replace(reason=str(collapse)))
            return
        sample = self._samples[subset]
        items = sample[: self._sizes[name]]
        first, *rest = self._batches[mode, subset]
        output = first.followed_by(rest)[np.searchsorted(np.sort(sample), items)]
        try:
            self._check_width(name, mode, "evaluate.max_codes")
            factors = self._factors_of(items, as_indices=not METRICS[name].by_factor)
            results = self._call(name, output, factors)
        except InputError as error:
            file.rows.append(undefined._replace(reason=str(error)))
            return
        for result in results:
            file.rows.extend(_rows(result, undefined, list(factors)))
            for title, matrix in result.matrices.items():
                cells = [[cell if math.isfinite(cell) else None for cell in row] for row in matrix.tolist()]
                file.matrices.append(Matrix(name, mode, subset, title, list(factors), cells))

    def _factors_of(self, items: np.ndarray, *, as_indices: bool) -> pd.DataFrame:
        """A column for each factor that has several values in the data."""
        columns = {}
        for factor, indices, values in zip(
            self._data.factor_info, self._data.factors[items].T, self._data.targets(items).T, strict=True
        ):
            if factor.size == 1:
                continue
            if as_indices:
                columns[factor.name] = indices
            elif np.ptp(indices) == 0:
                # The metric would leave this factor out, and its mean could not be compared with other means.
                raise InputError(f"{factor.name} takes one value among these items")
            else:
                # A metric may put many numbers in bins, so many classes are passed as text.
                columns[factor.name] = (
                    indices.astype(str) if factor.categorical and factor.size > BINS else values
                )
        return pd.DataFrame(columns)

    def _call(self, name: str, output: Output, factors: pd.DataFrame) -> list[MetricResult]:
        metric, arrays = METRICS[name], [output.values, factors]
        if metric.held_out:
            n_fitted = math.ceil(len(output) * 2 / 3)
            arrays = [array[:n_fitted] for array in arrays] + [array[n_fitted:] for array in arrays]
        options = {"end_token": output.tokens.end} if isinstance(output, Messages) else {}
        if metric.slow_when_wide:
            options["max_codes"] = self._settings.max_codes
        # The caveats are stored with the rows, and the user is warned of them from there.
        with warnings.catch_warnings(action="ignore", category=CompogenWarning):
            return [metric.function(*arrays, **options, **variant) for variant in metric.variants]


def _rows(result: MetricResult, undefined: ScoreRow, factor_names: list[str]) -> Iterator[ScoreRow]:
    for metric, mean in result.scores.items():
        values = dict(zip(factor_names, result.per_factor.get(metric, ()), strict=False)) | {"mean": mean}
        for factor, value in values.items():
            row = undefined._replace(factor=factor, metric=metric, caveats=result.caveats)
            if np.isfinite(value):
                yield row._replace(value=float(value), status="ok")
            else:
                yield row._replace(reason=result.reason or "undefined on these items")
