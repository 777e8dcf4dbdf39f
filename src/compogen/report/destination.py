"""The folder that a report goes to.

Every file is whole or absent, whenever the process dies. A figure or table that an earlier report wrote and
this one does not is removed, since it would show old numbers; the user's own files there are never touched.
"""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from compogen.errors import InputError, option
from compogen.formats.atomic import PARTIAL_SUFFIX, read_json, write_bytes, write_json
from compogen.store.ownership import Ownership

PAGE = "report.html"
FIGURES, TABLES = "figures", "tables"
_LISTING = ".report-files.json"


@dataclass(frozen=True)
class Destination:
    out: Path

    def write(self, page: str, exports: Mapping[str, bytes]) -> Path:
        """The page goes in place after the files that it links to, and before any are removed."""
        outdated = self._listed() - exports.keys()
        # Listed first, so that the next report knows of them even if this one is killed.
        write_json(self.out / _LISTING, sorted({*outdated, *exports}))
        for name, content in exports.items():
            write_bytes(self.out / name, content, durable=False)
        write_bytes(self.out / PAGE, page.encode(errors="replace"))
        if outdated:
            for name in outdated:
                (self.out / name).unlink(missing_ok=True)
            write_json(self.out / _LISTING, sorted(exports))
        return self.out / PAGE

    def remove_partial_files(self) -> None:
        """What a killed report left behind."""
        patterns = [f".{PAGE}", ".results.csv", f".{_LISTING}", f"{FIGURES}/.*", f"{TABLES}/.*"]
        for pattern in patterns:
            for partial in self.out.glob(f"{pattern}.*{PARTIAL_SUFFIX}"):
                partial.unlink(missing_ok=True)

    def _listed(self) -> set[str]:
        names = read_json(self.out / _LISTING)
        return set(filter(_is_export, names)) if isinstance(names, list) else set()


def _is_export(name: object) -> bool:
    """A folder may come from anyone, and its listing must not reach outside figures/ and tables/."""
    if not isinstance(name, str) or "\\" in name:
        return False
    path = PurePosixPath(name)
    return str(path.parent) in (FIGURES, TABLES) and path.suffix in (".pdf", ".png", ".tex", ".md")


@contextlib.contextmanager
def open_destination(out: Path) -> Iterator[Destination]:
    """Two launches of a study may end together, so reports into one folder take turns."""
    ownership = Ownership(out, marker=".report.lock")
    try:
        out.mkdir(parents=True, exist_ok=True)
        ownership.wait_and_take()
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        cause = "it is a file" if out.is_file() else error.strerror
        raise InputError(
            f"cannot write the report in {out}: {cause}; choose another {option('out')}"
        ) from error
    try:
        destination = Destination(out)
        destination.remove_partial_files()
        yield destination
    finally:
        ownership.release()
