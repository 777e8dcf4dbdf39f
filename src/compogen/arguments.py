"""Check the simple arguments of a call, with messages that name the option as its user wrote it."""

import numbers
import os
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from compogen.errors import InputError, option

Names = str | Iterable[str]
PathLike = str | os.PathLike[str]

DEVICE_PATTERN = r"^(auto|cpu|mps|cuda(:\d+)?)$"


def as_list(given: Any) -> list[Any]:
    """One value, several values, or a text with commas between them, as a list.

    >>> as_list("linear, gbt"), as_list(500), as_list((100, 500))
    (['linear', 'gbt'], [500], [100, 500])
    """
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def check_whole(keyword: str, value: Any, lowest: int, highest: int) -> None:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if value is not None and not (is_whole and lowest <= value <= highest):
        raise InputError(
            f"{option(keyword)} should be a whole number from {lowest:,} to {highest:,}, not {value!r}"
        )


def check_seed(seed: Any, repeats: int = 1) -> None:
    check_whole("seed", seed, 0, 2**32 - repeats)


def check_device(device: str | None) -> None:
    if device and not (isinstance(device, str) and re.match(DEVICE_PATTERN, device)):
        raise InputError(f"{option('device')} should be auto, cpu, mps, cuda or cuda:N, not {device!r}")


def check_name(name: Any) -> None:
    """Refuse a model's name that a table could not show."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{option('name')} should be some text")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(
            f"the name {name!r} is not one line of plain text: give another with {option('name')}"
        )
