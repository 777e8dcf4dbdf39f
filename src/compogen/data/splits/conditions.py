"""Statements about factors, such as `x>=16` or `shape=ellipse|heart`, and the items that meet them."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import quote, unquote

import numpy as np

from compogen.data.circular import TOLERANCE
from compogen.data.dataset import FactorDataset
from compogen.data.factor import Factor, rank_combinations
from compogen.errors import InputError, option, suggest

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS = ("=", "!=", *COMPARISONS)
CLAUSE = re.compile(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)(.+)")
RESERVED = re.compile(r"[,&|+()%]")


@dataclass(frozen=True, order=True)
class Condition:
    factor: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.factor}{self.operator}{'|'.join(self.values)}"


def read_condition(text: str) -> Condition:
    match = CLAUSE.fullmatch(text)
    if match is None:
        raise InputError(f"{text!r} should read like train=0.1, factors=x+y or x>=16")
    name, operator, values = (group.strip() for group in match.groups())
    choices = tuple(sorted({value.strip() for value in values.split("|")}))
    if len(choices) > 1 and operator[0] in "<>":
        raise InputError(f"{text!r} should compare with one value")
    return Condition(name, operator.replace("==", "="), choices)


def marks_of(data: FactorDataset, conditions: Iterable[Condition]) -> np.ndarray:
    """Factors × items: whether the item meets every condition on that factor."""
    marks: dict[str, np.ndarray] = {}
    for condition in conditions:
        if "+" in condition.factor and condition.factor.casefold() not in map(str.casefold, data.columns):
            name, met = condition.factor, _has_one_of(data, condition)
        else:
            factor, indices = data.column(condition.factor)
            name, met = factor.name, _meets(factor, condition)[indices]
        marks[name] = marks.get(name, True) & met
    return np.array(list(marks.values()))


def listing(names: Iterable[str], combinations: Iterable[Iterable[object]]) -> Condition:
    """The condition that an item has one of these combinations.

    >>> print(listing(["language", "level"], [("C", 1), ("C++", 2)]))
    language+level=C%2B%2B+2|C+1
    """
    joined = {
        "+".join(RESERVED.sub(lambda sign: quote(sign[0]), str(value).strip()) for value in row)
        for row in combinations
    }
    return Condition("+".join(names), "=", tuple(sorted(joined)))


def _has_one_of(data: FactorDataset, condition: Condition) -> np.ndarray:
    if condition.operator in COMPARISONS:
        raise InputError(f"{str(condition)!r} should list combinations after =, or compare one factor")
    columns = [data.column(name) for name in condition.factor.split("+")]
    ranks = rank_combinations(columns, len(data))
    first_items = np.unique(ranks, return_index=True)[1]
    chosen = np.zeros(len(first_items), bool)
    for combination in condition.values:
        values = [value.strip() for value in combination.split("+")]
        if len(values) != len(columns):
            raise InputError(f"{combination!r} should have one value for each of {condition.factor}")
        met = np.logical_and.reduce(
            [
                _equals(factor, value)[indices[first_items]]
                for (factor, indices), value in zip(columns, values, strict=True)
            ]
        )
        if not met.any():
            raise InputError(f"no item has the combination ({', '.join(map(unquote, values))}); leave it out")
        chosen |= met
    return chosen[ranks] == (condition.operator == "=")


def _meets(factor: Factor, condition: Condition) -> np.ndarray:
    if condition.operator in COMPARISONS:
        return COMPARISONS[condition.operator](_offsets(factor, condition.values[0]), 0)
    chosen = np.logical_or.reduce([_equals(factor, value) for value in condition.values])
    return chosen == (condition.operator == "=")


def _equals(factor: Factor, value: str) -> np.ndarray:
    """Which levels are this value, or lie in this range."""
    is_range = ".." in value and not {value, unquote(value)} & set(factor.levels)
    first, last = map(str.strip, value.split("..", 1)) if is_range else (value, value)
    low, high = _number(factor, first), _number(factor, last)
    matches = (_offsets(factor, first) >= 0) & (_offsets(factor, last) <= 0)
    if factor.period is not None and (is_range or not matches.any()):
        slack = TOLERANCE * factor.period
        length = high - low if high >= low else (high - low + slack) % factor.period - slack
        matches = (_offsets(factor, first) + slack) % factor.period <= length + 2 * slack
    if not matches.any():
        span = f"{factor.levels[0]} to {factor.levels[-1]}"
        if high < low and not factor.period:
            span += f", and only those of a factor named in {option('circular')} wrap"
        raise InputError(f"{factor.name!r} has no value {value}; its values run from {span}")
    return matches


def _offsets(factor: Factor, value: str) -> np.ndarray:
    """How far each level lies above the value. A level that differs from it only by rounding error gives 0.

    >>> hue = Factor("hue", ("a", "b", "c"), False, numbers=(0.0, 0.1 + 0.2, 1.0))
    >>> _offsets(hue, "0.3").tolist()
    [-0.3, 0.0, 0.7]
    """
    bound = _number(factor, value)
    if factor.numbers is None or not np.isfinite(bound):
        return np.arange(factor.size) - bound
    offsets = np.array(factor.numbers) - bound
    distances = np.sort(np.abs(offsets))
    # Single precision may be off by about a millionth of the largest value. That much is allowed, provided that the
    # level rounds to the bound as it was typed, and that no other level is anywhere near.
    last_digit = 10.0 ** min(0, int(Decimal(repr(bound)).normalize().as_tuple().exponent))
    single = min(1e-6 * np.abs(factor.numbers).max(), last_digit / 2, *distances[1:2] / 1000)
    return np.where(np.abs(offsets) <= max(single, 4 * np.spacing(abs(bound))), 0, offsets)


def _number(factor: Factor, value: str) -> float:
    """The number that a value stands for. In a factor without numbers of its own, that is an index."""
    value = value if value in factor.levels else unquote(value)
    if factor.numbers is None and value in factor.levels:
        return float(factor.levels.index(value))
    try:
        return float(value)
    except ValueError:
        raise InputError(
            f"{factor.name!r} has no value {value!r}; {suggest(value, factor.levels[:40])}"
        ) from None
