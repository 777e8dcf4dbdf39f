"""The readouts and metrics against scikit-learn, XGBoost and a plain loop.

Each row's note gives the largest difference between the two sides' scores, so that a ratio is seen to be of
the same work. The trees' baselines run once. scikit-learn's boosting has no threads of its own, so where
there are several factors, it is given the benchmark's threads to fit them side by side.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.spatial import distance
from scipy.stats import entropy, spearmanr
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from xgboost import XGBRegressor

from benchmarks import scoring_inputs as inputs
from benchmarks.harness import Bench, Case, Row
from compogen import metrics, readouts
from compogen.data import dataset_from_arrays
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.readouts import ReadoutScorer
from compogen.evaluate.scores import ScoredFactors
from compogen.evaluate.slots import SlotScorer
from compogen.representation import Modes, Representation, Vectors
from compogen.spec.evaluation import Fit

SHAPE, SCALE, ORDERED = 0, 1, (1, 2, 3, 4)
LABEL_COUNTS = (100, 500, 1000)
N_TEST_ITEMS = 165_888
HELD_OUT = slice(1000, None)


class Side:
    """Work that keeps its last result, so that the sides can be compared after the timing."""

    def __init__(self, work: Callable[..., Any], *arguments: Any) -> None:
        self._work = partial(work, *arguments)

    def __call__(self) -> None:
        self.result = self._work()


def time_around(bench: Bench, ours: Side, *baselines: Side) -> tuple[float, ...]:
    """Our median time over two runs before and one after, then that of each baseline's one run."""
    before = [bench.time(ours), bench.time(ours)]
    theirs = [bench.time(baseline) for baseline in baselines]
    return (float(np.median([*before, bench.time(ours)])), *theirs)


def agreement(ours: Any, theirs: Any) -> str:
    return f"scores within {np.abs(np.subtract(ours, theirs)).max():.1g}"


def score(factor: int, truth: np.ndarray, predicted: np.ndarray) -> float:
    return (accuracy_score if factor == SHAPE else r2_score)(truth, predicted)


def our_fit(kind: Any, features: np.ndarray, factors: tuple[int, ...]) -> readouts.Fitted:
    labels = inputs.factors()[: len(features)]
    return readouts.fit(kind, features, [readouts.Target(str(k), labels[:, k], k == SHAPE) for k in factors])


def their_model(kind: str, features: np.ndarray, factor: int) -> Any:
    if kind == "gbt":
        model = (GradientBoostingClassifier if factor == SHAPE else GradientBoostingRegressor)(random_state=0)
    elif factor == SHAPE:
        model = LogisticRegressionCV(Cs=10, cv=5, scoring="accuracy")
    else:
        # α = 0 needs float64; all else gets the features as they come, which is faster.
        model, features = RidgeCV(alphas=(0, 0.01, 0.1, 1, 10), cv=5), features.astype(np.float64)
    return model.fit(features, inputs.factors()[: len(features), factor])


def their_fit(kind: str, features: np.ndarray, factors: tuple[int, ...]) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        return [their_model(kind, features, factor) for factor in factors]


def compare_fits(
    ours: readouts.Fitted, theirs: list[Any], features: np.ndarray, factors: tuple[int, ...]
) -> str:
    features, truth = features[HELD_OUT], inputs.factors()[HELD_OUT]
    return agreement(
        [score(k, truth[:, k], own) for k, own in zip(factors, ours.predict(features).T, strict=True)],
        [score(k, truth[:, k], model.predict(features)) for k, model in zip(factors, theirs, strict=True)],
    )


def linear(work: str, against: str, target: float, factors: tuple[int, ...], bench: Bench) -> Iterator[Row]:
    features = inputs.sparse()
    sides = {
        "ours": Side(our_fit, "linear", features[:500], factors),
        "theirs": Side(their_fit, "linear", features[:500], factors),
    }
    seconds = bench.interleave(sides)
    note = compare_fits(sides["ours"].result, sides["theirs"].result, features, factors)
    yield Row(work, against, target, **seconds, note=note)


def trees(bench: Bench) -> Iterator[Row]:
    """One factor, which is the least favourable case: compogen shares its work between factors."""

    def xgboost_fit(features: np.ndarray) -> list[Any]:
        model = XGBRegressor(
            n_estimators=100,
            max_depth=3,
            learning_rate=0.1,
            reg_lambda=0,
            tree_method="exact",
            n_jobs=bench.threads,
        )
        return [model.fit(features, inputs.factors()[: len(features), SCALE])]

    for (name, features), n_labels in itertools.product(
        {"sparse": inputs.sparse(), "dense": inputs.dense()}.items(), (500, 1000)
    ):
        labelled = features[:n_labels]
        ours = Side(our_fit, "gbt", labelled, (SCALE,))
        baselines = {
            ("scikit-learn", 15): Side(their_fit, "gbt", labelled, (SCALE,)),
            ("XGBoost, exact", 1): Side(xgboost_fit, labelled),
        }
        our_seconds, *their_seconds = time_around(bench, ours, *baselines.values())
        for ((against, target), theirs), seconds in zip(baselines.items(), their_seconds, strict=True):
            note = compare_fits(ours.result, theirs.result, features, (SCALE,))
            yield Row(
                f"boosted trees, {n_labels:,} × 2,048, {name}", against, target, our_seconds, seconds, note
            )


def dci(bench: Bench) -> Iterator[Row]:
    def plain(
        codes: np.ndarray, factors: np.ndarray, test_codes: np.ndarray, test_factors: np.ndarray
    ) -> Any:
        with ThreadPoolExecutor(bench.threads) as pool:
            models = list(
                pool.map(lambda y: GradientBoostingClassifier(random_state=0).fit(codes, y), factors.T)
            )
        importance = np.column_stack([model.feature_importances_ for model in models]) + 1e-11
        return (
            np.average(1 - entropy(importance, base=len(models), axis=1), weights=importance.sum(axis=1)),
            np.mean(1 - entropy(importance, base=len(importance))),
            np.mean([model.score(test_codes, y) for model, y in zip(models, test_factors.T, strict=True)]),
        )

    # The factors with most classes come first, so that the baseline's threads finish together.
    codes, factors = inputs.codes(15_000), inputs.factors(15_000)[:, ::-1]
    arrays = codes[:10_000], factors[:10_000], codes[10_000:], factors[10_000:]
    ours, theirs = Side(metrics.dci, *arrays), Side(plain, *arrays)
    seconds = time_around(bench, ours, theirs)
    note = agreement(list(ours.result.scores.values()), theirs.result)
    yield Row("DCI, 10,000 × 10", "scikit-learn's classifiers", 15, *seconds, note)


def topsim(bench: Bench) -> Iterator[Row]:
    messages, factors = inputs.messages(1000), inputs.factors(1000).astype(np.float64)

    def plain(factors_in_loop: bool) -> float:
        words = [[token for token in row if token] for row in messages.tolist()]
        left = [Levenshtein.distance(a, b) / max(len(a), len(b)) for a, b in itertools.combinations(words, 2)]
        if factors_in_loop:
            right = [distance.cosine(a, b) for a, b in itertools.combinations(factors, 2)]
        else:
            right = distance.pdist(factors, "cosine")
        return spearmanr(left, right).statistic

    sides = {
        "ours": Side(metrics.topsim, messages, factors),
        "loop": Side(plain, True),
        "mixed": Side(plain, False),
    }
    seconds = bench.interleave(sides)
    note = (
        f"{agreement(sides['ours'].result.value, sides['loop'].result)}; "
        f"{seconds['mixed'] / seconds['ours']:.1f}× if the loop leaves the cosines to `pdist`"
    )
    against = "a Python loop over pairs, with rapidfuzz's edit distance and SciPy's cosine"
    yield Row("TopSim, 1,000 messages", against, 20, seconds["ours"], seconds["loop"], note)


class Recycled(Representation):
    """Item i has the features of row `rows[i]`. All test items' own would not fit in a small machine."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows
        self._modes = {"pre": inputs.sparse(), "latent": inputs.codes(), "post": inputs.dense()}

    def encode(self, items: np.ndarray) -> Modes:
        return {mode: Vectors(features[self._rows[items]]) for mode, features in self._modes.items()}


def whole_run(bench: Bench) -> Iterator[Row]:
    rows = np.concatenate([np.arange(1000), np.resize(np.arange(inputs.N_ITEMS)[HELD_OUT], N_TEST_ITEMS)])
    labelled, test = np.split(np.arange(len(rows)), [1000])
    truth, names = inputs.factors()[rows], inputs.dsprites().factor_names
    data = dataset_from_arrays(truth, names=names, categorical=names[SHAPE])
    fits = [Fit(kind, n_labels) for kind in ("linear", "gbt") for n_labels in LABEL_COUNTS]
    source = Recycled(rows)

    def tuned() -> dict[Any, float]:
        stream = FeatureStream(source, "features", any_item=0)
        scorer = ReadoutScorer(fits, labelled, ScoredFactors(data), partial(SlotScorer, data))
        list(scorer.fit(stream, announce=lambda _: None))
        for items, modes in stream.chunks(test):
            for chunk in scorer.predict("test", items, modes):
                scorer.count(chunk)
        return {
            (row.mode, Fit(row.readout, row.n_labels), names.index(row.factor)): row.value
            for piece in scorer.score_files({"test": test}).values()
            for row in piece.rows
            if row.metric in ("accuracy", "r2") and row.factor != "mean"
        }

    def plain() -> dict[Any, float]:
        known = source.encode(labelled)
        # The slowest come first, so that the threads finish together.
        keys = list(itertools.product(["post", "pre", "latent"], fits[::-1], (SHAPE, *ORDERED)))
        predicted: dict[Any, list[np.ndarray]] = {key: [] for key in keys}

        def fit(key: Any) -> tuple[Any, Any]:
            mode, (kind, n_labels), factor = key
            return key, their_model(kind, known[mode].values[:n_labels], factor)

        def predict(modes: Modes, key: Any) -> None:
            predicted[key].append(models[key].predict(modes[key[0]].values))

        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(bench.threads) as pool:
            models = dict(map(fit, [key for key in keys if key[1].readout == "linear"]))
            models |= pool.map(fit, [key for key in keys if key[1].readout == "gbt"])
            for items in np.array_split(test, 40):
                list(pool.map(partial(predict, source.encode(items)), keys))
        return {
            key: score(key[2], truth[test, key[2]], np.concatenate(own)) for key, own in predicted.items()
        }

    ours, theirs = Side(tuned), Side(plain)
    seconds = time_around(bench, ours, theirs)
    gaps = [abs(ours.result[key] - value) for key, value in theirs.result.items()]
    note = f"{len(gaps)} scores, {sum(gap <= 0.02 for gap in gaps)} within 0.02, all within {max(gaps):.1g}"
    work = f"a run's evaluation: three modes, both readouts, three label counts, {N_TEST_ITEMS:,} test items"
    yield Row(work, "scikit-learn", 10, *seconds, note)


CASES: dict[str, Case] = {
    "ridge": partial(linear, "ridge, four factors, 500 × 2,048", "`RidgeCV` for each factor", 20, ORDERED),
    "logistic": partial(linear, "logistic regression, 500 × 2,048", "`LogisticRegressionCV`", 5, (SHAPE,)),
    "trees": trees,
    "dci": dci,
    "topsim": topsim,
    "whole-run": whole_run,
}
