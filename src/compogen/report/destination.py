"""The folder that a report goes to.

Every file is whole or absent, whenever the process dies. A figure or table that an earlier report wrote and
this one does not is removed, since it would show old numbers. The user's own files there are never touched.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from compogen.errors import InputError, option
from compogen.formats.atomic import PARTIAL_SUFFIX, read_json, write_bytes, write_json
from compogen.store.ownership import taking_turns

PAGE = "report.html"
_LISTING = ".report-files.json"
# A folder may come from anyone, so its listing must not reach outside figures/ and tables/.
_EXPORT = re.compile(r"(figures|tables)/[\w-]+\.(pdf|png|tex|md)")


def write_files(out: Path, page: str, exports: Mapping[str, bytes]) -> Path:
    """The page goes in place after the files that it links to, and before any are removed."""
    # A report that was killed may have left these.
    for pattern in (f".{PAGE}", ".results.csv", f".{_LISTING}", "figures/.*", "tables/.*"):
        for partial in out.glob(f"{pattern}.*{PARTIAL_SUFFIX}"):
            partial.unlink(missing_ok=True)
    listed = read_json(out / _LISTING)
    names = map(str, listed) if isinstance(listed, list) else ()
    outdated = {name for name in names if _EXPORT.fullmatch(name) and name not in exports}
    # Listed first, so that the next report knows of them even if this one is killed.
    write_json(out / _LISTING, sorted({*outdated, *exports}))
    for name, content in exports.items():
        write_bytes(out / name, content, durable=False)
    write_bytes(out / PAGE, page.encode(errors="replace"))
    if outdated:
        for name in outdated:
            (out / name).unlink(missing_ok=True)
        write_json(out / _LISTING, sorted(exports))
    return out / PAGE


@contextlib.contextmanager
def locked(
    out: Path, marker: str = ".report.lock", waiting: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Make the folder and hold one of its locks, since two commands may share it. `waiting` is called meanwhile."""
    with contextlib.ExitStack() as held:
        try:
            out.mkdir(parents=True, exist_ok=True)
            held.enter_context(taking_turns(out, marker, waiting))
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            cause = "it is a file" if out.is_file() else error.strerror
            raise InputError(
                f"cannot write the report in {out}: {cause}; choose another {option('out')}"
            ) from error
        yield
