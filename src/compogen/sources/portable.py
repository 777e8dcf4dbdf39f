"""Open an outside source so that a worker can open it again, and so that its stored scores can be reused."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.formats.python_file import import_file, imports_of, object_in, read_source
from compogen.sources.outside import open_source
from compogen.sources.source import Source
from compogen.spec.fields import digest_of


@dataclass(frozen=True)
class SourceAddress:
    """What a worker needs to open a source again, and to know that it is the same."""

    name: str
    options: EncoderOptions
    content: str
    """A digest of the source that is the same on every machine."""

    def open(self, data: FactorDataset, device: str | None) -> Source:
        """Open it on the device that the job was given, unless the user named one."""
        takes_device = not os.path.isfile(self.name) and self.options.device is None  # noqa: PTH113
        options = replace(self.options, device=device) if takes_device else self.options
        source, address = open_portable(self.name, data, options)
        if address is None or address.content != self.content:
            raise InputError(f"{self.name} has changed since this run was planned: give the command again")
        return source


def open_portable(
    given: Any, data: FactorDataset, options: EncoderOptions
) -> tuple[Source, SourceAddress | None]:
    """Return the source, and its address unless it is a Python object."""
    if not isinstance(given, str | os.PathLike):
        return open_source(given, data, options), None
    name = os.fspath(given)
    file, _, member = name.rpartition(":")
    if file.endswith(".py"):
        return _open_from_code(Path(file).expanduser(), member, data, options)
    source = open_source(name, data, options)
    if os.path.exists(path := Path(name.removeprefix("hf:")).expanduser()):  # noqa: PTH110 (any length of name)
        name = "hf:" * name.startswith("hf:") + str(path.absolute())
    return source, SourceAddress(name, options, source.digest)


def _open_from_code(
    file: Path, member: str, data: FactorDataset, options: EncoderOptions
) -> tuple[Source, SourceAddress]:
    """A torch module is known by its code and all that it holds. What a function rests on cannot be known."""
    module = import_file(file)
    found = object_in(module, member, file)
    source = replace(open_source(found, data, options), name=member)
    if source.reusable:
        return source, SourceAddress(f"{file.absolute()}:{member}", options, source.digest)
    code, held = [read_source(file)[1], imports_of(module)], None
    if "torch" in sys.modules and isinstance(found, sys.modules["torch"].nn.Module):
        from compogen.models.contents import digest_values, held_values

        held = digest_values(held_values(found, module))
    address = SourceAddress(f"{file.absolute()}:{member}", options, digest_of([code, source.weights]))
    return replace(source, digest=digest_of([source.digest, code, held]), reusable=held is not None), address
