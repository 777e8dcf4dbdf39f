"""Find a method's class, among the built-in ones or in a user's file, and construct it."""

import importlib
import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

from compogen.errors import InputError, suggest
from compogen.formats.python_file import blaming, import_file
from compogen.methods import METHODS
from compogen.models.bottleneck import Bottleneck
from compogen.spec.model import ModelSpec


def find_class(model: ModelSpec, file: Path | None = None) -> type[Any]:
    name = model.family
    if model.digest is None:
        if model.method is None:
            raise InputError(f"unknown model {name!r}; {suggest(name, METHODS)}")
        module, _, kind = model.method.source.rpartition(".")
        return getattr(importlib.import_module(f"compogen.models.{module}"), kind)
    if file is None:
        raise InputError(f"{name} is a method from outside compogen: name its file, as FILE.py:{name}")
    return _class_in(import_file(file, model.digest), name, file)


def construct(kind: type[Any], first: Any, options: dict[str, Any], file: Path | None) -> Any:
    if file is None:
        return kind(first, **options)
    _check_options(kind, options, file)
    with blaming(file, f"{kind.__name__}.__init__"):
        return kind(first, **options)


def _is_bottleneck(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Bottleneck) and value is not Bottleneck


def _class_in(module: ModuleType, name: str, file: Path) -> type[Bottleneck]:
    if not hasattr(module, name):
        found = [key for key, value in vars(module).items() if _is_bottleneck(value)]
        hint = suggest(name, found) if found else "it has no subclass of compogen.Bottleneck"
        raise InputError(f"{file} defines no {name!r}; {hint}")
    if not _is_bottleneck(getattr(module, name)):
        raise InputError(f"{file}: {name} must be a subclass of compogen.Bottleneck")
    return getattr(module, name)


def _check_options(kind: type[Bottleneck], options: dict[str, Any], file: Path) -> None:
    parameters = list(inspect.signature(kind).parameters.values())
    if not parameters or parameters[0].kind in (parameters[0].KEYWORD_ONLY, parameters[0].VAR_KEYWORD):
        raise InputError(f"{file}: {kind.__name__}.__init__ must take the number of features first")
    named = {p.name: p for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    for option in options:
        if option not in named and not takes_any:
            hint = suggest(option, named) if named else "it takes none"
            raise InputError(f"{file}: {kind.__name__} has no option {option!r}; {hint}")
    for option, parameter in named.items():
        if parameter.default is parameter.empty and option not in options:
            raise InputError(
                f"{file}: {kind.__name__} needs the option {option!r}: set it in its [[models]] entry"
            )
