"""Accuracy and R², summed in float64 over chunks of items."""

from collections.abc import Mapping

import numpy as np

from compogen.data import FactorDataset
from compogen.store.pieces import Row


class ScoredFactors:
    """The factors that take more than one value. Only these are read out, and each array has a column for each."""

    def __init__(self, data: FactorDataset) -> None:
        self._data = data
        self.columns = np.flatnonzero(np.ptp(data.factors, axis=0))
        self.factors = [data.factor_info[column] for column in self.columns]
        self.left_out = [factor for k, factor in enumerate(data.factor_info) if k not in self.columns]
        self.categorical = np.array([factor.categorical for factor in self.factors], dtype=bool)
        self.grid_variance = self.variance(np.arange(len(data)))

    def truth(self, items: np.ndarray) -> np.ndarray:
        return self._data.targets(items)[:, self.columns]

    def variance(self, items: np.ndarray) -> np.ndarray:
        """Exactly 0 for a constant factor, where rounding would leave a trace to divide by."""
        return np.array([values.var() if np.ptp(values) else 0.0 for values in self.truth(items).T])

    def errors(self, predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """1 for a wrong class, and a number's squared error."""
        return np.where(self.categorical, predictions != truth, (predictions - truth) ** 2)


class Tally:
    """One readout's errors on one subset of the items."""

    def __init__(self, scored: ScoredFactors) -> None:
        self._scored = scored
        self._errors = np.zeros(len(scored.factors))
        self._count = self._all_right = 0

    def add(self, errors: np.ndarray) -> None:
        self._count += len(errors)
        self._errors += errors.sum(axis=0)
        self._all_right += int((errors[:, self._scored.categorical] == 0).all(axis=1).sum())

    def rows(
        self, template: Row, variance: np.ndarray, failures: Mapping[str, str], notes: Mapping[str, str]
    ) -> list[Row]:
        """A row for each factor and metric, then the means. `template` names the mode, readout and subset."""
        template = template._replace(n_items=self._count)
        members: dict[str, list[Row]] = {"accuracy": [], "r2": [], "r2_grid": []}
        for position, factor in enumerate(self._scored.factors):
            name = factor.name
            for metric, value in self._values(position, variance[position]).items():
                row = template._replace(factor=name, metric=metric, value=value, note=notes.get(name, ""))
                if name in failures or not np.isfinite(self._errors[position]):
                    cause = failures.get(name, "a prediction is not finite")
                    row = row._replace(value=None, status="failed", note=f"{name}: {cause}")
                elif value is None:
                    row = row._replace(status="undefined", note=f"{name} takes one value among these items")
                members[metric].append(row)

        left_out = [
            template._replace(
                factor=factor.name,
                metric="accuracy" if factor.categorical else "r2",
                status="undefined",
                note=f"{factor.name} takes one value in all the data, and is left out of the means",
            )
            for factor in self._scored.left_out
        ]
        means = {metric: _mean(rows) for metric, rows in members.items() if rows}
        if (accuracy := means.get("accuracy")) is not None:
            share = self._all_right / self._count if accuracy.status == "ok" else None
            means["exact_match"] = accuracy._replace(metric="exact_match", value=share)
        return [*(row for rows in members.values() for row in rows), *left_out, *means.values()]

    def _values(self, position: int, variance: float) -> dict[str, float | None]:
        if self._scored.categorical[position]:
            return {"accuracy": float((self._count - self._errors[position]) / self._count)}
        error = self._errors[position] / self._count
        return {
            "r2": float(1 - error / variance) if variance else None,
            "r2_grid": float(1 - error / self._scored.grid_variance[position]),
        }


def _mean(rows: list[Row]) -> Row:
    """No mean skips a factor: it is failed or undefined if any of them is."""
    for status in ("failed", "undefined"):
        if causes := [row.note for row in rows if row.status == status]:
            return rows[0]._replace(factor="mean", value=None, status=status, note="; ".join(causes))
    values = [row.value for row in rows if row.value is not None]
    return rows[0]._replace(factor="mean", value=float(np.mean(values)), note="")
