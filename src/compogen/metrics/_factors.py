"""Turn a caller's factors into numbers and classes, and check them against the codes."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compogen.caveats import caution
from compogen.errors import InputError
from compogen.metrics._codes import as_codes, as_table, refuse_cells, varies
from compogen.metrics._information import BINS, as_classes, binned
from compogen.metrics._result import MetricResult, Undefined

MAX_CLASSES = 256


@dataclass(frozen=True)
class Factors:
    """The factors that take more than one value."""

    values: np.ndarray
    """Items × factors, in float64. Text is replaced by its alphabetical rank."""
    is_text: np.ndarray
    names: np.ndarray
    kept: np.ndarray
    """Which of the caller's columns these are."""
    n_fitted: int
    """How many rows are for fitting. Any after them are for testing."""
    left_out: str
    """A sentence that names the constant factors, if there are any."""

    @property
    def count(self) -> int:
        return self.values.shape[1]

    def classes(self, *, limited: bool = False) -> np.ndarray:
        """Items × factors, numbered from 0. A continuous factor is put in bins, with a caveat."""
        columns = []
        for values, is_text, name in zip(self.values.T, self.is_text, self.names, strict=True):
            classes = as_classes(values)
            count = classes.max() + 1
            rarely_repeats = len(np.unique(classes[: self.n_fitted])) > max(BINS, self.n_fitted // 2)
            if not is_text and (count > MAX_CLASSES or rarely_repeats):
                caution(
                    "readout",
                    f"factor {name} takes too many values to count in {self.n_fitted:,} rows, so it is put in "
                    f"{BINS} bins; if its values are classes, pass them as text",
                )
                classes = as_classes(binned(values))
            elif limited and count > MAX_CLASSES:
                raise Undefined(f"factor {name} has {count:,} classes; the limit is {MAX_CLASSES}")
            columns.append(classes)
        return np.column_stack(columns)

    def result(
        self,
        per_factor: Mapping[str, np.ndarray],
        matrices: Mapping[str, np.ndarray],
        scores: Mapping[str, float] | None = None,
        reasons: Sequence[str | None] = (),
        **fields: Any,
    ) -> MetricResult:
        """A result with NaN for each factor that was left out. The scores default to the means of `per_factor`."""

        def widened(table: np.ndarray) -> np.ndarray:
            wide = np.full((*table.shape[:-1], len(self.kept)), np.nan)
            wide[..., self.kept] = table
            return wide

        return MetricResult(
            scores=scores or {name: float(values.mean()) for name, values in per_factor.items()},
            per_factor={name: widened(values) for name, values in per_factor.items()},
            matrices={name: widened(matrix) for name, matrix in matrices.items()},
            reason="; ".join(filter(None, [self.left_out, *reasons])) or None,
            **fields,
        )


def codes_and_factors(
    codes: ArrayLike,
    factors: ArrayLike,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    *,
    max_codes: int | None = None,
    compares_codes: bool = False,
    compares_factors: bool = False,
) -> tuple[np.ndarray, Factors]:
    """Check the input of a metric of codes. The rows of the `test` codes and factors follow the others."""
    codes = stacked = as_codes(codes, "codes")
    width, columns = codes.shape[1], as_columns(factors, "factors", len(codes), "codes")
    if test is not None:
        test_codes = as_codes(test[0], "test_codes")
        more = as_columns(test[1], "test_factors", len(test_codes), "test_codes")
        if test_codes.shape[1] != width:
            raise InputError(f"codes has {width} columns, but test_codes has {test_codes.shape[1]}")
        if len(more) != len(columns):
            raise InputError(f"factors has {len(columns)} columns, but test_factors has {len(more)}")
        for index, (own, other) in enumerate(zip(columns, more, strict=True)):
            if own.dtype.kind != other.dtype.kind:
                raise InputError(f"column {index} is text in only one of factors and test_factors")
        stacked = np.vstack([codes, test_codes])
        columns = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
    if max_codes is not None and width > max_codes:
        raise InputError(
            f"this metric is slow on more than {max_codes} codes, and these have {width}; "
            f"pass max_codes={width} to compute it anyway"
        )
    if not varies(codes).any():
        raise Undefined("every code is constant")
    if compares_codes and width < 2:
        raise Undefined("it compares codes, and there is only one")
    return stacked, varying_factors(factors, columns, len(codes), compared=compares_factors)


def varying_factors(given: Any, columns: list[np.ndarray], n_fitted: int, *, compared: bool) -> Factors:
    """The `columns` that vary, under their names if they were `given` as a data frame."""
    values, is_text = as_numbers(columns)
    kept = varies(values[:n_fitted])
    if kept.sum() < (2 if compared else 1):
        raise Undefined("it needs two factors that vary" if kept.any() else "every factor is constant")
    names = np.array([str(name) for name in getattr(given, "columns", range(len(columns)))])
    left_out = "; ".join(f"factor {name} takes one value, and is left out" for name in names[~kept])
    if left_out:
        caution("data", left_out)
    return Factors(values[:, kept], is_text[kept], names[kept], kept, n_fitted, left_out)


def as_columns(factors: ArrayLike, name: str, n_rows: int, of: str) -> list[np.ndarray]:
    """Each factor as float64 or as text."""
    table = as_table(factors, name)
    if len(table) != n_rows:
        hint = "; transpose them, so that each row is an item" if table.shape[1] == n_rows else ""
        raise InputError(f"{of} has {n_rows:,} rows, but {name} has {len(table):,}{hint}")
    if table.dtype.kind == "U" and isinstance(factors, list | tuple):
        # NumPy has turned the numbers among the words into text.
        table = np.array(factors, dtype=object).reshape(table.shape)

    if table.dtype.kind in "biuf":
        missing = ~np.isfinite(table)
    elif table.dtype.kind in "OSUT":
        missing = np.vectorize(_is_missing, otypes=[bool])(table.astype(object))
    else:
        raise InputError(f"{name} must be real numbers or text, not {table.dtype.name}")
    refuse_cells(missing, table, name, "every item needs a finite number or a word for each factor")
    return [column.astype(str if _has_text(column) else np.float64) for column in table.T]


def as_numbers(columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The columns as one matrix, and which of them were text."""
    is_text = np.array([column.dtype.kind == "U" for column in columns])
    numeric = [as_classes(column) if text else column for column, text in zip(columns, is_text, strict=True)]
    return np.column_stack(numeric).astype(np.float64, copy=False), is_text


def _is_missing(cell: object) -> bool:
    if isinstance(cell, numbers.Real | np.bool_):
        return not np.isfinite(float(cell))
    return not isinstance(cell, str | bytes)


def _has_text(column: np.ndarray) -> bool:
    return column.dtype.kind in "OSUT" and any(isinstance(cell, str | bytes) for cell in column)
