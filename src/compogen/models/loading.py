"""Find a method's class, among the built-in ones or in a user's file, and construct it."""

import importlib
import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

from compogen.errors import InputError, suggest
from compogen.formats.python_file import blaming, import_file, imports_of
from compogen.methods import METHODS
from compogen.models.bottleneck import Bottleneck
from compogen.models.model import Model
from compogen.spec.fields import digest_of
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
    loaded = import_file(file, model.digest)
    if model.imports is not None and digest_of(imports := imports_of(loaded)) != model.imports:
        raise InputError(
            f"a module that {file} imports ({', '.join(imports) or 'now none'}) has changed since this run was set "
            "up: restore it, or run the study again to train the new version"
        )
    return class_in(loaded, name, file)


def construct(kind: type[Any], first: Any, options: dict[str, Any], file: Path | None) -> Any:
    if file is None:
        return kind(first, **options)
    _check_options(kind, options, file)
    with blaming(file, f"{kind.__name__}.__init__"):
        return kind(first, **options)


def is_method_class(value: Any) -> bool:
    bases = (Model, Bottleneck)
    return isinstance(value, type) and issubclass(value, bases) and value not in bases


def class_in(module: ModuleType, name: str, file: Path) -> type[Any]:
    wanted = "subclass of compogen.Bottleneck or compogen.Model"
    if not hasattr(module, name):
        found = [key for key, value in vars(module).items() if is_method_class(value)]
        raise InputError(
            f"{file} defines no {name!r}; {suggest(name, found) if found else f'it has no {wanted}'}"
        )
    kind = getattr(module, name)
    if not is_method_class(kind):
        raise InputError(f"{file}: {name} must be a {wanted}")
    if issubclass(kind, Model):
        if kind.image_size is not None and (type(kind.image_size) is not int or kind.image_size < 1):
            raise InputError(f"{file}: {name}.image_size must be the side of a square in pixels, or None")
        if not isinstance(kind.supervised, bool):
            raise InputError(f"{file}: {name}.supervised must be True or False")
    return kind


def _check_options(kind: type[Any], options: dict[str, Any], file: Path) -> None:
    parameters = list(inspect.signature(kind).parameters.values())
    if not parameters or parameters[0].kind in (parameters[0].KEYWORD_ONLY, parameters[0].VAR_KEYWORD):
        first = "`image_shape`" if issubclass(kind, Model) else "the number of features"
        raise InputError(f"{file}: {kind.__name__}.__init__ must take {first} first")
    named = {p.name: p for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    for option in options:
        if option not in named and not takes_any:
            hint = suggest(option, named) if named else "it takes none"
            raise InputError(f"{file}: {kind.__name__} has no option {option!r}; {hint}")
    for option, parameter in named.items():
        if parameter.default is parameter.empty and option not in options:
            wants_labels = option == "factors" and issubclass(kind, Model)
            remedy = "declare `supervised = True`" if wants_labels else "set it in its [[models]] entry"
            raise InputError(f"{file}: {kind.__name__} needs the option {option!r}: {remedy}")
