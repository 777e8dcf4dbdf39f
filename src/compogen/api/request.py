"""What a call of `score` asks for, checked."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option, suggest
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.data import Roles
from compogen.spec.evaluation import Evaluation
from compogen.spec.training import Training
from compogen.tasks import check_names

DEFAULT_SPLIT = "random:0.1"
MAX_REPEATS = 1000
MAX_INPUT_SIZE = 4096

Names = str | Iterable[str]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Request:
    """`compogen.score` describes the fields. None stands for an option that was not given."""

    source: Any
    data: Any = None
    factors: Any = None
    categorical: Names | None = None
    regressed: Names | None = None
    circular: Names | Mapping[str, float] | None = None
    group: str | None = None
    nuisance: Names | None = None
    combination: Names | None = None
    split: Any = None
    labels: int | str | Iterable[int] | None = None
    readouts: Names | None = None
    metrics: Names | None = None
    subsets: Names | None = None
    controls: Names | None = None
    max_items: int | None = None
    max_codes: int | None = None
    seed: int | None = None
    repeats: int = 1
    tokens: bool = False
    end_token: int | None = 0
    layers: int | Names | None = None
    pooling: str | None = None
    layout: str | None = None
    input_size: int | None = None
    device: str | None = None
    step: int | None = None
    code: PathLike | None = None
    bottleneck: PathLike | None = None
    name: str | None = None
    out: PathLike | None = None
    predictions: PathLike | None = None

    def __post_init__(self) -> None:
        check_whole("repeats", self.repeats, 1, MAX_REPEATS)
        check_seed(self.seed, self.repeats)
        check_whole("input_size", self.input_size, 1, MAX_INPUT_SIZE)
        check_whole("end_token", self.end_token, -(2**31), 2**31 - 1)
        check_whole("step", self.step, 0, 10**9)
        check_device(self.device)
        if self.end_token != 0 and not self.tokens:
            raise InputError(f"{option('end_token')} applies only to messages: add {option('tokens', True)}")
        if self.name is not None and not (isinstance(self.name, str) and self.name.strip()):
            raise InputError(f"{option('name')} should be some text")
        if self.predictions is not None and Path(self.predictions).suffix.lower() != ".csv":
            raise InputError(f"{option('predictions')} should name a file that ends in .csv")

    def roles(self) -> Roles:
        return Roles.of(**{name: getattr(self, name) for name in Roles.model_fields})

    def control_names(self) -> list[str]:
        if self.controls is None:
            return ["chance", "pixels"]
        names = list(dict.fromkeys(str(name) for name in as_list(self.controls) if name != "none"))
        for name in set(names) - PLAIN_CONTROLS.keys():
            raise InputError(
                f"{option('controls')} has no {name!r}; {suggest(name, [*PLAIN_CONTROLS, 'none'])}"
            )
        return names

    def refuse(self, *keywords: str, because: str) -> None:
        """Stop at an option that would be ignored, since whoever gave it believes that it took effect."""
        for keyword in keywords:
            if getattr(self, keyword) is not None and getattr(self, keyword) is not False:
                raise InputError(f"{option(keyword)} {because}")

    def seeds(self, default: int) -> range:
        first = default if self.seed is None else int(self.seed)
        return range(first, first + self.repeats)

    def source_options(self) -> EncoderOptions:
        return EncoderOptions(
            tokens=bool(self.tokens),
            end_token=None if self.end_token is None else int(self.end_token) or "auto",
            layers=layer_names(self.layers),
            pooling=self.pooling,
            layout=self.layout,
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


def check_device(device: str | None) -> None:
    try:
        Training(device=device or "auto")
    except ValidationError:
        raise InputError(
            f"{option('device')} should be auto, cpu, mps, cuda or cuda:N, not {device!r}"
        ) from None


def _count(part: Any) -> Any:
    return int(part) if isinstance(part, np.integer) or (isinstance(part, str) and part.isdecimal()) else part
