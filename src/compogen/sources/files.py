"""Opening a file of features or messages, without holding it in memory."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.formats.arrays import ARRAY_SUFFIXES, StoredArray, read_arrays
from compogen.formats.files import PICKLE, PICKLE_SUFFIXES, TABLE_SUFFIXES
from compogen.formats.tables import iter_numbers
from compogen.sources.arrays import check_shape, keys_among, stored_source
from compogen.sources.columns import Features
from compogen.sources.messages import check_size
from compogen.sources.rows import FileRows, Rows, check_numeric, spool
from compogen.sources.source import DEFAULT_MODE, Source, check_widths, choose_modes


def file_source(path: Path, data: FactorDataset, options: EncoderOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix in PICKLE_SUFFIXES:
        raise InputError(f"{path} is {PICKLE}")
    if suffix in ARRAY_SUFFIXES:
        modes = _array_modes(path, options.layers, len(data))
    elif suffix in TABLE_SUFFIXES:
        modes = {DEFAULT_MODE: _table_features(path, options.tokens, len(data))}
    else:
        known = ", ".join([*ARRAY_SUFFIXES, *TABLE_SUFFIXES])
        raise InputError(f"cannot read {path}: a file of features or messages ends in one of {known}")
    return stored_source(modes, data, options, path.stem, str(path))


def _array_modes(path: Path, layers: tuple[str, ...] | None, n_items: int) -> dict[str, Features]:
    arrays = read_arrays(path)
    if len(arrays) == 1 and (path.suffix.lower() == ".npy" or "arr_0" in arrays):
        arrays = {DEFAULT_MODE: arrays.popitem()[1]}
    lengths = {array.shape[0] for array in arrays.values() if len(array.shape) > 1}
    # Objects in a NumPy file are a pickle, and in any other they are text.
    kinds = "iufSU" if path.suffix.lower() == ".npz" else "iufSUO"
    lists = {
        key: array.read()
        if array.shape[1:] in ((), (1,)) and array.shape[0] in lengths and array.dtype.kind in kinds
        else None
        for key, array in arrays.items()
    }
    keys, modes = keys_among(lists, layers), {}
    for mode in (chosen := choose_modes([key for key in arrays if key not in keys], layers, str(path))):
        origin = str(path) if list(arrays) == [DEFAULT_MODE] else f"{path}, array {mode!r},"
        try:
            check_shape(arrays[mode].shape, max(map(len, keys.values()), default=n_items), origin, mode)
            modes[mode] = Features(_array_rows(arrays[mode], origin), keys)
        except InputError as error:
            hint = f"; {option('layers')} chooses among the arrays" * (len(chosen) > 1)
            raise InputError(f"{error}{hint}") from error
    return modes


def _array_rows(array: StoredArray, origin: str) -> Rows:
    check_numeric(next(array.blocks()).dtype, origin)
    if array.offset is None:
        return spool(array.blocks(), array.nbytes, origin)
    if array.path.suffix.lower() == ".npz":
        for _ in array.blocks():  # for its checksum
            pass
    return FileRows(array.path.open("rb"), array.offset, array.dtype, array.shape)


def _table_features(path: Path, tokens: bool, n_items: int) -> Features:
    keys, titles = [], list[str]()

    def numbers() -> Iterator[np.ndarray]:
        for block in iter_numbers(path, ragged=tokens, n_rows=n_items):
            if tokens:
                check_size(n_items, len(block.titles), str(path))
            keys.append(block.keys)
            titles[:] = block.titles if len(block.titles) > len(titles) else titles
            yield block.numbers

    blocks = numbers()
    if tokens:  # Messages are small, and their width is known only once the longest has been read.
        blocks = (
            np.pad(b, [(0, 0), (0, len(titles) - b.shape[1])], constant_values=np.nan) for b in list(blocks)
        )
    first = next(blocks)
    check_widths({DEFAULT_MODE: first.shape[1]}, str(path), way_out="it needs one row per item")
    rows = spool(itertools.chain([first], blocks), n_items * first[0].nbytes, str(path))
    # A message that runs on past the header belongs to the last column.
    titles = pd.Series([title or None for title in titles], dtype=object).ffill().fillna("").tolist()
    return Features(rows, {str(title): cells for title, cells in pd.concat(keys).items()}, titles)
