"""Where one readout fails, summed as the items stream by, in memory that does not grow with them."""

import base64
import io
import itertools
import os
from collections import Counter, defaultdict

import numpy as np
from PIL import Image

from compogen.data import Factor, FactorDataset, Split
from compogen.data.summary import bin_labels, bins_of
from compogen.evaluate.predictions import Predicted
from compogen.evaluate.scores import ScoredFactors
from compogen.spec.evaluation import Fit
from compogen.store.diagnosis import (
    AtDistance,
    Confusion,
    Diagnosis,
    FactorPair,
    ModeDiagnosis,
    Preview,
    SlotPicture,
    WorstItem,
)

MOST_BINS = 16
MOST_PAIRED_FACTORS = 6
MOST_CLASSES = 20
MOST_NAMED_FACTORS = 8
WORST_ITEMS = 12
PREVIEW_PIXELS = 64


class Diagnoser:
    def __init__(
        self, fit: Fit, data: FactorDataset, split: Split, scored: ScoredFactors, subset: str
    ) -> None:
        self.fit, self._data, self._scored, self._subset = fit, data, scored, subset
        self._labelled = split.train[: fit.n_labels]
        self._sides = split.train, getattr(split, subset)
        self._pairs = list(itertools.combinations(self._most_divided(), 2))
        self._modes: dict[str, _ModeTally] = defaultdict(lambda: _ModeTally(len(self._pairs), scored))

    def add(self, chunk: Predicted, distances: np.ndarray) -> None:
        if chunk.fit != self.fit or chunk.subset not in ("train", self._subset):
            return
        tally, is_held_out = self._modes[chunk.mode], chunk.subset != "train"
        kept = np.isin(chunk.items, self._labelled, invert=True)
        errors = chunk.errors / np.where(self._scored.categorical, 1, self._scored.grid_variance)
        tally.add_errors(errors[kept], distances[kept], self._cells(chunk.items[kept]), is_held_out)
        if is_held_out:
            tally.add_mistakes(chunk, errors)

    def diagnosis(self, slots: dict[str, list[SlotPicture]]) -> Diagnosis:
        names = self._data.factor_names
        bins = {k: bin_labels(self._data.factor_info[k], MOST_BINS) for pair in self._pairs for k in pair}
        shapes = [(len(bins[first]), len(bins[second])) for first, second in self._pairs]
        train, held_out = (_counted(self._cells(items)) > 0 for items in self._sides)
        pairs, regions = [], []
        for (first, second), shape, seen, unseen in zip(self._pairs, shapes, train, held_out, strict=True):
            regions.append(unseen)
            # Where held-out items lie everywhere, what sets a cell apart is that train lacks it.
            region = unseen if (seen & ~unseen).any() else unseen & ~seen
            pairs.append(FactorPair(rows=names[first], columns=names[second], held_out=_grid(region, shape)))
        modes = {mode: one.summary(shapes, regions) for mode, one in self._modes.items() if one.is_whole}
        worst = {shown.item for mode in modes.values() for shown in mode.worst}
        return Diagnosis(
            readout=self.fit.readout,
            n_labels=self.fit.n_labels,
            subset=self._subset,
            bins={names[column]: labels for column, labels in bins.items()},
            pairs=pairs,
            modes=modes,
            slots=slots,
            previews={item: _preview(self._data, item) for item in sorted(worst)},
        )

    def _most_divided(self) -> list[int]:
        """The factors whose values differ most between the sides."""

        def imbalance(column: int) -> float:
            train, held_out = (
                _counted(self._bins(items, column)[None]) / len(items) for items in self._sides
            )
            return float(np.abs(train - held_out).sum())

        return sorted(
            sorted(self._scored.columns.tolist(), key=imbalance, reverse=True)[:MOST_PAIRED_FACTORS]
        )

    def _bins(self, items: np.ndarray, column: int) -> np.ndarray:
        return bins_of(self._data.factors[items, column], self._data.sizes[column], MOST_BINS)

    def _cells(self, items: np.ndarray) -> np.ndarray:
        """Pairs × items."""
        bins = {column: self._bins(items, column) for column in set(itertools.chain(*self._pairs))}
        cells = [bins[first] * MOST_BINS + bins[second] for first, second in self._pairs]
        return np.array(cells, np.int16).reshape(len(cells), len(items))


def _counted(cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    sums = [np.bincount(row, weights, minlength=MOST_BINS**2) for row in cells]
    return np.array(sums, float).reshape(len(cells), MOST_BINS**2)


def _grid(cells: np.ndarray, shape: tuple[int, int]) -> list:
    return cells.reshape(MOST_BINS, MOST_BINS)[: shape[0], : shape[1]].tolist()


class _ModeTally:
    def __init__(self, n_pairs: int, scored: ScoredFactors) -> None:
        self._scored = scored
        self._maps = np.zeros((2, 2, n_pairs, MOST_BINS**2))
        """Train and held out × items and their errors × pairs × cells."""
        self._by_distance: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(1 + len(scored.factors)))
        self._held_out = np.zeros(2)
        self._confusions = {k: Counter[tuple[int, int]]() for k in np.flatnonzero(scored.categorical)}
        self._worst: list[tuple[float, WorstItem]] = []
        self.is_whole = True
        """Whether every factor has a finite prediction."""

    def add_errors(
        self, errors: np.ndarray, distances: np.ndarray, cells: np.ndarray, held_out: bool
    ) -> None:
        self._maps[int(held_out)] += _counted(cells), _counted(cells, errors.mean(axis=1))
        for distance in np.unique(distances).tolist():
            own = errors[distances == distance]
            self._by_distance[distance] += len(own), *own.sum(axis=0)

    def add_mistakes(self, chunk: Predicted, errors: np.ndarray) -> None:
        self.is_whole &= bool(np.isfinite(chunk.predictions).all() and np.isfinite(errors).all())
        if not self.is_whole:
            return
        overall = errors.mean(axis=1)
        self._held_out += len(overall), overall.sum()
        for k, counts in self._confusions.items():
            classes = (values[:, k].astype(int).tolist() for values in (chunk.truth, chunk.predictions))
            counts.update(zip(*classes, strict=True))
        bar = self._worst[-1][0] if len(self._worst) == WORST_ITEMS else 1e-6
        for row in np.argsort(-overall, kind="stable")[:WORST_ITEMS]:
            if overall[row] > bar:
                self._worst.append((overall[row], self._described(chunk, row, errors[row])))
        self._worst = sorted(self._worst, key=lambda entry: -entry[0])[:WORST_ITEMS]

    def summary(self, shapes: list[tuple[int, int]], held_out: list[np.ndarray]) -> ModeDiagnosis:
        maps = []
        for pair, (shape, region) in enumerate(zip(shapes, held_out, strict=True)):
            counts, sums = np.where(region, self._maps[1, :, pair], self._maps[0, :, pair])
            errors = (sums / np.maximum(counts, 1)).round(4).astype(object)
            errors[counts == 0] = None
            maps.append(_grid(errors, shape))
        kinds = {"accuracy": self._scored.categorical, "r2_grid": ~self._scored.categorical}
        by_distance = [
            AtDistance(
                distance=distance,
                n_items=int(sums[0]),
                scores={name: 1 - sums[1:][own].mean() / sums[0] for name, own in kinds.items() if own.any()},
            )
            for distance, sums in sorted(self._by_distance.items())
        ]
        return ModeDiagnosis(
            error=self._held_out[1] / self._held_out[0],
            maps=maps,
            by_distance=by_distance,
            confusions=[_confusion(self._scored.factors[k], own) for k, own in self._confusions.items()],
            worst=[item for _, item in self._worst],
        )

    def _described(self, chunk: Predicted, row: int, errors: np.ndarray) -> WorstItem:
        shown = sorted(np.argsort(-errors, kind="stable")[:MOST_NAMED_FACTORS])

        def words(values: np.ndarray, columns: list[int]) -> dict[str, str]:
            named = ((self._scored.factors[k], values[row, k]) for k in columns)
            return {f.name: f.levels[int(value)] if f.categorical else f"{value:z.3g}" for f, value in named}

        mistakes = words(chunk.predictions, [k for k in shown if errors[k] >= errors.max() / 4])
        return WorstItem(item=int(chunk.items[row]), truth=words(chunk.truth, shown), mistakes=mistakes)


def _confusion(factor: Factor, counts: Counter[tuple[int, int]]) -> Confusion:
    totals, blame = Counter[int](), Counter[int]()
    for (truth, prediction), count in counts.items():
        totals[truth] += count
        blame.update({truth: count, prediction: count} if truth != prediction else {})
    shown = sorted(sorted(range(factor.size), key=lambda index: -blame[index])[:MOST_CLASSES])
    return Confusion(
        factor=factor.name,
        classes=[factor.levels[index] for index in shown],
        n_classes=factor.size,
        counts=[[counts[truth, prediction] for prediction in shown] for truth in shown],
        totals=[totals[truth] for truth in shown],
    )


def _preview(data: FactorDataset, item: int) -> Preview:
    name = data.item_names[item] if data.item_names else None
    if not data.has_images:
        content = data.items([item])[0] if data.has_items else None
        return Preview(text=os.fspath(content)[:200] if isinstance(content, str | os.PathLike) else name)
    return Preview(image=png_text(data.images([item])[0]), text=name)


def png_text(pixels: np.ndarray) -> str:
    """A small copy of a uint8 H×W×C image, as a PNG file in base 64."""
    picture, buffer = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), io.BytesIO()
    picture.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    picture.save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
