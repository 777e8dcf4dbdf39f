"""Many runs' records in one file: all that a report needs, and no weights."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compogen.errors import InputError
from compogen.formats.atomic import atomic_writer
from compogen.store.files import MemoryFiles

ARCHIVE = "archive.tar.xz"
"""The archive that counts as part of the folder in which it lies."""
MAX_BYTES = 2 * 2**30
_LONGEST_PATH = 4096

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7": lzma.open, b"BZ": bz2.open}

# Nothing else is read, so no name in an archive can reach outside its run's folder.
_RECORD = re.compile(
    r"(.+?)/(\w+\.json|split\.npz|log\.jsonl|evaluation/step-\d+/(?:samples\.npz|\w+/[\w-]+\.json))"
)


def read_archive(path: Path) -> list[MemoryFiles]:
    """The files of each run in a tar file, compressed or not."""
    runs: dict[str, dict[str, bytes]] = defaultdict(dict)
    try:
        content = _unpacked(path)
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in archive:
                is_plain = member.isfile() and not member.issparse() and len(member.name) < _LONGEST_PATH
                if is_plain and (found := _RECORD.fullmatch(member.name)):
                    runs[found[1]][found[2]] = archive.extractfile(member).read()  # type: ignore[union-attr]
            # tarfile takes a header that is cut or damaged for the end, which a whole archive marks with zeros.
            if content[archive.offset :][: tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise EOFError
    except (InputError, MemoryError):
        raise
    except Exception as error:  # tarfile and each decompressor have errors of their own.
        raise InputError(f"{path} is not a folder or a tar archive of runs, or is damaged") from error
    return [MemoryFiles(path / run.lstrip("/"), files) for run, files in runs.items() if "run.json" in files]


def _unpacked(path: Path) -> bytes:
    """A compressed file is read to its end, which is where its checksum is checked."""
    with path.open("rb") as file:
        opener = _OPENERS.get(file.read(2), open)
    content = io.BytesIO()
    with opener(path, "rb") as file:
        while content.write(file.read(2**24)):
            if content.tell() > MAX_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_BYTES >> 30} GB: unpack it, and name the folder"
                )
    return content.getvalue()


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Equal files give an equal archive. Those of one name go together, since they compress against each other."""
    with atomic_writer(path) as file, tarfile.open(fileobj=file, mode="w:xz") as archive:
        for name in sorted(files, key=lambda name: (name.rpartition("/")[2], files[name][:256], name)):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))
