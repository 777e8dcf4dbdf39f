"""How a study names a user's own method."""

from pathlib import Path

from compogen.errors import InputError
from compogen.formats.python_file import import_file, read_source
from compogen.models.loading import is_method_class


def describe(reference: str) -> tuple[Path, str, str]:
    """The file, class name and digest of a reference such as "fsq.py:FSQ". The file is read, not run."""
    path, _, name = reference.rpartition(":")
    if not path.endswith(".py") or not name.isidentifier():
        raise InputError(f"{reference!r} does not name a method: write FILE.py:CLASS, such as fsq.py:FSQ")
    file = Path(path).expanduser()
    return file, name, read_source(file)[1]


def is_method(reference: str) -> bool:
    """Whether "FILE.py:NAME" is a Model or a Bottleneck, to be trained. This runs the file."""
    path, _, name = reference.rpartition(":")
    return is_method_class(getattr(import_file(Path(path).expanduser()), name, None))
