"""Many runs' records in one file: all that a report needs, and no weights."""

import io
import lzma
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from compogen.errors import InputError
from compogen.formats.atomic import atomic_writer
from compogen.store.files import MemoryFiles

ARCHIVE = "archive.tar.xz"
"""The archive that counts as part of the folder in which it lies."""
MAX_BYTES = 2 * 2**30

# Nothing else is read, so no name in an archive can reach outside its run's folder.
_RECORD = re.compile(
    r"(.+?)/(\w+\.json|split\.npz|log\.jsonl|evaluation/step-\d+/(?:samples\.npz|\w+/[\w-]+\.json))"
)


def read_archive(path: Path) -> list[MemoryFiles]:
    """The files of each run in a tar file, compressed or not."""
    runs: dict[str, dict[str, bytes]] = defaultdict(dict)
    room = MAX_BYTES
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (room := room - member.size - tarfile.BLOCKSIZE) < 0:
                    raise InputError(
                        f"{path} unpacks to over {MAX_BYTES >> 30} GB: unpack it, and name the folder"
                    )
                if member.isfile() and (found := _RECORD.fullmatch(member.name)):
                    runs[found[1]][found[2]] = archive.extractfile(member).read()  # type: ignore[union-attr]
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} is not a folder or a tar archive of runs, or is damaged") from error
    return [MemoryFiles(path / run.lstrip("/"), files) for run, files in runs.items() if "run.json" in files]


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Equal files give an equal archive. Those of one name go together, since they compress against each other."""
    with atomic_writer(path) as file, tarfile.open(fileobj=file, mode="w:xz") as archive:
        for name in sorted(files, key=lambda name: (name.rpartition("/")[2], files[name][:256], name)):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))
