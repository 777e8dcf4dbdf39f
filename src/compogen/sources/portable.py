"""An outside source for several data sets and machines, as a benchmark needs it."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.formats.python_file import read_source
from compogen.sources.outside import open_source
from compogen.sources.source import Source
from compogen.spec.fields import digest_of


@dataclass(frozen=True)
class SourceAddress:
    """What a worker needs to open a source again, and to know that it is the same."""

    name: str
    options: EncoderOptions
    content: str

    def open(self, data: FactorDataset, device: str | None) -> Source:
        """On the device that the job was given, unless the user named one."""
        takes_device = not os.path.isfile(self.name) and self.options.device is None  # noqa: PTH113
        options = replace(self.options, device=device) if takes_device else self.options
        source, address = open_portable(self.name, data, options)
        if address is None or address.content != self.content:
            raise InputError(f"{self.name} has changed since this run was planned: give the command again")
        return source


def open_portable(
    given: Any, data: FactorDataset, options: EncoderOptions
) -> tuple[Source, SourceAddress | None]:
    """The source, and its address unless it is a Python object.

    An encoder in a file is known by that file, its weights and what it makes of a few items, so its scores are kept.
    """
    source = _on_any_channels(given, data, options)
    if not isinstance(given, str | os.PathLike):
        return source, None
    name, content = os.fspath(given), source.digest
    file, _, member = name.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).expanduser().absolute()
        name, code = f"{path}:{member}", read_source(path)[1]
        content = content if source.reusable else digest_of([code, source.weights])
        source = replace(source, digest=digest_of([source.digest, code]), reusable=True)
    elif os.path.exists(path := Path(name.removeprefix("hf:")).expanduser()):  # noqa: PTH110 (any length of name)
        name = "hf:" * name.startswith("hf:") + str(path.absolute())
    return source, SourceAddress(name, options, content)


def _on_any_channels(given: Any, data: FactorDataset, options: EncoderOptions) -> Source:
    """An encoder of colour images loses nothing when it gets a grey one three times over."""
    try:
        return open_source(given, data, options)
    except InputError:
        if data.has_images and data.image_shape[2] == 1:
            with contextlib.suppress(InputError):
                return open_source(given, data, replace(options, grey_as_colour=True))
        raise
