"""A pretrained model's linear layers through oneDNN. PyTorch gives them to MKL, which is slow on AMD's CPUs."""

import contextlib
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from compogen import kernels


class _Rerouted(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is torch.nn.functional.linear and len(arguments) == 3 and not torch.is_grad_enabled():
            inputs, weight, _ = arguments
            if inputs.dtype == weight.dtype == torch.float32 and inputs.ndim > 1 and kernels.can_read(inputs):
                return torch.ops.mkldnn._linear_pointwise(*arguments, "none", [], "")
        return function(*arguments, **(options or {}))


def linear_layers_by_onednn() -> contextlib.AbstractContextManager[Any]:
    return _Rerouted() if torch.backends.mkldnn.is_available() else contextlib.nullcontext()
