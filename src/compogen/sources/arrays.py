"""Features or messages that are already computed: put in the data's order, checked, and given a digest."""

import hashlib
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.data.row_keys import index_keys, match_rows
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.formats.arrays import chunks
from compogen.formats.tables import pad_rows
from compogen.formats.text import decode_cells
from compogen.representation import MASKS, Messages, Modes, Representation, Slots, Tokens, Vectors
from compogen.sources.columns import Features, check_arrays, check_columns, is_key, split_off_keys
from compogen.sources.messages import check_size, read_messages
from compogen.sources.rows import Rows, Selection, as_floats, check_numeric, is_tensor, to_numpy
from compogen.sources.source import DEFAULT_MODE, Source, check_slots, check_widths, choose_modes
from compogen.spec.fields import digest_of


class StoredRepresentation(Representation):
    def __init__(self, modes: Mapping[str, Rows], tokens: Mapping[str, Tokens], *, slots: bool) -> None:
        self._modes, self._tokens, self._slots = modes, tokens, slots

    def encode(self, items: np.ndarray) -> Modes:
        arrays = {mode: rows.take(items) for mode, rows in self._modes.items()}
        if self._slots:
            shaped = {
                mode: rows.reshape(len(items), *self._modes[mode].shape[1:]) for mode, rows in arrays.items()
            }
            masks = shaped.pop(MASKS, None)
            return {mode: Slots(as_floats(values), masks) for mode, values in shaped.items()}
        return {
            mode: Messages(rows, self._tokens[mode]) if mode in self._tokens else Vectors(as_floats(rows))
            for mode, rows in arrays.items()
        }


def stored_source(
    given: Mapping[str, Features],
    data: FactorDataset,
    options: EncoderOptions,
    name: str,
    file: str | None = None,
) -> Source:
    modes, tokens, digests, doubts = {}, {}, {}, list[str | None]()
    origin, is_one_array = file or "the source", list(given) == [DEFAULT_MODE]
    for mode, features in given.items():
        where = origin if is_one_array else f"{origin}, array {mode!r},"
        # In a single table, `layers` names columns.
        columns = options.layers if is_one_array and options.layers != (mode,) else None
        if features.titles:
            features = split_off_keys(features, columns)
        features = _in_order(features, data, where, doubts)
        check_shape(features.rows.shape, len(data), where, mode)
        if not (options.slots and mode == MASKS):
            doubts.append(check_slots(features.rows.shape[1:], data, options, where))
        doubts += [] if columns else check_columns(features, data, where)
        modes[mode] = features.rows
        if options.tokens:
            messages, tokens[mode], doubt = read_messages(features.rows, options.end_token, where)
            modes[mode] = Rows(messages)
            doubts.append(doubt)
        digests[mode] = _checked_digest(modes[mode], where)
    if not options.layers:
        check_arrays(modes, data, origin, is_file=file is not None)
    digest = digest_of(
        [digests, {mode: kind.end for mode, kind in tokens.items()}, *["slots"] * options.slots]
    )
    caveats = tuple(Caveat("source", text) for text in dict.fromkeys(doubts) if text)
    return Source(name, StoredRepresentation(modes, tokens, slots=options.slots), digest, caveats=caveats)


def _in_order(features: Features, data: FactorDataset, where: str, doubts: list[str | None]) -> Features:
    """Put the rows in the data's order, drop the key that did it, and add to `doubts`."""
    rows = features.rows
    for title, cells in features.keys.items():
        if rows.shape[:1] != cells.shape:
            raise InputError(f"{where} does not have a row for each of the {len(cells):,} names in {title!r}")
    items, key, doubt = match_rows(features.keys, data, where)
    doubts.append(doubt)
    if items is not None and (n_extra := len(items) - len(data)) >= 0:
        rows = Selection(rows, np.argsort(items)[n_extra:])
        if n_extra:
            doubts.append(f"{where}: {n_extra:,} of its rows name no item of the data, and are left out")
    return Features(
        rows, {title: cells for title, cells in features.keys.items() if title != key}, features.titles
    )


def _checked_digest(rows: Rows, origin: str) -> str:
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
        hint += "; if the table of factors has no header, add one" * (shape[0] == n_items + 1)
        raise InputError(
            f"{origin} has {shape[0]:,} rows, but the data has {n_items:,} items; it needs one row per item: {hint}"
        )
    check_widths({mode: math.prod(shape[1:])}, origin, way_out="pool or reduce them first")


def memory_source(given: Any, data: FactorDataset, options: EncoderOptions, *, name: str | None) -> Source:
    """An array, a tensor, a DataFrame or a list of rows, or a mapping of those."""
    named = {str(key): given[key] for key in given} if isinstance(given, Mapping) else {DEFAULT_MODE: given}
    layers = None if isinstance(given, pd.DataFrame) else options.layers
    keys, modes = keys_among(named, layers), {}
    for mode in choose_modes([key for key in named if key not in keys], layers, "the source"):
        value, origin = named[mode], f"the array {mode!r}" if isinstance(given, Mapping) else "the array"
        own = keys | index_keys(value.index) if isinstance(value, pd.DataFrame | pd.Series) else keys
        if isinstance(value, pd.DataFrame):
            modes[mode] = _from_frame(value, own, options.tokens)
        else:
            modes[mode] = Features(Rows(_as_array(value, options.tokens, origin)), own)
    return stored_source(
        modes,
        data,
        options,
        name or ("messages" if options.tokens else "slots" if options.slots else "features"),
    )


def keys_among(arrays: Mapping[str, Any], layers: tuple[str, ...] | None) -> dict[str, pd.Series]:
    """Those of several arrays that name the rows of the others."""
    lists = {title: _as_column(array) for title, array in arrays.items() if len(arrays) > 1}
    has_matrix = any(cells is None for cells in lists.values())
    return {
        title: cells
        for title, cells in lists.items()
        if cells is not None
        and title not in (layers or ())
        and is_key(title, cells, beside_series=has_matrix)
    }


def _as_column(array: Any) -> pd.Series | None:
    """An array that has one number or one word in each row, or else None."""
    is_list = isinstance(array, list | tuple) or (
        getattr(array, "ndim", 0) > 0 and array.shape[1:] in ((), (1,))
    )
    if not is_list or not len(array) or isinstance(array, pd.DataFrame):
        return None
    if getattr(array, "ndim", 1) == 1 and to_numpy(next(iter(array))).ndim:
        return None
    cells = pd.Series(decode_cells(to_numpy(array).ravel(), "the names of the rows").tolist())
    return pd.to_numeric(cells, downcast="integer") if cells.dtype.kind == "f" else cells


def _from_frame(frame: pd.DataFrame, keys: Mapping[str, pd.Series], ragged: bool) -> Features:
    """Text and identifiers become keys, and a column of vectors becomes as many columns as they have numbers."""
    keys, parts, titles = dict(keys), [], []
    for title, cells in zip(map(str, frame.columns), (cells for _, cells in frame.items()), strict=True):
        first = next(iter(cells), 0)
        is_text = isinstance(first, str | os.PathLike) and pd.to_numeric(cells, errors="coerce").isna().all()
        if is_text or (
            frame.shape[1] > 1 and cells.dtype.kind in "iu" and is_key(title, cells, beside_series=False)
        ):
            keys[title] = cells.astype(str) if is_text else cells
            continue
        try:
            part = (
                _stack(list(cells), ragged, f"column {title!r}")
                if np.ndim(first)
                else cells.astype(np.float64)
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {title!r} does not hold numbers ({error})") from error
        parts.append(np.asarray(part).reshape(len(frame), -1))
        titles += [title] * parts[-1].shape[1]
    if not parts:
        raise InputError("the table does not hold numbers")
    return Features(Rows(np.hstack(parts)), keys, titles)


def _as_array(value: Any, ragged: bool, origin: str) -> Any:
    if is_tensor(value):
        check_numeric(to_numpy(value.new_empty(0)).dtype, origin)
        return value
    if hasattr(value, "toarray") or np.ma.is_masked(value):
        raise InputError(f"{origin} is sparse or masked: pass a plain, dense array")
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
