"""The compositionality metrics of one representation, on equal samples of train and test items."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from compogen import metrics
from compogen.data import FactorDataset
from compogen.errors import InputError
from compogen.evaluate.features import FeatureStream, Modes
from compogen.evaluate.subsets import shuffled
from compogen.metrics._information import BINS
from compogen.representation import Tokens
from compogen.spec.run import Run
from compogen.store.pieces import Collapse, Matrix, Piece, Row

MAX_HELD_VALUES = 2**28
"""The most numbers that the metrics' samples may hold together."""


@dataclass(frozen=True)
class Recipe:
    rows: int
    """The protocol's number of items."""
    on_messages: bool = False
    held_out: bool = False
    """Whether it is tested on half as many items again."""
    costly_when_wide: bool = False
    over_factors: bool = True
    """Whether it looks at each factor by itself."""


RECIPES = {
    "mig": Recipe(100_000),
    "sap": Recipe(10_000, held_out=True, costly_when_wide=True),
    "dci": Recipe(10_000, held_out=True, costly_when_wide=True),
    "irs": Recipe(10_000),
    "infomec": Recipe(10_000, costly_when_wide=True),
    "topsim": Recipe(1_000, on_messages=True, over_factors=False),
    "posdis": Recipe(10_000, on_messages=True),
    "bosdis": Recipe(10_000, on_messages=True),
    "messages": Recipe(10_000, on_messages=True, over_factors=False),
}


class MetricScorer:
    """Keeps the sampled items' codes as they stream by, and computes each metric from them."""

    def __init__(
        self,
        names: Sequence[str],
        run: Run,
        stream: FeatureStream,
        data: FactorDataset,
        scored: dict[str, np.ndarray],
        collapse: Collapse | None,
    ) -> None:
        self._run, self._stream, self._data, self._collapse = run, stream, data, collapse
        sides = ("train", "test") if "test" in scored else ("train", "validation")
        pools = {subset: scored[subset] for subset in sides if subset in scored}
        available = min(map(len, pools.values()), default=0)
        self._sizes = {name: self._sample_size(RECIPES[name], available) for name in names}
        self._modes = {name: self._modes_for(name) for name in names}
        held_modes = {mode for modes in self._modes.values() for mode in modes}
        held = max((self._sizes[name] for name in names if self._modes[name]), default=0)
        self._refuse_oversized(len(pools) * held * sum(stream.widths[mode] for mode in held_modes))
        self._samples = {
            subset: shuffled(items, run.seed, "metrics")[:held] for subset, items in pools.items()
        }
        self._codes: dict[str, dict[str, list[np.ndarray]]] = {
            subset: {mode: [] for mode in held_modes} for subset in pools
        }

    def wants(self, subset: str) -> bool:
        return len(self._samples.get(subset, ())) > 0

    def add(self, subset: str, items: np.ndarray, modes: Modes) -> None:
        """Chunks must come in the order of their items."""
        if self.wants(subset):
            sampled = np.isin(items, self._samples[subset])
            for mode, parts in self._codes[subset].items():
                parts.append(modes[mode][sampled])

    def pieces(self, announce: Callable[[str], None]) -> Iterator[tuple[str, Piece]]:
        for name, modes in self._modes.items():
            piece = Piece()
            for mode in modes:
                for subset in self._samples:
                    announce(f"{name} on {subset} items")
                    self._measure(piece, name, mode, subset)
            if not modes and self._run.kind == "outside":
                note = "it is for messages" if RECIPES[name].on_messages else "it is for codes, not messages"
                piece.rows.append(Row(None, None, None, None, "mean", name, None, "undefined", note))
            yield name, piece

    def _sample_size(self, recipe: Recipe, available: int) -> int:
        rows = min(recipe.rows, self._run.evaluate.metric_samples or recipe.rows)
        return min(rows + rows // 2 if recipe.held_out else rows, available)

    def _modes_for(self, name: str) -> list[str]:
        """An autoencoder is measured at its bottleneck, and any other source in each of its arrays."""
        candidates = ["latent"] if self._run.model.architecture else list(self._stream.widths)
        modes = [mode for mode in candidates if (mode in self._stream.tokens) == RECIPES[name].on_messages]
        for mode in modes:
            if self._run.kind == "outside" and (objection := self._too_wide(name, mode)):
                raise InputError(f"{objection}; raise --max-codes to ask for it all the same")
        return modes

    def _too_wide(self, name: str, mode: str) -> str | None:
        width, limit = self._stream.widths[mode], self._run.evaluate.max_codes
        if RECIPES[name].costly_when_wide and width > limit:
            return f"{name} is slow on more than {limit} codes, and {mode!r} has {width}"
        return None

    def _refuse_oversized(self, values: int) -> None:
        if values > MAX_HELD_VALUES:
            raise InputError(
                f"the metrics would hold {values:,} numbers in memory, over the limit of {MAX_HELD_VALUES:,}; "
                "lower max_items or metric_samples"
            )

    def _measure(self, piece: Piece, name: str, mode: str, subset: str) -> None:
        size = self._sizes[name]
        template = Row(mode, None, None, subset, "mean", name, None, n_items=size)
        too_wide = self._too_wide(name, mode)
        if obstacle := self._collapse or (too_wide and f"{too_wide}; raise evaluate.max_codes"):
            piece.rows.append(template._replace(status="undefined", note=str(obstacle)))
            return

        items = self._samples[subset]
        codes = np.concatenate(self._codes[subset][mode])[np.searchsorted(np.sort(items), items[:size])]
        varying = [k for k, count in enumerate(self._data.sizes) if count > 1]
        factors = self._data.factors[items[:size]][:, varying]
        factor_names = [self._data.factor_names[k] for k in varying]
        if RECIPES[name].over_factors:
            # The metric would leave such a factor out, and its mean would then not compare with others.
            if constant := [factor_names[k] for k in np.flatnonzero(np.ptp(factors, axis=0) == 0)]:
                note = f"{constant[0]} takes one value among these items"
                piece.rows.append(template._replace(status="undefined", note=note))
                return
            factors = _as_values(self._data, items[:size])[:, varying]
        try:
            results = _compute(
                name, codes, factors, self._stream.tokens.get(mode), self._run.evaluate.max_codes
            )
        except InputError as error:
            piece.rows.append(template._replace(status="undefined", note=str(error)))
            return
        for result in results:
            piece.rows.extend(_rows(result, template, factor_names))
            piece.matrices.extend(
                Matrix(name, mode, subset, title, factor_names, [list(map(_or_none, row)) for row in matrix])
                for title, matrix in result.matrices.items()
            )


def _as_values(data: FactorDataset, items: np.ndarray) -> np.ndarray:
    """An ordered factor's numbers, which a metric may bin, and a factor of many classes as text, which it does not."""
    values = data.targets(items)
    many = [k for k, factor in enumerate(data.factor_info) if factor.categorical and factor.size > BINS]
    if many:
        values = values.astype(object)
        values[:, many] = data.factors[items][:, many].astype(str)
    return values


def _compute(
    name: str, codes: np.ndarray, factors: np.ndarray, tokens: Tokens | None, max_codes: int
) -> list[metrics.MetricResult]:
    fitting = math.ceil(len(codes) * 2 / 3)
    apart = (codes[:fitting], factors[:fitting], codes[fitting:], factors[fitting:])
    end_token = tokens.end if tokens else None
    match name:
        case "mig":
            return [metrics.mig(codes, factors)]
        case "irs":
            return [metrics.irs(codes, factors)]
        case "sap":
            return [metrics.sap(*apart, max_codes=max_codes)]
        case "dci":
            return [metrics.dci(*apart, max_codes=max_codes)]
        case "infomec":
            return [metrics.infomec(codes, factors, max_codes=max_codes)]
        case "topsim":
            return [
                metrics.topsim(codes, factors, end_token=end_token),
                metrics.topsim(codes, factors, factor_distance="hamming", end_token=end_token),
            ]
        case "posdis":
            return [metrics.posdis(codes, factors, end_token=end_token)]
        case "bosdis":
            return [metrics.bosdis(codes, factors, end_token=end_token)]
    return [metrics.message_statistics(codes, end_token=end_token)]


def _rows(result: metrics.MetricResult, template: Row, factor_names: list[str]) -> Iterator[Row]:
    for metric, score in result.scores.items():
        values = dict(zip(factor_names, result.per_factor.get(metric, ()), strict=False)) | {"mean": score}
        for factor, value in values.items():
            row = template._replace(factor=factor, metric=metric, value=_or_none(value))
            if row.value is None:
                row = row._replace(status="undefined", note=result.reason or "undefined on these items")
            yield row


def _or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
