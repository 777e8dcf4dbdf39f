"""Run a user's Python file, and take what it defines."""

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
from compogen.formats.python_imports import project_modules

_imported: dict[str, tuple[Path, str]] = {}
"""The file and the digest behind each of the user's modules in `sys.modules`."""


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
    """Run the file afresh, unless its digest is no longer the one that a run recorded."""
    source, digest = read_source(file)
    if expected_digest not in (None, digest):
        raise InputError(
            f"{file} has changed since this run was set up (its digest is {digest}, not {expected_digest}): "
            "restore it, or run the study again to train the new version"
        )
    # As when Python runs the file itself, it may import its neighbours, now or when it is called.
    folder = str(file.resolve().parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    _forget_changed(project_modules(file))
    # The very bytes that were hashed are run: an import could pick up a later edit, or stale bytecode.
    module = ModuleType(f"compogen_file_{digest}")
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module  # dataclasses and `inspect` look a class's module up there
    with blaming(file, "importing it"):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def imports_of(module: ModuleType) -> dict[str, str]:
    """The digest of each module of the user's project that a file from `import_file` uses, by name."""
    homes = (
        value if inspect.ismodule(value) else inspect.getmodule(value) for value in vars(module).values()
    )
    files = project_modules(Path(module.__file__ or ""), also=[home.__name__ for home in homes if home])
    for name, path in files.items():
        _imported.setdefault(name, (path, read_source(path)[1]))
    return {name: _imported[name][1] for name in sorted(files)}


def _forget_changed(files: dict[str, Path]) -> None:
    """Make Python import the project's modules again if one has changed, so that their digests tell what runs."""
    known = {name: path for name, (path, _) in _imported.items() if path.exists()} | files
    current = {name: (path, read_source(path)[1]) for name, path in known.items()}
    if any(_imported.get(name) != now for name, now in current.items() if name in sys.modules):
        for name in current:
            sys.modules.pop(name, None)
    _imported.clear()
    _imported.update(current)


def load_object(file: Path, name: str) -> Any:
    """Run the file, and return the object that `file.py:name` refers to."""
    return object_in(import_file(file), name, file)


def object_in(module: ModuleType, name: str, file: Path) -> Any:
    """The module's object of this dotted name. A class, or a function with no argument, is called to make it."""
    found: Any = module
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
