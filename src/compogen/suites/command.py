"""The command in a result, written and read. It is someone else's text, so it is parsed and never run."""

import ast
import os
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from compogen.encoder_options import ENCODER_OPTIONS
from compogen.study.document import Overrides, parse_override

LONGEST = 10_000
_CALL = "compogen.benchmark"


class Command(NamedTuple):
    source: str | None
    """None for a Python object."""
    keywords: dict[str, Any]
    overrides: dict[str, Any]
    """By dotted key."""


def command_text(source: Any, keywords: Mapping[str, Any], overrides: Overrides) -> str:
    """A shell's command, or a Python call where no command could say the same."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if name is None or isinstance(overrides, Mapping):
        given = {**keywords, **({"set": overrides} if overrides else {})}
        arguments = (f"{key}={_literal(value)!r}" for key, value in given.items())
        return f"{_CALL}({', '.join(['model' if name is None else repr(name), *arguments])})"
    words = ["compogen", "benchmark", name]
    for key, value in (*keywords.items(), *(("set", override) for override in overrides)):
        words.append(f"--{key.replace('_', '-')}")
        words += [] if value is True else [",".join(value) if isinstance(value, tuple) else str(value)]
    return shlex.join(words)


def _literal(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _literal(member) for key, member in value.items()}
    if isinstance(value, list | range):
        return list(map(_literal, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def read_command(text: str) -> Command | None:
    """None unless `command_text` could have written it.

    >>> read_command("compogen benchmark vae --set 'models.beta=[0, 1]' --name 'my VAE'")
    Command(source='vae', keywords={'name': 'my VAE'}, overrides={'models.beta': [0, 1]})
    >>> read_command("compogen.benchmark(model, slots=True, set={'local': {'workers': 1}})")
    Command(source=None, keywords={'slots': True}, overrides={'local.workers': 1})
    """
    if len(text) > LONGEST:
        return None
    try:
        source, keywords, overrides = _read_call(text) if text.startswith(_CALL) else _read_words(text)
        is_known = keywords.keys() <= {*ENCODER_OPTIONS, "name", "code", "suite"}
        return Command(source, keywords, _dotted(overrides)) if is_known else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _read_call(text: str) -> Command:
    match ast.parse(text, mode="eval").body:
        case ast.Call(
            ast.Attribute(ast.Name(), "benchmark"), [ast.Constant(str()) | ast.Name() as first], named
        ):
            keywords = {str(one.arg): ast.literal_eval(one.value) for one in named}
            overrides = dict(keywords.pop("set", {}))
            return Command(getattr(first, "value", None), keywords, overrides)
    raise ValueError(text)


def _read_words(text: str) -> Command:
    program, verb, source, *words = shlex.split(text)
    if (program, verb) != ("compogen", "benchmark"):
        raise ValueError(text)
    command = Command(source, {}, {})
    while words:
        keyword = words.pop(0).removeprefix("--").replace("-", "_")
        if keyword in ENCODER_OPTIONS and ENCODER_OPTIONS[keyword].default is False:
            command.keywords[keyword] = True
            continue
        value, *words = words
        if keyword == "set":
            command.overrides.update(_dotted(parse_override(value)))
        else:
            command.keywords[keyword] = None if value == "None" else value
    return command


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
