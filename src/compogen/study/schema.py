"""The keys of a study file, and errors that name them."""

import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StrictBool, ValidationError
from pydantic_core import ErrorDetails

from compogen.errors import InputError, suggest
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.data import Roles
from compogen.spec.evaluation import Evaluation
from compogen.spec.fields import Count, Frozen, Integer, Number, Positive, Seed
from compogen.spec.training import Training
from compogen.tasks import check_names

CONTROLS = (*PLAIN_CONTROLS, "untrained")

Schema = TypeVar("Schema", bound=BaseModel)
Seeds = Annotated[tuple[Seed, ...], Field(min_length=1)]


class DataChoice(Roles):
    name: str = "dsprites"
    split: str = "random:0.1"
    factors: str | None = None
    substitute: dict[str, str] = Field(default_factory=dict)


class Sections(Frozen):
    """What a model's entry may override, once it is laid over the study's and its sweeps are expanded."""

    seeds: Seeds = (0, 1, 2)
    items: tuple[str, ...] = ()
    data: DataChoice = DataChoice()
    train: Training = Training()
    evaluate: Annotated[Evaluation, AfterValidator(lambda given: check_names(given, str))] = Evaluation()


class LocalSettings(Frozen):
    workers: Count | None = None
    runs_per_gpu: Count = 1
    runs_per_core: Count = 1


class SlurmSettings(Frozen):
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    gpus: Annotated[Integer, Field(ge=0)] = 0
    cpus: Count | None = None
    memory_gb: Positive | None = 8.0
    minutes: Count = 24 * 60
    warning_seconds: Count = 120
    parallelism: Count = 256
    wait: StrictBool = True
    setup: tuple[str, ...] = ()
    options: dict[str, str | int | bool] = Field(default_factory=dict)


class RaySettings(Frozen):
    address: str | None = None
    cpus: Count | None = None
    gpus: Annotated[Number, Field(ge=0)] = 0.0


class Launching(Frozen):
    """How the runs are carried out. None of it changes a result, but for the thread count's last digits."""

    retries: Annotated[Integer, Field(ge=0)] = 2
    local: LocalSettings = LocalSettings()
    slurm: SlurmSettings = SlurmSettings()
    ray: RaySettings = RaySettings()


class StudyFile(Launching):
    extends: None = None
    seeds: Seeds = (0, 1, 2)
    controls: tuple[Literal[CONTROLS], ...] = ("chance", "pixels", "oracle", "untrained")  # type: ignore[valid-type]
    data: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    evaluate: dict[str, Any] = Field(default_factory=dict)
    models: Annotated[tuple[dict[str, Any], ...], Field(min_length=1)]


def validate(schema: type[Schema], given: Any, prefix: str = "") -> Schema:
    """Parse `given`, or say in one line what is wrong with its first bad key."""
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        # An unknown key comes first, since it often is the cause of a missing one.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(_explain(schema, first, prefix)) from None


def _explain(schema: type[BaseModel], details: ErrorDetails, prefix: str) -> str:
    parts = [part for part in details["loc"] if isinstance(part, str) and "[" not in part]
    key = prefix + ".".join(parts) if parts else prefix.rstrip(".")
    match details["type"]:
        case "extra_forbidden":
            return f"unknown key {key}; {_nearest_key(schema, parts, prefix)}"
        case "missing" if isinstance(details["loc"][-1], str):
            return f"the key {key} is missing"
        case "tuple_type" if key == "models":
            return "each model needs an entry of its own, headed [[models]] with double brackets"
        case "literal_error" if isinstance(details["input"], str):
            choices = details["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{key} cannot be {details['input']!r}; {suggest(details['input'], choices)}"
    complaint = {
        "tuple_type": "should be a list, such as [1, 2]",
        "model_type": "should be a table",
        "dict_type": "should be a table",
        "too_short": "should not be empty",
        "missing": "has too few members",
        "too_long": "has too many members",
        "string_pattern_mismatch": "should be auto, cpu, mps, cuda or cuda:N",
    }.get(details["type"], details["msg"].removeprefix("Value error, ").removeprefix("Input "))
    if complaint.startswith(("should", "has")):
        return f"{key} {complaint} (it is {details['input']!r})"
    return f"{key}: {complaint}"


def _nearest_key(schema: type[BaseModel], parts: list[str], prefix: str) -> str:
    *tables, word = parts
    here = prefix + "".join(f"{table}." for table in tables)
    misplaced = [
        key for key in (*_dotted_keys(Sections), *_dotted_keys(Launching)) if key.endswith(f".{word}")
    ]
    if misplaced:
        return f"did you mean {misplaced[0]!r}?"
    siblings = [key.removeprefix(here) for key in _dotted_keys(schema, prefix) if key.startswith(here)]
    extras = ["architecture", "name"] if prefix == "models." else []
    return suggest(word, [*(key for key in siblings if "." not in key), *extras])


def _dotted_keys(schema: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in schema.model_fields.items():
        yield prefix + name
        for member in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(member, type) and issubclass(member, BaseModel):
                yield from _dotted_keys(member, f"{prefix}{name}.")
