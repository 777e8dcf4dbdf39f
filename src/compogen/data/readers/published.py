"""Fetching, verifying and opening the published data sets.

A set counts as fetched once its record names a file, and the record is written only after every check.
"""

import contextlib
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from compogen import progress
from compogen.data.cache import NoRoom, cache_folder, needing_room
from compogen.data.catalogue import PUBLISHED
from compogen.data.dataset import FactorDataset
from compogen.data.readers.array_file import find_factors, image_array
from compogen.data.readers.pixel_encoding import decoded_shape
from compogen.data.readers.stored_images import open_images
from compogen.errors import DataNotFetched, InputError, import_extra
from compogen.formats.arrays import read_arrays
from compogen.formats.atomic import read_json, write_json
from compogen.store.ownership import taking_turns


def fetched_file(name: str) -> Path | None:
    """The verified file, if it is still there."""
    record = read_json(_record_of(name))
    # A download's path is relative, so that the cache can be moved.
    path = _record_of(name).parent / record["file"] if isinstance(record, dict) and "file" in record else None
    return path if path and path.is_file() else None


def load_published(name: str) -> FactorDataset:
    path = fetched_file(name)
    if path is None:
        raise DataNotFetched(
            f"{name} is not on this machine: run `compogen data fetch {name}`, with --from FILE if you have it"
        )
    return _open(name, path)


def fetch(name: str, source: str | None = None) -> FactorDataset:
    """Download a published set, or take it from `source`: another address, or a file that stays where it is.

    A set that is here already is verified again.
    """
    record = _record_of(name)
    with contextlib.ExitStack() as held:
        with needing_room(record.parent, 0, f"fetch {name}"):
            held.enter_context(taking_turns(record.parent, f"{name}.lease"))
        if fetched_file(name) is None:
            record.unlink(missing_ok=True)  # It must not vouch for the next file of that name.
        if source is None or source.startswith(("http://", "https://")):
            path = (source is None and fetched_file(name)) or _download(name, source)
        elif not (path := Path(source).expanduser().absolute()).is_file():
            raise InputError(f"{path} is not a file")
        is_download = path.parent == record.parent and path.stem == name
        try:
            check_checksum(name, path)
            data = _open(name, path)
        except InputError as error:
            if isinstance(error, NoRoom) or not is_download:
                raise
            path.unlink()
            raise InputError(
                f"{error} (the download is deleted: try again, or name a copy with --from)"
            ) from error
        write_json(record, {"file": path.name if is_download else str(path)})
    return data


def _download(name: str, mirror: str | None) -> Path:
    from compogen.data.readers.download import download

    known = PUBLISHED[name]
    url = mirror or known.url
    if url is None:
        raise InputError(
            f"{name} has no direct address: download it from {known.home}, "
            f"then run `compogen data fetch {name} --from FILE`"
        )
    is_hdf5 = any(address.partition("?")[0].endswith((".h5", ".hdf5")) for address in (url, known.url or ""))
    if is_hdf5:
        import_extra("h5py", "hdf5")
    path = _record_of(name).with_suffix(".h5" if is_hdf5 else ".npz")
    if not path.is_file():  # It is there already if the last attempt stopped while verifying it.
        download(url, path)
    return path


def check_checksum(name: str, path: Path) -> bool:
    """Whether a checksum is published for this kind of file. One that differs is an error."""
    known = PUBLISHED[name]
    # dSprites also comes as HDF5, for which there is none.
    if known.md5 is None or (str(known.url).endswith(".npz") and path.suffix.lower() in (".h5", ".hdf5")):
        return False
    digest, size = hashlib.md5(usedforsecurity=False), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(2**24):
            digest.update(block)
            progress.report("Checking the checksum", file.tell(), size)
    if digest.hexdigest() != known.md5:
        raise InputError(
            f"{path} is damaged, or is not the published {name}: its MD5 is {digest.hexdigest()}, not {known.md5}"
        )
    return True


def _open(name: str, path: Path) -> FactorDataset:
    known, arrays = PUBLISHED[name], read_arrays(path)
    pictures = image_array(path, arrays)
    if pictures is None:
        raise InputError(f"{path} is not {name}: it has no images")
    found = (pictures.shape[0], *decoded_shape(pictures.shape, str(path)))
    expected = (known.n_items, *(known.image_shape or ()))
    if found != expected or pictures.dtype != np.uint8:
        shapes = ["×".join(map(str, shape)) for shape in (found, expected)]
        raise InputError(
            f"{path} is not {name}: its images are {shapes[0]} {pictures.dtype}, not {shapes[1]} uint8"
        )
    data = known.open(name)
    if len(arrays) > 1:
        labels = find_factors(path, arrays)
        if not isinstance(labels, tuple) or not np.array_equal(labels[1], data.factors):
            raise InputError(f"{path} is not {name}: its labels are not that grid, in its order")
    return replace(data, image_source=open_images(pictures))


def _record_of(name: str) -> Path:
    return cache_folder() / "published" / f"{name}.json"
