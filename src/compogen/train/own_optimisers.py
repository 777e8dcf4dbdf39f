"""A model's own torch optimisers and their schedulers, in place of the study's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from compogen.models.model import Model
from compogen.models.state import as_array, from_json, is_plain, to_json
from compogen.train.rules import BrokenRule, check_storable, kind_of


class OwnOptimisers:
    def __init__(self, model: Model, optimisers: Sequence[Optimizer]) -> None:
        if not isinstance(optimisers, list | tuple) or not all(
            isinstance(one, Optimizer) for one in optimisers
        ):
            raise BrokenRule(
                f"must return a list of torch optimisers from optimisers(), not {kind_of(optimisers)}"
            )
        self._optimisers = optimisers
        moved = {id(parameter) for one in optimisers for parameter in _parameters_of(one)}
        if not moved or moved - set(map(id, model.parameters())):
            raise BrokenRule("must give its optimisers parameters of the model, since no others are saved")
        attributes = [value if isinstance(value, list | tuple) else [value] for value in vars(model).values()]
        schedulers = [one for values in attributes for one in values if isinstance(one, LRScheduler)]
        self._stateful: list[Optimizer | LRScheduler] = [*optimisers, *schedulers]

    def step(self, rate_share: float, clip: float) -> None:
        """Each optimiser's gradient is clipped separately, so that an adversary's cannot shrink the others' steps."""
        for optimiser in self._optimisers:
            if clip:
                torch.nn.utils.clip_grad_norm_(_parameters_of(optimiser), clip)
            # The rates are put back, since a scheduler of the model's own works from them.
            rates = [(group, group["lr"]) for group in optimiser.param_groups] if rate_share != 1 else []
            for group, rate in rates:
                group["lr"] = rate * rate_share
            optimiser.step()
            for group, rate in rates:
                group["lr"] = rate

    def saved(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        layout = [_pack(one.state_dict(), type(one).__name__, arrays) for one in self._stateful]
        return arrays | {"layout": to_json(layout)}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        for one, layout in zip(self._stateful, from_json(arrays["layout"]), strict=True):
            one.load_state_dict(_unpack(layout, arrays))
        # Give each moment its parameter's memory layout: fused optimisers need that, and rounding depends on it.
        for parameter, state in (item for one in self._optimisers for item in one.state.items()):
            for name, value in state.items() if isinstance(parameter, Tensor) else ():
                if isinstance(value, Tensor) and value.ndim > 1 and value.shape == parameter.shape:
                    state[name] = torch.empty_like(parameter, dtype=value.dtype).copy_(value)


def _parameters_of(optimiser: Optimizer) -> list[Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """The value as JSON can hold it, with its tensors moved to `arrays`."""
    if is_plain(value):
        return value
    if isinstance(value, dict):
        return {"dict": [[key, _pack(member, f"{name}.{key}", arrays)] for key, member in value.items()]}
    if isinstance(value, list | tuple):
        members = [_pack(member, name, arrays) for member in value]
        return members if isinstance(value, list) else {"tuple": members}
    check_storable(name, value)
    key = str(len(arrays))
    arrays[key] = as_array(value)
    return {"tensor": key}


def _unpack(layout: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match layout:
        case {"tensor": key}:
            return torch.tensor(arrays[key])
        case {"dict": pairs}:
            return {key: _unpack(member, arrays) for key, member in pairs}
        case {"tuple": members}:
            return tuple(_unpack(members, arrays))
        case list():
            return [_unpack(member, arrays) for member in layout]
    return layout
