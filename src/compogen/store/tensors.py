"""Checkpoints and weights: safetensors files that carry their own checksum."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from compogen.errors import InputError
from compogen.formats.atomic import write_bytes


class DamagedFile(InputError):
    """A stored file is cut short, or differs from what was written."""


@dataclass(frozen=True)
class Tensors:
    arrays: Mapping[str, np.ndarray]
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""


def _checksum(arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()


def write_tensors(path: Path, tensors: Tensors) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.arrays.items()}
    facts = json.loads(json.dumps(tensors.facts))
    # One key, since safetensors writes several in a random order and equal weights should be equal files.
    header = json.dumps({"facts": facts, "sha256": _checksum(arrays, facts)}, sort_keys=True)
    write_bytes(path, safetensors.numpy.save(arrays, metadata={"compogen": header}))


def read_tensors(path: Path) -> Tensors:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["compogen"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        facts, expected = header["facts"], header["sha256"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged ({error})") from error
    if _checksum(arrays, facts) != expected:
        raise DamagedFile(f"{path} is damaged (its checksum differs)")
    return Tensors(arrays, facts)
