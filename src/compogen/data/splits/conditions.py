"""Statements about factors, such as `x>=16` or `shape=ellipse|heart`, and the items that meet them."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from compogen.data.dataset import Factor, FactorDataset
from compogen.errors import InputError, suggest

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS = ("=", "!=", *COMPARISONS)
CLAUSE = re.compile(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)(.+)")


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
    levels: dict[int, np.ndarray] = {}
    for condition in conditions:
        column = data.column_of(condition.factor)
        levels[column] = levels.get(column, True) & _meets(data.factor_info[column], condition)
    return np.array([met[data.factors[:, column]] for column, met in levels.items()])


def _meets(factor: Factor, condition: Condition) -> np.ndarray:
    numbers = np.arange(factor.size) if factor.numbers is None else np.array(factor.numbers)
    if condition.operator in COMPARISONS:
        return COMPARISONS[condition.operator](numbers, _number(factor, condition.values[0]))
    chosen = np.zeros(factor.size, bool)
    for value in condition.values:
        if ".." in value and value not in factor.levels:
            low, high = (_number(factor, end.strip()) for end in value.split("..", 1))
            matches = (low <= numbers) & (numbers <= high)
        else:
            matches = numbers == _number(factor, value)
        if not matches.any():
            span = f"{factor.levels[0]} to {factor.levels[-1]}"
            raise InputError(f"{factor.name!r} has no value {value}; its values run from {span}")
        chosen |= matches
    return chosen if condition.operator == "=" else ~chosen


def _number(factor: Factor, value: str) -> float:
    """A value, given by label or by number, on the scale of the factor's numbers or else its indices."""
    if factor.numbers is None and value in factor.levels:
        return factor.levels.index(value)
    try:
        return float(value)
    except ValueError:
        raise InputError(
            f"{factor.name!r} has no value {value!r}; {suggest(value, factor.levels[:40])}"
        ) from None
