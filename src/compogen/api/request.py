"""What a call of `score` asks for, checked."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from compogen.errors import InputError, option
from compogen.evaluate import check_names
from compogen.sources.source import SourceOptions
from compogen.spec.evaluation import Evaluation
from compogen.spec.training import Training

DEFAULT_SPLIT = "random:0.1"
MAX_REPEATS = 1000
MAX_INPUT_SIZE = 4096

Names = str | Iterable[str]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Request:
    """`compogen.score` describes the fields. None stands for an option that was not given."""

    source: Any
    data: Any
    factors: Any
    categorical: Names | None
    split: PathLike | None
    labels: int | str | Iterable[int] | None
    readouts: Names | None
    metrics: Names | None
    subsets: Names | None
    max_items: int | None
    max_codes: int | None
    seed: int | None
    repeats: int
    tokens: bool
    end_token: int | None
    layers: int | Names | None
    pooling: str | None
    input_size: int | None
    device: str | None
    step: int | None
    bottleneck: PathLike | None
    name: str | None
    out: PathLike | None

    def __post_init__(self) -> None:
        check_whole("repeats", self.repeats, 1, MAX_REPEATS)
        check_seed(self.seed, self.repeats)
        check_split(self.split)
        check_whole("input_size", self.input_size, 1, MAX_INPUT_SIZE)
        check_whole("end_token", self.end_token, -(2**31), 2**31 - 1)
        check_whole("step", self.step, 0, 10**9)
        check_device(self.device)
        if self.end_token != 0 and not self.tokens:
            raise InputError(f"{option('end_token')} applies only to messages: add {option('tokens', True)}")
        if self.name is not None and not (isinstance(self.name, str) and self.name.strip()):
            raise InputError(f"{option('name')} should be some text")

    def refuse(self, *keywords: str, because: str) -> None:
        """Stop at an option that would be ignored, since whoever gave it believes that it took effect."""
        for keyword in keywords:
            if getattr(self, keyword) is not None and getattr(self, keyword) is not False:
                raise InputError(f"{option(keyword)} {because}")

    def seeds(self, default: int) -> range:
        first = default if self.seed is None else int(self.seed)
        return range(first, first + self.repeats)

    def source_options(self) -> SourceOptions:
        return SourceOptions(
            tokens=bool(self.tokens),
            end_token=None if self.end_token is None else int(self.end_token),
            layers=layer_names(self.layers),
            pooling=self.pooling,
            input_size=None if self.input_size is None else int(self.input_size),
            device=self.device,
        )

    def evaluation(self, defaults: Evaluation) -> Evaluation:
        changes: dict[str, Any] = {"steps": ()}
        for keyword in ("readouts", "metrics", "subsets"):
            if (given := getattr(self, keyword)) is not None:
                changes[keyword] = [str(name) for name in as_list(given) if name != "none"]
        if self.labels is not None:
            changes |= {"labels": [_count(part) for part in as_list(self.labels)], "tree_labels": None}
        for keyword in ("max_items", "max_codes"):
            if getattr(self, keyword) is not None:
                changes[keyword] = getattr(self, keyword)
        try:
            evaluation = Evaluation.model_validate(defaults.model_dump() | changes)
        except ValidationError as error:
            first = error.errors()[0]
            keyword = str(first["loc"][0])
            reason = "should not be empty" if first["type"] == "too_short" else first["msg"]
            reason = reason.removeprefix("Value error, ").removeprefix("Input ")
            raise InputError(f"{option(keyword)} {reason}, not {first['input']!r}") from None
        if not evaluation.readouts and not evaluation.metrics:
            raise InputError("with no readouts and no metrics there is nothing to score")
        if evaluation.metrics and evaluation.subsets == ("labelled",):
            raise InputError(f"metrics are measured on train or test items: add one to {option('subsets')}")
        return check_names(evaluation, option)


def as_list(given: Any) -> list[Any]:
    """One value, several, or several in a text with commas.

    >>> as_list("linear, gbt"), as_list(500), as_list((100, 500))
    (['linear', 'gbt'], [500], [100, 500])
    """
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def layer_names(given: int | Names | None) -> tuple[str, ...] | None:
    return None if given is None else tuple(dict.fromkeys(map(str, as_list(given)))) or None


def check_whole(keyword: str, value: Any, lowest: int, highest: int) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not lowest <= value <= highest:
        raise InputError(
            f"{option(keyword)} should be a whole number from {lowest:,} to {highest:,}, not {value!r}"
        )


def check_seed(seed: Any, repeats: int = 1) -> None:
    check_whole("seed", seed, 0, 2**32 - repeats)


def check_split(split: Any) -> None:
    if not isinstance(split, str | os.PathLike | None):
        raise InputError(f"{option('split')} should be a spec such as random:0.1, or a split file's path")


def check_device(device: str | None) -> None:
    try:
        Training(device=device or "auto")
    except ValidationError:
        raise InputError(
            f"{option('device')} should be auto, cpu, mps, cuda or cuda:N, not {device!r}"
        ) from None


def _count(part: Any) -> Any:
    return int(part) if isinstance(part, np.integer) or (isinstance(part, str) and part.isdecimal()) else part
