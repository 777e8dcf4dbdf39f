"""The options that say how an outside model or file is read.

Each is declared here once. `score`, `predict` and `benchmark` take them as keywords, and their commands as flags.
"""

import inspect
import numbers
from collections.abc import Callable, Iterable
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal, TypeVar

from compogen.arguments import as_list, check_device, check_whole
from compogen.errors import InputError, option

MAX_INPUT_SIZE = 4096
ALL_LAYERS = "all"

Function = TypeVar("Function", bound=Callable[..., Any])


def _option(default: Any, metavar: str, description: str) -> Any:
    return field(default=default, metadata={"metavar": metavar, "description": description})


@dataclass(frozen=True)
class EncoderOptions:
    tokens: bool = _option(False, "", "The source gives messages of token ids, ragged or padded.")
    end_token: int | Literal["auto"] | None = _option(
        "auto",
        "ID",
        "The id that ends a message, or none. By default it is 0, unless some message goes on after a 0.",
    )
    slots: bool = _option(False, "", "The source gives a set of slots for each item: N×K×D, in any order.")
    layers: tuple[str, ...] | None = _option(
        None, "NAMES", "The submodules, outputs, arrays or columns to score, or all of a model's layers."
    )
    pooling: str | None = _option(
        None, "KIND", "How a map or tokens become a row: flatten, mean, cls, last or grid:N."
    )
    layout: str | None = _option(
        None,
        "KIND",
        "How maps or tokens lie, where that cannot be found out: NCHW, NHWC, NTC, NCT, or the patches with any "
        "tokens around them, as in 2x8 or 1+14x14.",
    )
    input_size: int | None = _option(None, "N", "Stretch the images to this square for an encoder.")
    device: str | None = _option(None, "NAME", "Where a model runs: auto, cpu, mps, cuda or cuda:N.")
    precision: str = _option(
        "float32",
        "KIND",
        "How a pretrained model computes: float32, or bf16, which is faster and moves its scores.",
    )

    def __post_init__(self) -> None:
        check_whole("input_size", self.input_size, 1, MAX_INPUT_SIZE)
        check_device(self.device)
        if self.precision not in ("float32", "bf16"):
            raise InputError(f"{option('precision')} must be float32 or bf16, not {self.precision!r}")
        if self.slots:
            self.refuse("tokens", "pooling", "layout", source="slots")
        if self.end_token != "auto":
            check_whole("end_token", self.end_token, -(2**31), 2**31 - 1)
            # 0 was the documented default, so a call may spell it out for features too.
            if self.end_token != 0 and not self.tokens:
                raise InputError(
                    f"{option('end_token')} applies only to messages: add {option('tokens', True)}"
                )
        for name, value in vars(self).items():
            if isinstance(value, numbers.Integral) and not isinstance(value, bool):
                object.__setattr__(self, name, int(value))
        object.__setattr__(self, "layers", layer_names(self.layers))

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default
        }

    def refuse(self, *keywords: str, source: str) -> None:
        """Stop at an option that would be ignored, since whoever gave it believes that it took effect."""
        for keyword in keywords:
            if keyword in self.given():
                raise InputError(f"{option(keyword)} does not apply to {source}")


ENCODER_OPTIONS = {each.name: each for each in fields(EncoderOptions)}


def layer_names(given: int | str | Iterable[str] | None) -> tuple[str, ...] | None:
    return None if given is None else tuple(dict.fromkeys(map(str, as_list(given)))) or None


def add_to_signature(function: Function, parameter: Callable[[Field[Any]], dict[str, Any]]) -> Function:
    """List the encoder options in place of the function's `**` parameter, for typer, `help` and notebooks."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **parameter(each))
        for name, each in ENCODER_OPTIONS.items()
    ]
    function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    return function


def takes_encoder_options(function: Function) -> Function:
    """Show the encoder options in a public function's signature, and at the end of its docstring's `Args`."""
    lines = "".join(
        f"\n        {name}: {each.metadata['description']}" for name, each in ENCODER_OPTIONS.items()
    )
    function.__doc__ = (function.__doc__ or "").replace("\n\n    Raises:", f"{lines}\n\n    Raises:")
    return add_to_signature(function, lambda each: {"default": each.default})
