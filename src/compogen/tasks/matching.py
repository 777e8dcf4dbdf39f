"""Match two images with two captions that differ only by a swap, as Winoground does (Thrush et al., 2022).

A pair of twins passes the text score if each image is nearer to its own caption, the image score if each caption is
nearer to its own image, and the group score if it passes both. Nearness is the cosine, and a tie fails. The group score
is the main score, and needs no labels. `choice` is the share of images that prefer their own caption, with a tie
counting half.

Two more measurements show where binding is lost. Each tower is probed as any representation is. And `mapped` is the
group score after a linear map from images to captions, fitted to the labelled items, with nearness as distance.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from compogen.evaluate.features import FeatureStream
from compogen.evaluate.predictions import Predicted
from compogen.evaluate.readouts import Announce
from compogen.evaluate.scores import ScoredFactors
from compogen.representation import IMAGE, TEXT, Modes, concatenate
from compogen.spec.evaluation import Fit
from compogen.store.scores import ScoreFile, ScoreRow
from compogen.tasks.factors import value_of
from compogen.tasks.kind import MainScore, NoScore
from compogen.tasks.rotation import HELD_OUT, RotationReadout, WithSeen, pack

MATCHING = "matching"
TIE = 1e-6
"""Similarities that differ by less are equal, so that rounding cannot pass for a preference."""


class CaptionMatching(RotationReadout):
    def applies(self) -> bool:
        return self.data.asks_matching and super().applies() and self.rotation.twins is not None

    def scorer(self, fits: Sequence[Fit], factors: ScoredFactors) -> WithSeen:
        return _WithMatching(self, fits, factors)

    def marks(self, items: np.ndarray, evidence: np.ndarray) -> list[np.ndarray]:
        twins = self.twin_rows(items)
        return [_passes(evidence[:, :2] == 2, twins)]

    def main_score(self, scores: ScoreFile, chance: ScoreFile) -> MainScore:
        rows = {
            (row.mode, row.metric): row
            for row in scores.rows
            if (row.subset, row.factor) == (self.last, "mean")
        }
        if (IMAGE, "group_score") not in rows:
            raise NoScore("it gives no features of the captions")
        details = {
            name.replace("_", " "): value_of(rows[IMAGE, name])
            for name in ("text_score", "image_score", "choice", "mapped")
        }
        details |= {f"{tower} probe": value_of(rows[tower, "score"]) for tower in (IMAGE, TEXT)}
        main = rows[IMAGE, "group_score"]
        return MainScore(
            MATCHING, value_of(main), list(main.caveats), {}, None, scores.evidence.get(MATCHING), details
        )


def preferences(
    images: np.ndarray, texts: np.ndarray, twins: np.ndarray, *, by_distance: bool = False
) -> np.ndarray:
    """For each item, whether its image prefers its own caption to its twin's, and its caption its own image.

    2 stands for yes, 0 for no and 1 for a tie.
    """

    def nearness(these: np.ndarray, those: np.ndarray) -> np.ndarray:
        return (
            -np.square(these - those).sum(axis=1)
            if by_distance
            else (_unit(these) * _unit(those)).sum(axis=1)
        )

    margins = nearness(images, texts)[:, None] - np.column_stack(
        [nearness(images, texts[twins]), nearness(images[twins], texts)]
    )
    return 1 + (margins > TIE) - (margins < -TIE).astype(int)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True), 1e-30)


def _passes(prefers_own: np.ndarray, twins: np.ndarray) -> np.ndarray:
    return (prefers_own & prefers_own[twins]).all(axis=1)


class _WithMatching(WithSeen):
    """Beside the probes of the two towers, it keeps the held-out items' features, and matches them at the end."""

    def __init__(self, task: CaptionMatching, fits: Sequence[Fit], factors: ScoredFactors) -> None:
        super().__init__(task, fits, factors)
        self._kept: dict[str, list[Modes]] = defaultdict(list)

    def fit(self, stream: FeatureStream, announce: Announce) -> Iterator[Predicted]:
        self._known = stream.whole(self._labelled)
        yield from super().fit(stream, announce)

    def predict(self, subset: str, items: np.ndarray, modes: Modes) -> Iterator[Predicted]:
        if subset in HELD_OUT and TEXT in modes:
            self._kept[subset].append(modes)
        yield from super().predict(subset, items, modes)

    def score_files(self, streamed: Mapping[str, np.ndarray]) -> dict[str, ScoreFile]:
        from sklearn.linear_model import RidgeCV

        files = super().score_files(streamed)
        for subset, chunks in self._kept.items():
            images, texts = (_unit(concatenate(chunks)[tower].values) for tower in (IMAGE, TEXT))
            twins = self._task.twin_rows(streamed[subset])
            plain = preferences(images, texts, twins)
            for fit in self._fits:
                known = (_unit(self._known[tower].values[: fit.n_labels]) for tower in (IMAGE, TEXT))
                to_text = RidgeCV(np.logspace(-6, 2, 9)).fit(*known)
                mapped = preferences(
                    to_text.predict(images).reshape(texts.shape), texts, twins, by_distance=True
                )
                shares = {
                    "group_score": _passes(plain == 2, twins),
                    "text_score": _passes(plain[:, :1] == 2, twins),
                    "image_score": _passes(plain[:, 1:] == 2, twins),
                    "choice": plain[:, 0] / 2,
                    "mapped": _passes(mapped == 2, twins),
                }
                files[fit.name].rows.extend(
                    ScoreRow(IMAGE, *fit, subset, "mean", metric, float(share.mean()), n_items=len(twins))
                    for metric, share in shares.items()
                )
                files[fit.name].evidence.update(
                    {MATCHING: pack(np.hstack([plain, mapped]))} if subset == "test" else {}
                )
        return files
