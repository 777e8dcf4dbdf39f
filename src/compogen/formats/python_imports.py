"""Find what a user's Python file rests on: the project's modules that it imports, and the files that it reads."""

import ast
import contextlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any


def project_modules(file: Path, also: Iterable[str] = ()) -> dict[str, Path]:
    """Each such module's file, by its name. `also` names modules that the file is known to use.

    The source is read and not run, so an import inside a function counts although nothing has called it yet.
    Installed libraries, and compogen itself, are not part of the project.
    """
    importlib.invalidate_caches()
    found: dict[str, Path] = {}
    waiting, tried = [*_imported_names(file, package=""), *also], set()
    while waiting:
        if (wanted := waiting.pop()) not in tried:
            tried.add(wanted)
            for name, path in _files_of(wanted):
                if name not in found:
                    found[name] = path
                    package = name if path.stem == "__init__" else name.rpartition(".")[0]
                    waiting += _imported_names(path, package)
    return found


_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)


@contextlib.contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """Gather the files of data that Python opens for reading inside the block. The set is filled as it ends."""
    _watch_open()
    found: set[Path] = set()
    token = _opened.set(opened := set[Path]())
    try:
        yield found
    finally:
        _opened.reset(token)
    elsewhere = [*_library_folders(), Path(__file__).parents[1], Path("/proc"), Path("/sys")]
    for path in map(Path.resolve, opened):
        if (
            path.is_file()
            and path.suffix not in (".py", ".pyc")
            and not any(map(path.is_relative_to, elsewhere))
        ):
            found.add(path)


@cache
def _watch_open() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(Path(os.fsdecode(path)))

    sys.addaudithook(note)


def _imported_names(file: Path, package: str) -> Iterator[str]:
    # A compiled extension has no source to read, and Python itself reports a syntax error on import.
    with contextlib.suppress(SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names=names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module=module, names=names, level=level) if package or not level:
                    parent = importlib.util.resolve_name("." * level + (module or ""), package)
                    yield from (f"{parent}.{alias.name}" for alias in names)
                case ast.Call(
                    func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(name)), *_],
                ):
                    yield name


def _files_of(dotted_name: str) -> Iterator[tuple[str, Path]]:
    """The project's files that importing this name would run: those of its packages, and then its own."""
    name, *inner = dotted_name.split(".")
    if name in ("", "compogen", "__main__"):
        return
    spec = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    while spec is not None:
        if spec.has_location and spec.origin:
            if any(map(Path(spec.origin).resolve().is_relative_to, _library_folders())):
                return
            yield name, Path(spec.origin)
        if not inner or spec.submodule_search_locations is None:
            return
        spec = PathFinder.find_spec(inner[0], list(spec.submodule_search_locations))
        name += f".{inner.pop(0)}"


@cache
def _library_folders() -> list[Path]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    return [
        Path(folder).resolve() for folder in (*standard, *site.getsitepackages(), site.getusersitepackages())
    ]
