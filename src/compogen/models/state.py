"""What a model has learned, as arrays that can be stored without pickle."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compogen.models.model import Model

ATTRIBUTES = ".attributes"
"""The key under which plain attributes are stored. No parameter can have it, since it starts with a dot."""


def as_array(tensor: Tensor) -> np.ndarray:
    return np.array(tensor.numpy(force=True), order="C")


def to_json(value: Any) -> np.ndarray:
    """The value as the bytes of its JSON, with any arrays and tensors as lists."""
    return np.frombuffer(json.dumps(value, default=lambda array: array.tolist()).encode(), dtype=np.uint8)


def from_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def is_plain(value: Any) -> bool:
    return isinstance(value, int | float | str | None)


def plain_attributes(model: Model) -> dict[str, Any]:
    """The numbers, flags and strings on the model and its modules, by dotted name. A schedule may change them."""
    return {
        f"{path}.{name}": value
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if is_plain(value) and name != "training" and (path or name != "step")
    }


def weights_of(model: Model, first_attributes: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """A copy of the `state_dict`, and the plain attributes that training has changed."""
    weights = {name: as_array(tensor) for name, tensor in model.state_dict().items()}
    now = plain_attributes(model).items()
    changed = {name: value for name, value in now if value != first_attributes.get(name, ...)}
    return weights | {ATTRIBUTES: to_json(changed)} if changed else weights


def load_weights(model: Model, weights: Mapping[str, np.ndarray]) -> None:
    model.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items() if name != ATTRIBUTES}
    )
    if ATTRIBUTES in weights:
        set_attributes(model, from_json(weights[ATTRIBUTES]))


def set_attributes(model: Model, attributes: Mapping[str, Any]) -> None:
    for dotted, value in attributes.items():
        path, _, name = dotted.rpartition(".")
        setattr(model.get_submodule(path), name, value)
