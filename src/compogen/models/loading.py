"""Import a user's bottleneck from its file, and construct it. Nothing else runs a user's code first."""

import codecs
import hashlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from compogen.errors import InputError, suggest
from compogen.models.bottleneck import Bottleneck
from compogen.spec.model import ModelSpec


def read_source(file: Path) -> tuple[bytes, str]:
    """The file's content and its digest, which ignores a byte-order mark and the style of line ends."""
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the bottleneck's file {file}: {error.strerror}") from error
    plain = source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return source, hashlib.sha256(plain).hexdigest()[:16]


@contextmanager
def blaming(file: Path, doing: str) -> Iterator[None]:
    """Turn whatever the user's code raises into one line, with the last line of theirs that it ran."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        own = str(file.resolve())
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, SyntaxError) and error.filename == own:
            lines, cause = [error.lineno], error.msg
        where = f"{file}, line {lines[-1]}" if lines else str(file)
        raise InputError(f"{where}: {doing} raised {type(error).__name__}: {cause}") from error


def construct_outside(model: ModelSpec, features: int, file: Path | None) -> Bottleneck:
    name = model.family
    if file is None:
        raise InputError(f"{name} is a bottleneck from outside compogen: name its file, as FILE.py:{name}")
    kind = _find_class(_import(file, model.digest), name, file)
    _check_options(kind, model.options, file)
    with blaming(file, f"{name}.__init__"):
        return kind(features, **model.options)


def _import(file: Path, expected_digest: str | None) -> ModuleType:
    source, digest = read_source(file)
    if digest != expected_digest:
        raise InputError(
            f"{file} has changed since this run was set up (its digest is {digest}, not {expected_digest}): "
            "restore it, or run the study again to train the new version"
        )
    # The very bytes that were hashed are run: an import could pick up a later edit, or stale bytecode.
    module = ModuleType(f"compogen_bottleneck_{digest}")
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module  # dataclasses and `inspect` look a class's module up there
    with blaming(file, "importing it"):
        exec(compile(source, module.__file__, "exec"), vars(module))
    return module


def _is_bottleneck(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Bottleneck) and value is not Bottleneck


def _find_class(module: ModuleType, name: str, file: Path) -> type[Bottleneck]:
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
