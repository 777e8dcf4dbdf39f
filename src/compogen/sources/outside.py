"""Whatever a user offers as features or messages, as a Source. Only an encoder brings torch in."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from compogen.data import FactorDataset
from compogen.data.tables import TABLE_SUFFIXES, iter_numbers
from compogen.errors import InputError, suggest
from compogen.sources import files
from compogen.sources.arrays import memory_modes, stored_source
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.messages import check_size
from compogen.sources.python_file import load_object
from compogen.sources.rows import Rows, check_temporary_space, spool
from compogen.sources.source import DEFAULT_MODE, Source, SourceOptions, check_widths

_IMAGE_OPTIONS = ("pooling", "input_size", "device")


def open_source(given: Any, data: FactorDataset, options: SourceOptions) -> Source:
    if isinstance(given, Source):
        return given
    if not isinstance(given, str | os.PathLike):
        return _object_source(given, data, options, name=None)
    text = os.fspath(given)
    hub, _, name = text.partition(":")
    if hub in ("hf", "timm") and name:
        from compogen.sources.hub import hub_source

        return hub_source(hub, name, data, options)
    file, _, name = text.rpartition(":")
    if file.endswith(".py"):
        return _object_source(load_object(Path(file).expanduser(), name), data, options, name=name)
    return _file_source(Path(text).expanduser(), data, options)


def _object_source(given: Any, data: FactorDataset, options: SourceOptions, *, name: str | None) -> Source:
    if isinstance(given, type):
        raise InputError(f"{given.__name__} is a class: pass an instance of it")
    if callable(given):
        from compogen.sources.encoder import encoder_source

        own_name = getattr(given, "__name__", type(given).__name__).replace("<lambda>", "function")
        return encoder_source(given, data, options, name=name or own_name)
    if not (isinstance(given, Mapping | list | tuple) or hasattr(given, "shape")):
        raise InputError(
            f"cannot score {name or 'the source'}, which is a {type(given).__name__}: give an array with one "
            "row per item, a dict of them, a module, a function of images, or a file's name"
        )
    options.refuse(*_IMAGE_OPTIONS, source="an array")
    modes = memory_modes(given, options, len(data))
    name = name or ("messages" if options.tokens else "features")
    return stored_source(modes, options, name=name, origin="the source")


def _file_source(path: Path, data: FactorDataset, options: SourceOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".py":
        raise InputError(f"name the module or function in {path}, as in {path}:encoder")
    if not os.path.isfile(path):  # noqa: PTH113 (no error on a long name)
        if suffix or len(path.parts) > 1:
            raise InputError(f"there is no file or run folder {path}")
        others = "a file, a run folder, file.py:object, hf:NAME or timm:NAME"
        raise InputError(f"{str(path)!r} is not {others}; {suggest(str(path), PLAIN_CONTROLS)}")
    if suffix in files.PICKLE_SUFFIXES:
        raise files.refuse_pickle(path)
    options.refuse(*_IMAGE_OPTIONS, source="a file of features")
    try:
        if suffix in files.ARRAY_SUFFIXES:
            modes = files.open_arrays(path, options.layers, len(data))
        elif suffix in TABLE_SUFFIXES:
            options.refuse("layers", source="a table")
            modes = {DEFAULT_MODE: _table_rows(path, options.tokens, len(data))}
        else:
            known = ", ".join([*files.ARRAY_SUFFIXES, *TABLE_SUFFIXES])
            raise InputError(f"cannot read {path}: a file of features or messages ends in one of {known}")
        return stored_source(modes, options, name=path.stem, origin=str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _table_rows(path: Path, tokens: bool, n_items: int) -> Rows:
    blocks = iter_numbers(path, ragged=tokens, rows=n_items)
    if tokens:
        # Messages are small, and their width is known only once the longest has been read.
        held = []
        for block in blocks:
            check_size(n_items, block.shape[1], str(path))
            held.append(block)
        width = max(block.shape[1] for block in held)
        blocks = (np.pad(b, [(0, 0), (0, width - b.shape[1])], constant_values=np.nan) for b in held)
    first = next(blocks)
    check_widths({DEFAULT_MODE: first.shape[1]}, str(path), way_out="it needs one row per item")
    check_temporary_space(8 * n_items * first.shape[1], str(path))
    rows = spool(itertools.chain([first], blocks), np.dtype(np.float64), first.shape[1:])
    files.check_shape(rows.shape, n_items, str(path), DEFAULT_MODE)
    return rows
