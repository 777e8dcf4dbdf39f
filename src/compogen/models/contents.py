"""Digests of the values that a user's code holds, which tell when a stored run or score no longer stands for it."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from compogen.data import FactorDataset
from compogen.formats.python_file import import_file, imports_of
from compogen.formats.python_imports import recording_reads
from compogen.models import randomness
from compogen.models.build import build_model, image_shape_for
from compogen.spec.fields import digest_of
from compogen.spec.run import Run

Array = torch.Tensor | np.ndarray
_DEEPEST = 32


def held_values(model: Any, file: ModuleType) -> dict[str, Any]:
    """Every array and plain value in a model, in its file's globals and in the modules of the user's project."""
    modules = {"": file} | {name: sys.modules[name] for name in imports_of(file) if name in sys.modules}
    public = {
        name: {key: value for key, value in vars(module).items() if not key.startswith("__")}
        for name, module in modules.items()
    }
    return dict(
        _leaves({"model": model, "globals": public}, (), {module.__name__ for module in modules.values()}, {})
    )


def digest_values(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        path: hashlib.sha256(_numbers(value).tobytes()).hexdigest()
        if isinstance(value, Array)
        else repr(value)
        for path, value in values.items()
    }


def given_weights(run: Run, data: FactorDataset, file: Path) -> str | None:
    """The digest of what a user's method loads as it is built, or None if it loads nothing.

    The model is built at two seeds. The files that it reads both times count, and so do the arrays that come out
    the same, since a compiled library may read a file unseen.
    """
    shape, starts = image_shape_for(run.model, data, file), []
    for seed in (0, 1):
        with randomness.preserving_globals(), recording_reads() as read:
            randomness.seed_globals(seed)
            module = import_file(file, run.model.digest)
            seeded = run.replace(seed=seed)
            model = build_model(
                seeded, shape, n_train=len(data), mean_pixel=0.5, factors=data.factor_info, code_file=file
            )
        # Of an autoencoder, only the bottleneck is the user's.
        values = held_values(model if run.model.own_networks else model.bottleneck, module)
        arrays = digest_values({path: value for path, value in values.items() if _varies(value)})
        starts.append({*map(":".join, arrays.items()), *map(_digest_file, read)})
    shared = starts[0] & starts[1]
    return digest_of(sorted(shared)) if shared else None


def _digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _leaves(
    value: Any, path: tuple[Any, ...], homes: set[str], seen: dict[int, Any]
) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Array | int | float | str):
        yield "/".join(map(str, path)), value
    elif id(value) not in seen and len(path) < _DEEPEST:
        seen[id(value)] = value
        if isinstance(value, Mapping | list | tuple):
            members = value.items() if isinstance(value, Mapping) else enumerate(value)
        elif isinstance(value, torch.nn.Module) or getattr(value, "__module__", None) in homes:
            members = getattr(value, "__dict__", {}).items()
        else:
            return
        for key, member in list(members):
            yield from _leaves(member, (*path, key), homes, seen)


def _varies(value: Any) -> bool:
    """Whether it is an array with several different values, unlike a layer's initial zeros or ones."""
    return (
        isinstance(value, Array) and (numbers := _numbers(value)).size > 1 and (numbers != numbers[0]).any()
    )


def _numbers(array: Array) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array.ravel().astype(str) if array.dtype == object else array.ravel()
    if torch.nn.parameter.is_lazy(array):
        return np.empty(0)
    dense = array.detach().cpu().to_dense().flatten()
    return (dense.float() if dense.is_floating_point() and dense.element_size() < 4 else dense).numpy()
