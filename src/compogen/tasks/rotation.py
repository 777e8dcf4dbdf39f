"""Read out two targets, and score them on the pairs of their classes that a rotating split holds out.

`score` is the share of held-out items with both targets right. Where items have twins, an item counts only if its twin
is right too. `seen` is the same share after fitting the readout to as many labels from every cell, and `gap` is their
difference: what it costs never to have seen the pair.
"""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from compogen.caveats import Caveat
from compogen.data import rotation_of
from compogen.data.splits.rotate import TEST, VALIDATION, Rotation
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.predictions import Predicted
from compogen.evaluate.readouts import Announce, ReadoutScorer
from compogen.evaluate.scores import ScoredFactors
from compogen.evaluate.subsets import sample
from compogen.representation import Modes
from compogen.spec.evaluation import Fit
from compogen.store.scores import ScoreFile, ScoreRow
from compogen.tasks.factors import FactorReadout, value_of
from compogen.tasks.kind import MainScore, NoScore

HELD_OUT = ("validation", "test")
OF_SLOTS = Caveat("readout", "its slots are matched to labelled objects, which say more than two targets do")
UNREADABLE = 2**16 - 1


class RotationReadout(FactorReadout):
    choosing_subset = "validation"

    def applies(self) -> bool:
        return self.split.digest is None and self.split.spec.startswith("rotate:")

    @cached_property
    def rotation(self) -> Rotation:
        rotation = rotation_of(self.data, self.split)
        assert rotation is not None
        return rotation

    @property
    def targets(self) -> tuple[str, ...]:
        return self.rotation.targets

    def held_out_objects(self) -> dict[str, np.ndarray]:
        sides = self.rotation.object_sides
        return {} if sides is None else {"validation": sides == VALIDATION, "test": sides == TEST}

    def scored_items(self) -> dict[str, np.ndarray]:
        """A sample of held-out items keeps twins together."""
        scored, twins, most = super().scored_items(), self.rotation.twins, self.run.evaluate.max_items
        for subset in scored.keys() & HELD_OUT if twins is not None and most else ():
            assert twins is not None and most is not None
            items = getattr(self.split, subset)
            firsts = sample(items[items < twins[items]], most // 2, self.run.seed, f"scores of {subset}")
            scored[subset] = np.union1d(firsts, twins[firsts])
        return scored

    def scorer(self, fits: Sequence[Fit], factors: ScoredFactors) -> "WithSeen":
        return WithSeen(self, fits, factors)

    def twin_rows(self, items: np.ndarray) -> np.ndarray:
        """Where each one's twin is among these sorted items. Without twins, each item is its own."""
        return np.searchsorted(items, items if self.rotation.twins is None else self.rotation.twins[items])

    def marks(self, items: np.ndarray, evidence: np.ndarray) -> list[np.ndarray]:
        """From the main score's evidence: whether each of these sorted items counts towards it, and towards `seen`."""
        return self.both_right(items, evidence)

    def both_right(self, items: np.ndarray, predictions: np.ndarray) -> list[np.ndarray]:
        truth = self.data.factors[items][:, list(map(self.data.column_of, self.targets))]
        rights = [(truth == predicted).all(axis=1) for predicted in np.hsplit(predictions, 2)]
        return [right & right[self.twin_rows(items)] for right in rights]

    def main_score(self, scores: ScoreFile, chance: ScoreFile) -> MainScore:
        rows = {(row.mode, row.subset, row.metric): row for row in scores.rows if row.factor == "mean"}
        modes = [mode for mode, subset, metric in rows if metric == "score"]
        if len(set(modes)) > 1 and (modes[0], "validation", "score") not in rows:
            raise NoScore("it has several modes, and the split has no validation cells to choose among them")
        if not modes:
            raise NoScore("it has no output that answers the targets")
        best = max(
            modes,
            key=lambda mode: value_of(
                rows.get((mode, "validation", "score"), rows[mode, self.last, "score"])
            ),
        )
        score, seen = (rows[best, self.last, metric] for metric in ("score", "seen"))
        evidence = scores.evidence.get(str(best))
        caveats = [*score.caveats, *seen.caveats, *[OF_SLOTS] * (best in scores.slot_modes)]
        return MainScore(str(best), value_of(score), caveats, {}, value_of(seen), evidence)


def pack(predictions: np.ndarray) -> str:
    """Items × 4 predicted classes, as text: the two targets for `score`, and then for `seen`."""
    classes = np.nan_to_num(predictions, nan=UNREADABLE).T.astype("<u2").tobytes()
    return base64.b64encode(zlib.compress(classes, 9)).decode()


def unpack(text: str, n_items: int) -> np.ndarray:
    """Raises ValueError unless the text holds the predictions for so many items."""
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text, validate=True), 8 * n_items + 8)
    except zlib.error as error:
        raise ValueError(error) from error
    return np.frombuffer(content, "<u2").reshape(4, n_items).T


class WithSeen(ReadoutScorer):
    """Beside each readout it fits a second, to labels from every cell, and scores both on the held-out items."""

    def __init__(self, task: RotationReadout, fits: Sequence[Fit], factors: ScoredFactors) -> None:
        super().__init__(fits, task.labelled(task.split.train), factors, task.slot_scorer)
        self._task, self._seen = (
            task,
            ReadoutScorer(fits, task.labelled(task.rotation.seen), factors, task.slot_scorer),
        )
        self._chunks: dict[tuple[str, str, str], list[tuple[Predicted, Predicted]]] = defaultdict(list)

    def fit(self, stream: FeatureStream, announce: Announce) -> Iterator[Predicted]:
        yield from super().fit(stream, announce)
        list(self._seen.fit(stream, announce))

    def predict(self, subset: str, items: np.ndarray, modes: Modes) -> Iterator[Predicted]:
        own = list(super().predict(subset, items, modes))
        if subset in HELD_OUT:
            for chunk, seen in zip(own, list(self._seen.predict(subset, items, modes)), strict=True):
                self._seen.count(seen)
                self._chunks[chunk.fit.name, chunk.mode, subset].append((chunk, seen))
        yield from own

    def score_files(self, streamed: Mapping[str, np.ndarray]) -> dict[str, ScoreFile]:
        files, with_seen = super().score_files(streamed), self._seen.score_files(streamed)
        for name, file in files.items():
            exact = [
                {(row.mode, row.subset): row for row in each.rows if row.metric == "exact_match"}
                for each in (file, with_seen[name])
            ]
            for mode, subset in (key for key in exact[0] if key[1] in HELD_OUT):
                rows = [each[mode, subset] for each in exact]
                if chunks := self._chunks.get((name, str(mode), str(subset))):
                    items = np.concatenate([one.items for one, _ in chunks])
                    evidence = np.vstack([np.hstack([one.predictions for one in pair]) for pair in chunks])
                    shares = (float(right.mean()) for right in self._task.both_right(items, evidence))
                    rows = [
                        row._replace(value=share) if row.status == "ok" else row
                        for row, share in zip(rows, shares, strict=True)
                    ]
                    file.evidence.update({str(mode): pack(evidence)} if subset == "test" else {})
                file.rows.extend(_with_gap(*rows))
        return files


def _with_gap(score: ScoreRow, seen: ScoreRow) -> list[ScoreRow]:
    if score.value is None or seen.value is None:
        gap = score if score.value is None else seen
    else:
        gap = score._replace(value=seen.value - score.value).with_caveats(seen.caveats)
    return [score._replace(metric="score"), seen._replace(metric="seen"), gap._replace(metric="gap")]
