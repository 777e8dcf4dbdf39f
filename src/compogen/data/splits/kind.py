"""What a kind of split declares, and what the kinds share."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from compogen.data.dataset import Factor, FactorDataset
from compogen.data.splits.conditions import Condition
from compogen.errors import InputError
from compogen.shuffling import shuffle

Sides = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The items of train, in the order in which they get labels; those of validation; and those of test."""
Options = Mapping[str, Callable[[str], Any]]
"""For each option, what turns its text into its value. A spec spells them in this order."""
UNIT_STREAM, ITEM_STREAM, GROUP_STREAM = 0, 1, 20


def share(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < 1:
        raise InputError(f"{text!r} should be a share above 0 and below 1, such as 0.1")
    return number


def whole_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 6):
        raise InputError(f"{text!r} should be a whole number, such as 1")
    return int(text)


def names(text: str) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for name in re.split("[+|]", text)}))


def share_of(count: int, part: float | None) -> int:
    return math.floor(count * Fraction(str(part or 0)) + Fraction(1, 2))


@dataclass(frozen=True)
class SplitSpec:
    """A subclass is a kind of split. An instance is one spec, and prints as its canonical spelling."""

    kind: ClassVar[str]
    summary: ClassVar[str]
    """Which items are test items."""
    default: ClassVar[Any] = None
    """The argument that may be left out."""
    spells_default: ClassVar[bool] = True
    unit: ClassVar[str] = "combinations"
    options: ClassVar[Options] = {"train": share, "validation": share}
    operators: ClassVar[tuple[str, ...]] = ()
    """Those of the conditions that it takes."""

    argument: Any = None
    conditions: tuple[Condition, ...] = ()
    factors: tuple[str, ...] = ()
    low: tuple[str, ...] = ()
    """The factors whose bottom values are held back, rather than their top ones."""
    train: float | None = None
    validation: "float | SplitSpec | None" = None
    """A share of the train side, or a region."""

    read_argument: ClassVar[Any] = staticmethod(share)
    """Turns the argument's text into its value. None where it takes no argument."""

    def own_sides(self, data: FactorDataset, seed: int) -> Sides | None:
        """The sides, for a kind that draws them itself. Other kinds only say what is `held_out`."""
        return None

    def held_out(self, data: FactorDataset) -> np.ndarray | None:
        """For each item, whether it is a test item. None leaves that to the seed."""
        return None

    def used(self, data: FactorDataset) -> np.ndarray:
        """For each item, whether it is on any side."""
        return np.ones(len(data), bool)

    def units(self, data: FactorDataset) -> np.ndarray:
        """For each item, the number of the unit that it goes to its side with."""
        return data.combinations

    def order(self, data: FactorDataset, n_units: int, seed: int) -> np.ndarray:
        return shuffle(n_units, seed, UNIT_STREAM)

    def pinned(self, data: FactorDataset) -> "SplitSpec":
        """The spec with whatever the user's choices changed spelt out, so that one name is always one split."""
        region = self.validation
        return replace(self, validation=region.pinned(data)) if isinstance(region, SplitSpec) else self

    def __str__(self) -> str:
        spelt = self.argument is not None and (self.spells_default or self.argument != self.default)
        parts = [_spelt(self.argument)] * spelt + [str(condition) for condition in self.conditions]
        separator = ":" if parts else ","
        parts += [
            f"{key}={_spelt(value)}"
            for key in self.options
            if (value := getattr(self, key)) not in (None, ())
        ]
        return f"{self.kind}{separator}{','.join(parts)}" if parts else self.kind


def _spelt(option: object) -> str:
    if isinstance(option, SplitSpec):
        return f"({option})"
    if isinstance(option, bool):
        return "yes" if option else "no"
    return "+".join(map(str, option)) if isinstance(option, tuple) else str(option)


class ByValues(SplitSpec):
    """A kind that holds back some values of each factor, and goes by how many of them an item has."""

    options: ClassVar[Options] = {"factors": names, **SplitSpec.options}
    fewest_values: ClassVar[int] = 2

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return np.logical_or.reduce(self.marks(data))

    def default_factors(self, data: FactorDataset) -> list[str]:
        ordered = (factor for factor in data.combined if not factor.categorical)
        return [factor.name for factor in ordered if factor.size >= self.fewest_values]

    def held_back(self, factor: Factor, data: FactorDataset) -> np.ndarray:
        count = self.count(factor, self.argument)
        is_low = data.column_of(factor.name) in map(data.column_of, self.low)
        return np.arange(count) if is_low else np.arange(factor.size - count, factor.size)

    def count(self, factor: Factor, part: float) -> int:
        # As a fraction, since 100 * 0.07 is above 7 in floating point.
        count = math.ceil(factor.size * Fraction(str(part)))
        if count > factor.size - self.fewest_values + 1:
            raise InputError(
                f"it would hold back {count} of {factor.name!r}'s {factor.size} values; lower the share"
            )
        return count

    def marks(self, data: FactorDataset) -> np.ndarray:
        """Factors × items: whether the item has a value that is held back."""
        columns = dict.fromkeys(map(data.column_of, self.factors or self.default_factors(data)))
        if not columns:
            raise InputError("no ordered factor has enough values; name the factors, as in factors=a+b")
        for name in self.low:
            if data.column_of(name) not in columns:
                raise InputError(
                    f"low= names {name!r}, which the split does not range over; add it with factors="
                )
        marks = []
        for column in columns:
            factor = data.factor_info[column]
            if factor.size < self.fewest_values:
                raise InputError(f"{factor.name!r} has too few values ({factor.size}) to hold any back")
            marks.append(np.isin(data.factors[:, column], self.held_back(factor, data), kind="table"))
        return np.array(marks)

    def pinned(self, data: FactorDataset) -> SplitSpec:
        spec = super().pinned(data)
        if self.factors or not (data.roles.categorical or data.roles.regressed):
            return spec
        return replace(spec, factors=tuple(sorted(self.default_factors(data))))
