"""Accuracy and R², summed in float64 over chunks of items."""

from collections.abc import Sequence

import numpy as np

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.readouts import Fitted, Target
from compogen.store.scores import ScoreRow


class ScoredFactors:
    """The factors that are read out: the targets, or else all that vary. Each array has a column for each."""

    def __init__(self, data: FactorDataset, targets: Sequence[str] = ()) -> None:
        self._data = data
        varying = np.flatnonzero(np.ptp(data.factors, axis=0))
        self.columns = np.array(list(map(data.column_of, targets))) if targets else varying
        self.factors = [data.factor_info[column] for column in self.columns]
        self.left_out = [
            factor for k, factor in enumerate(data.factor_info) if k not in varying and not targets
        ]
        self.categorical = np.array([factor.categorical for factor in self.factors], dtype=bool)
        self.periods = {
            k: one.period for k, one in enumerate(self.factors) if one.period and not one.categorical
        }
        self.grid_variance = self.variance(np.arange(len(data)))

    def truth(self, items: np.ndarray) -> np.ndarray:
        return self._data.targets(items)[:, self.columns]

    def targets(self, truth: np.ndarray) -> list[Target]:
        return [
            Target(factor.name, values, factor.categorical, factor.levels, factor.period)
            for factor, values in zip(self.factors, truth.T, strict=True)
        ]

    def variance(self, items: np.ndarray) -> np.ndarray:
        """The best constant guess's squared error. Exactly 0 for a constant factor, where rounding would leave some."""
        spreads = []
        for k, values in enumerate(self.truth(items).T):
            spread = variance_on_circle(values, self.periods[k]) if k in self.periods else values.var()
            spreads.append(spread if np.ptp(values) else 0.0)
        return np.array(spreads)

    def errors(self, predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """1 for a wrong class, and a number's squared error: on a circle, by the shorter way round."""
        differences = predictions - truth
        for k, period in self.periods.items():
            differences[:, k] = (differences[:, k] + period / 2) % period - period / 2
        return np.where(self.categorical, differences != 0, differences**2)


def variance_on_circle(values: np.ndarray, period: float) -> float:
    """The least mean squared arc to any one point. That is the least variance of any way to cut the circle open.

    >>> variance_on_circle(np.array([350.0, 10.0]), 360)
    100.0
    """
    line = np.sort(values % period)
    line -= line.mean()
    moved = np.arange(len(line)) / len(line)  # the share that each cut moves on by a turn
    below = (np.cumsum(line) - line) / len(line)
    cut = np.argmin(2 * below + period * moved * (1 - moved))
    line[:cut] += period
    return float(line.var())


class Tally:
    """One readout's errors on one subset of the items."""

    def __init__(self, scored: ScoredFactors) -> None:
        self._scored = scored
        self._errors = np.zeros(len(scored.factors))
        self._arcs = dict.fromkeys(scored.periods, 0.0)
        self._count = self._all_right = 0

    def add(self, errors: np.ndarray, all_right: np.ndarray | None = None) -> None:
        self._count += len(errors)
        self._errors += errors.sum(axis=0)
        all_right = (errors[:, self._scored.categorical] == 0).all(axis=1) if all_right is None else all_right
        self._all_right += int(np.sum(all_right))
        for position in self._arcs:
            self._arcs[position] += np.sqrt(errors[:, position]).sum()

    def rows(self, template: ScoreRow, variance: np.ndarray, fitted: Fitted) -> list[ScoreRow]:
        """A row for each factor and metric, then the means. `template` names the mode, readout and subset."""
        template = template._replace(n_items=self._count)
        members: dict[str, list[ScoreRow]] = {"accuracy": [], "r2": [], "r2_grid": [], "angular_error": []}
        for position, name in enumerate(factor.name for factor in self._scored.factors):
            for metric, value in self._values(position, variance[position]).items():
                row = template._replace(factor=name, metric=metric, value=value)
                if name in fitted.failures or not np.isfinite(self._errors[position]):
                    cause = fitted.failures.get(name, "a prediction is not finite")
                    row = row._replace(value=None, status="failed", reason=f"{name}: {cause}")
                elif value is None:
                    row = row._replace(status="undefined", reason=f"{name} takes one value among these items")
                members[metric].append(row.with_caveats(fitted.caveats.get(name, ())))

        left_out = []
        for factor in self._scored.left_out:
            caveat = Caveat(
                "data", f"{factor.name} takes one value in all the data, and is left out of the means"
            )
            metric = "accuracy" if factor.categorical else "r2"
            left_out.append(
                template._replace(factor=factor.name, metric=metric, status="undefined", caveats=(caveat,))
            )
        means = {metric: _mean(rows) for metric, rows in members.items() if rows}
        if (accuracy := means.get("accuracy")) is not None:
            share = self._all_right / self._count if accuracy.status == "ok" else None
            means["exact_match"] = accuracy._replace(metric="exact_match", value=share)
        return [*(row for rows in members.values() for row in rows), *left_out, *means.values()]

    def _values(self, position: int, variance: float) -> dict[str, float | None]:
        if self._scored.categorical[position]:
            return {"accuracy": float((self._count - self._errors[position]) / self._count)}
        error = self._errors[position] / self._count
        values = {
            "r2": float(1 - error / variance) if variance else None,
            "r2_grid": float(1 - error / self._scored.grid_variance[position]),
        }
        if period := self._scored.periods.get(position):
            values["angular_error"] = float(360 * self._arcs[position] / self._count / period)
        return values


def _mean(rows: list[ScoreRow]) -> ScoreRow:
    """No mean skips a factor: it is failed or undefined if any of them is, and has the caveats of all."""
    mean = rows[0]._replace(factor="mean").with_caveats(caveat for row in rows for caveat in row.caveats)
    for status in ("failed", "undefined"):
        if causes := [row.reason for row in rows if row.status == status]:
            return mean._replace(value=None, status=status, reason="; ".join(causes))
    return mean._replace(value=float(np.mean([row.value for row in rows if row.value is not None])))
