"""`file.py:object`: whatever the user's own file defines."""

import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

from compogen.errors import InputError, describe_error, suggest


def load_object(path: Path, name: str) -> Any:
    """Run the file and take the object. A class, or a function with no argument, is called to make it."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    spec = importlib.util.spec_from_file_location(f"compogen_source_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when Python runs the file itself, it may import its neighbours, now or when it is called.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        # Compiled afresh: Python's cached bytecode misses an edit of equal length within one second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        found = _look_up(module, name, path)
        return found() if _is_factory(found) else found
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {path}:{name} failed with {describe_error(error)}") from error


def _look_up(found: Any, name: str, path: Path) -> Any:
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise InputError(f"{path} defines no {name!r}; {suggest(part, public)}")
        found = getattr(found, part)
    return found


def _is_factory(found: Any) -> bool:
    if not inspect.isfunction(found):
        return inspect.isclass(found)
    parameters = inspect.signature(found).parameters.values()
    return all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in parameters)
