"""Fit one kind of readout to every factor at once, and predict with several fits at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from compogen.caveats import Caveat
from compogen.readouts.folds import FOLDS
from compogen.readouts.problem import Problem, Readout
from compogen.readouts.table import READOUTS


@dataclass(frozen=True)
class Target:
    """One factor's labels: class indices (into `levels`, if given) where categorical, else numbers."""

    name: str
    values: np.ndarray
    categorical: bool
    levels: Sequence[str] | None = None
    period: float | None = None
    """Of numbers that lie on a circle. Their sine and cosine are regressed, and the angle is read from the two."""


@dataclass
class Fitted:
    """A readout for each of several targets."""

    readout: Readout
    targets: Sequence[Target]
    n_features: int
    failures: dict[str, str] = field(default_factory=dict)
    """Why a target has no readout."""
    caveats: dict[str, list[Caveat]] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    """The prediction for a target where there was nothing to learn."""
    problems: list[Problem] = field(default_factory=list)
    """The other targets, in the order of the model's outputs."""
    model: Any = None

    def predict(self, features: np.ndarray) -> np.ndarray:
        """One column per target, of class indices or numbers; NaN for a target that failed."""
        return predict_all([self], features)[0]

    def importances(self) -> np.ndarray:
        """Features × targets: each feature's share of what a target's trees gained. 0 where it has none."""
        names = [target.name for target in self.targets]
        shares = np.zeros((self.n_features, len(names)))
        for problem, gains in zip(self.problems, self.model.importances if self.model else (), strict=True):
            if gains.any():
                shares[:, names.index(problem.name)] = gains / gains.sum()
        return shares

    def _decode(self, scores: np.ndarray) -> np.ndarray:
        outputs, start = defaultdict(list), 0
        for problem in self.problems:
            outputs[problem.name].append(problem.decode(scores[:, start : start + problem.n_outputs]))
            start += problem.n_outputs
        predictions = np.empty((len(scores), len(self.targets)))
        for column, target in enumerate(self.targets):
            own = outputs.get(target.name)
            predictions[:, column] = _value(target, own) if own else self.constants.get(target.name, np.nan)
        return predictions


def _problems(target: Target, values: np.ndarray) -> list[Problem]:
    if target.categorical or target.period is None:
        return [Problem.encode(target.name, values, categorical=target.categorical)]
    angles = 2 * np.pi * values / target.period
    return [
        Problem.encode(target.name, part(angles).round(12), categorical=False) for part in (np.sin, np.cos)
    ]


def _value(target: Target, outputs: Sequence[Any]) -> Any:
    """From what was predicted for each of the target's problems."""
    if target.categorical or target.period is None:
        return outputs[0]
    lowest = -target.period / 2 if target.values.min() < 0 else 0
    return (np.arctan2(*outputs) / (2 * np.pi) * target.period - lowest) % target.period + lowest


def fit(kind: str, features: np.ndarray, targets: Sequence[Target]) -> Fitted:
    """Fit the readout of this name to each target. No target's result depends on the others.

    Features are finite numbers with a row for each item, which is not checked here.

    >>> features = np.arange(20.0)[:, None]
    >>> targets = [Target("x", 2 * features[:, 0], False), Target("far", features[:, 0] >= 10, True)]
    >>> fit("linear", features, targets).predict(np.array([[1.0], [30.0]])).round(6).tolist()
    [[2.0, 0.0], [60.0, 1.0]]
    """
    fitted = Fitted(READOUTS[kind], targets, features.shape[1])
    varying = np.flatnonzero((features != features[0]).any(axis=0))

    problems = []
    for target in targets:
        values = np.asarray(target.values, dtype=np.float64)
        scarcities = _scarce_labels(target, values)
        fitted.caveats[target.name] = [Caveat("readout", f"{target.name}: {text}") for text in scarcities]
        if (values == values[0]).all():
            fitted.constants[target.name] = float(values[0])
            continue
        own = _problems(target, values)
        if varying.size:
            problems += own
        else:
            fitted.constants[target.name] = _value(target, [problem.best_guess() for problem in own])

    if problems:
        fitted.model, failures, caveats = fitted.readout.solve(features, varying, problems)
        fitted.failures |= failures
        for name, own_caveats in caveats.items():
            fitted.caveats[name] += own_caveats
    fitted.problems = [problem for problem in problems if problem.name not in fitted.failures]
    return fitted


def predict_all(fitted: Sequence[Fitted], features: np.ndarray) -> list[np.ndarray]:
    """Each fit's `predict`, in one pass over the features for each kind."""
    scores: dict[int, np.ndarray] = {}
    for score in {each.readout.score for each in fitted}:
        models = {
            k: each.model for k, each in enumerate(fitted) if each.readout.score is score and each.model
        }
        if models:
            scores.update(zip(models, score(list(models.values()), features), strict=True))
    nothing = np.empty((len(features), 0))
    return [each._decode(scores.get(index, nothing)) for index, each in enumerate(fitted)]


def _scarce_labels(target: Target, values: np.ndarray) -> list[str]:
    """What the labels lack. The words are the same for every readout, so that the user is warned once."""
    if not target.categorical:
        return ["all labelled items have the same value"] if (values == values[0]).all() else []
    indices, counts = np.unique(values.astype(np.int64), return_counts=True)
    absent = np.setdiff1d(np.arange(0 if target.levels is None else len(target.levels)), indices)

    def classes(chosen: np.ndarray) -> str:
        names = [str(index) if target.levels is None else repr(target.levels[index]) for index in chosen[:5]]
        more = f" and {len(chosen) - 5} more" if len(chosen) > 5 else ""
        return f"class {names[0]} has" if len(chosen) == 1 else f"classes {', '.join(names)}{more} have"

    parts = []
    if len(indices) == 1:
        parts.append(f"{classes(indices)} all the labelled items")
    elif (counts < FOLDS).any():
        parts.append(f"{classes(indices[counts < FOLDS])} fewer than {FOLDS} labelled items")
    if absent.size:
        parts.append(f"{classes(absent)} no labelled item, and cannot be predicted")
    return parts
