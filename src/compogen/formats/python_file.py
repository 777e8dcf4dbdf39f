"""Running a user's Python file, and taking what it defines."""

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


def read_source(file: Path) -> tuple[bytes, str]:
    """The file's content and its digest, which ignores a byte-order mark and the style of line ends."""
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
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


def import_file(file: Path, expected_digest: str | None = None) -> ModuleType:
    """Run the file afresh, unless it no longer has the digest that a run recorded."""
    source, digest = read_source(file)
    if expected_digest not in (None, digest):
        raise InputError(
            f"{file} has changed since this run was set up (its digest is {digest}, not {expected_digest}): "
            "restore it, or run the study again to train the new version"
        )
    # The very bytes that were hashed are run: an import could pick up a later edit, or stale bytecode.
    module = ModuleType(f"compogen_file_{digest}")
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module  # dataclasses and `inspect` look a class's module up there
    with blaming(file, "importing it"):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def load_object(file: Path, name: str) -> Any:
    """`file.py:name`. A class, or a function with no argument, is called to make the object."""
    # As when Python runs the file itself, it may import its neighbours, now or when it is called.
    if (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    found: Any = import_file(file)
    with blaming(file, name):
        for part in name.split("."):
            if not hasattr(found, part):
                public = [known for known in dir(found) if not known.startswith("_")]
                raise InputError(f"{file} defines no {name!r}; {suggest(part, public)}")
            found = getattr(found, part)
        return found() if _is_factory(found) else found


def _is_factory(found: Any) -> bool:
    if not inspect.isfunction(found):
        return inspect.isclass(found)
    parameters = inspect.signature(found).parameters.values()
    return all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in parameters)
