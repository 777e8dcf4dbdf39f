"""Features that are already computed, in memory or in a file."""

import hashlib
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.data.row_keys import Keys, index_keys, rows_of_items
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.formats.arrays import chunks
from compogen.formats.spelling import IDENTIFIER
from compogen.formats.tables import pad_rows
from compogen.representation import Messages, Modes, Representation, Tokens, Vectors
from compogen.sources.messages import check_size, read_messages
from compogen.sources.rows import Reordered, Rows, as_floats, check_numeric, is_tensor, to_numpy
from compogen.sources.source import DEFAULT_MODE, Source, check_widths, choose_modes
from compogen.spec.fields import digest_of


class StoredRepresentation(Representation):
    def __init__(self, modes: Mapping[str, Rows], tokens: Mapping[str, Tokens]) -> None:
        self._modes, self._tokens = modes, tokens

    def encode(self, items: np.ndarray) -> Modes:
        return {
            mode: Messages(rows.take(items), self._tokens[mode])
            if mode in self._tokens
            else Vectors(as_floats(rows.take(items)))
            for mode, rows in self._modes.items()
        }


def stored_source(
    modes: Mapping[str, Rows],
    keys: Mapping[str, Keys],
    data: FactorDataset,
    options: EncoderOptions,
    *,
    name: str,
    origin: str,
) -> Source:
    """Put each mode's rows in the items' order, by its `keys`. Check them all, and take a digest on the way."""
    checked, tokens, digests, caveats = {}, {}, {}, dict[str, None]()
    for mode, rows in modes.items():
        where = origin if list(modes) == [DEFAULT_MODE] else f"{origin}, array {mode!r},"
        order, doubts = rows_of_items(keys[mode], data, where)
        caveats |= dict.fromkeys(doubts)
        checked[mode] = rows if order is None else Reordered(rows, order)
        check_shape(checked[mode].shape, len(data), where, mode)
        if options.tokens:
            messages, tokens[mode] = read_messages(
                checked[mode], 0 if options.end_token == "auto" else options.end_token, where
            )
            checked[mode] = Rows(messages)
        digests[mode] = _scan(checked[mode], where)
    ends = {mode: kind.end for mode, kind in tokens.items()}
    return Source(
        name,
        StoredRepresentation(checked, tokens),
        digest_of([digests, ends]),
        caveats=tuple(Caveat("source", text) for text in caveats),
    )


def _scan(rows: Rows, origin: str) -> str:
    digest = hashlib.sha256(str(rows.width).encode())
    for chunk in chunks(len(rows), 8 * rows.width):
        block = np.ascontiguousarray(as_floats(rows.take(np.arange(chunk.start, chunk.stop))))
        if not np.isfinite(block).all():
            row, column = np.argwhere(~np.isfinite(block))[0]
            value = "NaN or an empty cell" if np.isnan(block[row, column]) else "an infinite value"
            raise InputError(
                f"{origin} has {value} in row {chunk.start + row}, column {column} (counting from 0); "
                "features must be finite numbers"
            )
        digest.update(block.data)
    return digest.hexdigest()


def check_shape(shape: tuple[int, ...], n_items: int, origin: str, mode: str) -> None:
    if not shape:
        raise InputError(f"{origin} holds a single number, not one row per item")
    if shape[0] != n_items:
        hint = "transpose it" if shape[1:] == (n_items,) else f"check {option('data')} or {option('factors')}"
        raise InputError(
            f"{origin} has {shape[0]:,} rows, but the data has {n_items:,} items; "
            f"it needs one row per item: {hint}"
        )
    check_widths({mode: math.prod(shape[1:])}, origin, way_out="pool or reduce them first")


def memory_source(given: Any, data: FactorDataset, options: EncoderOptions, *, name: str | None) -> Source:
    """An array, a tensor, a DataFrame or a list of rows, or a mapping of those."""
    named = {str(key): given[key] for key in given} if isinstance(given, Mapping) else {DEFAULT_MODE: given}
    shared = keys_among(named, options.layers)
    modes, keys = {}, {}
    for mode in choose_modes([key for key in named if key not in shared], options.layers, "the source"):
        value, keys[mode] = named[mode], dict(shared)
        if isinstance(value, pd.DataFrame | pd.Series):
            keys[mode] |= index_keys(value.index)
        if isinstance(value, pd.DataFrame):
            columns = keys_among({str(title): cells for title, cells in value.items()}, None)
            keys[mode] |= columns
            value = value.loc[:, ~value.columns.astype(str).isin(columns)]
        origin = f"the array {mode!r}" if isinstance(given, Mapping) else "the array"
        modes[mode] = Rows(_as_array(value, options.tokens, origin))
        if not keys[mode]:
            check_shape(modes[mode].shape, len(data), origin, mode)
    name = name or ("messages" if options.tokens else "features")
    return stored_source(modes, keys, data, options, name=name, origin="the source")


def keys_among(arrays: Mapping[str, Any], layers: tuple[str, ...] | None) -> dict[str, pd.Series]:
    """Those of several arrays that name the others' rows: distinct words, or whole numbers with such a title."""
    keys = {}
    for title, array in arrays.items():
        is_list = isinstance(array, list | tuple) or getattr(array, "ndim", 0) == 1
        if len(arrays) > 1 and title not in (layers or ()) and is_list and len(array):
            first = to_numpy(next(iter(array)))
            is_id = first.dtype.kind in "iu" and IDENTIFIER.fullmatch(title.lower().removesuffix("s"))
            if not first.ndim and (
                is_id or first.dtype.kind in "SU" or isinstance(first.item(), os.PathLike)
            ):
                keys[title] = pd.Series(to_numpy(array).tolist())
    return {title: cells for title, cells in keys.items() if cells.is_unique}


def _as_array(value: Any, ragged: bool, origin: str) -> Any:
    if is_tensor(value):
        check_numeric(to_numpy(value.new_empty(0)).dtype, origin)
        return value
    if hasattr(value, "toarray") or np.ma.is_masked(value):
        raise InputError(f"{origin} is sparse or masked: pass a plain, dense array")
    if hasattr(value, "columns"):
        try:
            return np.asarray(value.astype(np.float64))
        except (TypeError, ValueError) as error:
            raise InputError(f"{origin} has a column that does not hold numbers ({error})") from error
    array = value if isinstance(value, list | tuple) else np.asarray(value)
    if isinstance(array, list | tuple) or (array.dtype == object and array.ndim):
        return _stack(list(array), ragged, origin)
    check_numeric(array.dtype, origin)
    return array


def _stack(given: list[Any], ragged: bool, origin: str) -> np.ndarray:
    rows = []
    for index, row in enumerate(given):
        try:
            rows.append(to_numpy(row))
        except ValueError as error:
            raise InputError(f"row {index} of {origin} is not an array of numbers") from error
        check_numeric(rows[-1].dtype, f"row {index} of {origin}")
    other = next((index for index, row in enumerate(rows) if row.shape != rows[0].shape), None)
    if other is None:
        return np.array(rows)
    if ragged and all(row.ndim <= 1 for row in rows):
        check_size(len(rows), max(row.size for row in rows), origin)
        return pad_rows(rows)
    raise InputError(
        f"row {other} of {origin} has shape {rows[other].shape}, and row 0 has {rows[0].shape}; "
        f"only messages ({option('tokens', True)}) may differ in length"
    )
