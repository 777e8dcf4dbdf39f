"""The arguments of a call of `score`, `predict` or `benchmark`, checked."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from compogen.arguments import Names, PathLike, as_list, check_name, check_seed, check_whole
from compogen.encoder_options import ENCODER_OPTIONS, EncoderOptions
from compogen.errors import InputError, option, suggest
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.data import Roles
from compogen.spec.evaluation import Evaluation
from compogen.tasks import check_names

DEFAULT_SPLIT = "random:0.1"
MAX_REPEATS = 1000


@dataclass(frozen=True, kw_only=True)
class Request:
    """`compogen.score` describes the fields. None stands for an option that was not given."""

    source: Any
    options: EncoderOptions
    roles: Roles = Roles()  # noqa: RUF009
    data: Any = None
    factors: Any = None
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
    step: int | None = None
    code: PathLike | None = None
    name: str | None = None
    out: PathLike | None = None
    predictions: PathLike | None = None

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Sort a call's keywords into the encoder's options, the columns' roles, and the rest."""
        options = {name: keywords.pop(name) for name in ENCODER_OPTIONS if name in keywords}
        roles = {name: keywords.pop(name) for name in Roles.model_fields if name in keywords}
        known = [field.name for field in fields(cls) if field.name not in ("options", "roles")]
        for name in keywords.keys() - set(known):
            raise TypeError(
                f"unexpected keyword argument {name!r}; {suggest(name, [*known, *ENCODER_OPTIONS])}"
            )
        return cls(options=EncoderOptions(**options), roles=Roles.of(**roles), **keywords)

    def __post_init__(self) -> None:
        check_whole("repeats", self.repeats, 1, MAX_REPEATS)
        check_seed(self.seed, self.repeats)
        check_whole("step", self.step, 0, 10**9)
        if self.name is not None:
            check_name(self.name)
        if self.predictions is not None and Path(self.predictions).suffix.lower() != ".csv":
            raise InputError(f"{option('predictions')} should name a file that ends in .csv")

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
            if keyword in self.options.given() or getattr(self, keyword, None) is not None:
                raise InputError(f"{option(keyword)} {because}")

    def seeds(self, default: int) -> range:
        first = default if self.seed is None else int(self.seed)
        return range(first, first + self.repeats)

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
            reason = "should not be empty" if first["type"] == "too_short" else first["msg"]
            reason = reason.removeprefix("Value error, ").removeprefix("Input ")
            raise InputError(f"{option(str(first['loc'][0]))} {reason}, not {first['input']!r}") from None
        if not evaluation.readouts and not evaluation.metrics:
            raise InputError("with no readouts and no metrics there is nothing to score")
        if evaluation.metrics and evaluation.subsets == ("labelled",):
            raise InputError(f"metrics are measured on train or test items: add one to {option('subsets')}")
        return check_names(evaluation, option)


def _count(part: Any) -> Any:
    return int(part) if isinstance(part, np.integer) or (isinstance(part, str) and part.isdecimal()) else part
