"""Open whatever a user offers as features or messages. Only an encoder imports torch."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compogen.data import FactorDataset
from compogen.encoder_options import ENCODER_OPTIONS, EncoderOptions
from compogen.errors import InputError, suggest
from compogen.formats.python_file import load_object
from compogen.representation import MASKS, Slots
from compogen.sources.arrays import memory_source
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.files import file_source
from compogen.sources.source import Source

_ONLY_FOR_ENCODERS = [
    name for name in ENCODER_OPTIONS if name not in ("tokens", "end_token", "slots", "layers")
]
_NOT_RECORDED = ("tokens", "end_token", "slots", "device")


def open_source(given: Any, data: FactorDataset, options: EncoderOptions) -> Source:
    """The source records its options, so that two layers or poolings of one model are two entries in a table."""
    if isinstance(given, Source):
        return given
    source = _open(given, data, options)
    chosen = {name: value for name, value in options.given().items() if name not in _NOT_RECORDED}
    if options.layers:
        chosen["layers"] = ",".join(sorted(options.layers))
    return replace(source, options=chosen | source.options)


def _open(given: Any, data: FactorDataset, options: EncoderOptions) -> Source:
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
    path = Path(text).expanduser()
    suffix = path.suffix.lower()
    if suffix == ".py":
        raise InputError(f"name the module or function in {path}, as in {path}:encoder")
    if not os.path.isfile(path):  # noqa: PTH113 (no error on a long name)
        if suffix or len(path.parts) > 1:
            raise InputError(f"there is no file or run folder {path}")
        others = "a file, a run folder, file.py:object, hf:NAME or timm:NAME"
        raise InputError(f"{str(path)!r} is not {others}; {suggest(str(path), PLAIN_CONTROLS)}")
    options.refuse(*_ONLY_FOR_ENCODERS, source="a file of features")
    return file_source(path, data, options)


def _object_source(given: Any, data: FactorDataset, options: EncoderOptions, *, name: str | None) -> Source:
    if isinstance(given, type):
        raise InputError(f"{given.__name__} is a class: pass an instance of it")
    options.refuse(
        "precision", source="your own encoder or features, which keep the precision that they have"
    )
    if data.asks_matching:
        from compogen.sources.paired import paired_source

        return paired_source(given, data, options, name)
    if isinstance(given, Slots):
        arrays = {"slots": given.values} | ({} if given.masks is None else {MASKS: given.masks})
        return _object_source(arrays, data, replace(options, slots=True), name=name)
    if callable(given):
        from compogen.sources.encoder import encoder_source

        own_name = getattr(given, "__name__", type(given).__name__).replace("<lambda>", "function")
        return encoder_source(given, data, options, name=name or own_name)
    if not (isinstance(given, Mapping | list | tuple) or hasattr(given, "shape")):
        raise InputError(
            f"cannot score {name or 'the source'}, which is a {type(given).__name__}: give an array with one "
            "row per item, a dict of them, a module, a function of images, or a file's name"
        )
    options.refuse(*_ONLY_FOR_ENCODERS, source="an array")
    return memory_source(given, data, options, name=name)
