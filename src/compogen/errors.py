"""What compogen raises and warns of, and the helpers that word it."""

import contextlib
import difflib
import importlib
import textwrap
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import ModuleType


class InputError(ValueError):
    """The user's input cannot be used. The message is one line, and names the cause."""


class DataNotFetched(InputError):
    """A published data set is not on this machine yet."""


class CompogenWarning(UserWarning):
    """The work goes on, but its result needs this caveat."""


class RunFailure(RuntimeError):
    """A run failed for a known cause, such as a NaN loss, that another attempt would meet again."""


class Stopped(Exception):
    """A run was asked to stop, and has saved its work."""


_on_command_line = ContextVar("on_command_line", default=False)


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    """Inside this, `option` words an option as the command line takes it."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def option(keyword: str, value: object = ...) -> str:
    """An option, and perhaps a value for it, as the user would write it.

    >>> option("max_items"), option("split", "random:0.7"), option("tokens", True)
    ('`max_items`', "split='random:0.7'", 'tokens=True')
    >>> with naming_flags():
    ...     option("max_items"), option("end_token", None), option("tokens", True)
    ('--max-items', '--end-token none', '--tokens')
    """
    if not _on_command_line.get():
        return f"`{keyword}`" if value is ... else f"{keyword}={value!r}"
    flag = f"--{keyword.replace('_', '-')}"
    return flag if value is ... or value is True else f"{flag} {'none' if value is None else value}"


def describe_error(error: BaseException) -> str:
    """Someone else's exception, on one line."""
    text = textwrap.shorten(str(error), 300, placeholder=" ...")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def suggest(word: str, choices: Iterable[str]) -> str:
    """End a message about an unknown word with the nearest choice, or with all of them.

    >>> suggest("stpes", ["steps", "batch"])
    "did you mean 'steps'?"
    >>> suggest("VAE", ["vae", "el"])
    "did you mean 'vae'?"
    """
    known = list(choices)
    nearest = difflib.get_close_matches(word, known, n=1) or difflib.get_close_matches(
        word.lower(), known, n=1
    )
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the package {error.name or module}: in compogen's checkout, pip install '.[{extra}]'"
        ) from error
