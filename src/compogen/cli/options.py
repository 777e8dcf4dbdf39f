"""The flags that several commands share."""

import contextlib
from dataclasses import Field
from enum import StrEnum
from typing import Annotated, Any

import typer

from compogen.encoder_options import ENCODER_OPTIONS, Function, add_to_signature


class Engine(StrEnum):
    local = "local"
    slurm = "slurm"
    ray = "ray"


def flag(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description, show_default=False)


Factors = Annotated[
    str | None, flag("TABLE", "The factors: joined to a folder of images by file name, or one row per item.")
]
# One for each field of `Roles`.
Categorical = Annotated[str | None, flag("NAMES|all", "Numeric factors to classify rather than regress.")]
Regressed = Annotated[str | None, flag("NAMES|all", "Factors of classes to regress on their indices.")]
Circular = Annotated[list[str] | None, flag("NAME=PERIOD", "A factor on a circle, such as azimuth=360.")]
Group = Annotated[str | None, flag("NAME", "A column that is no factor, and never lies on two sides.")]
Nuisance = Annotated[str | None, flag("NAMES", "Columns that are neither scored nor part of a combination.")]
Combination = Annotated[str | None, flag("NAMES", "The factors that make a combination.  [default: all]")]

Device = Annotated[str | None, flag("NAME", "Where the model runs: auto, cpu, mps, cuda or cuda:N.")]
Code = Annotated[str | None, flag("FILE", "The file of a run's method, if that is not built in.")]
On = Annotated[Engine, typer.Option(help="Where the runs are carried out.")]
Overrides = Annotated[
    list[str] | None, flag("KEY=VALUE", "Override a key in every run, such as train.steps=1000.", "--set")
]
DryRun = Annotated[
    bool, flag("", "List the runs, and estimate the time and disk that they need.", "--dry-run")
]


def with_encoder_flags(command: Function) -> Function:
    """Give the command a flag for each encoder option, in place of its `**` parameter."""

    def parameter(field: Field[Any]) -> dict[str, Any]:
        is_switch = field.default is False
        kind = bool if is_switch else list[str] | None
        declared = flag(
            field.metadata["metavar"], field.metadata["description"], f"--{field.name.replace('_', '-')}"
        )
        return {"default": False if is_switch else None, "annotation": Annotated[kind, declared]}

    return add_to_signature(command, parameter)


def encoder_keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """The encoder flags that were given, as Python's keywords. A flag that is repeated makes a list."""
    return {
        name: given
        if given is True
        else _parse(",".join(given), takes_number="int" in str(ENCODER_OPTIONS[name].type))
        for name, given in flags.items()
        if given
    }


def _parse(text: str, *, takes_number: bool) -> int | str | None:
    """Text that is no number is passed on, to be refused with the option's own message."""
    if not takes_number:
        return text
    with contextlib.suppress(ValueError):
        return int(text)
    return None if text.lower() == "none" else text
