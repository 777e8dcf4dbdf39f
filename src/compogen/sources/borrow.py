"""Run a user's PyTorch model, and leave it as it was found."""

import contextlib
import copy
import hashlib
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compogen.models.devices import choose_device
from compogen.sources.rows import to_numpy


@contextlib.contextmanager
def borrowed(model: nn.Module | None) -> Iterator[None]:
    """Put `model` in evaluation mode, without gradients, and restore its modes and buffers afterwards.

    With None, do so for whichever modules are called meanwhile. A function such as `lambda x: net(x)`
    hides its model, whose batch norm would otherwise mix items and learn from the test images.
    """
    seen: set[int] = set()
    thread = threading.get_ident()

    def borrow(root: nn.Module, _inputs: Any = None) -> None:
        if id(root) in seen or threading.get_ident() != thread:
            return
        for module in root.modules():
            if id(module) not in seen:
                seen.add(id(module))
                restore.enter_context(_restoring(module))
        # A model may do more in `train` than set its flags, as LoRA does when it merges its weights.
        restore.callback(root.train, root.training)
        root.eval()

    with contextlib.ExitStack() as restore, torch.no_grad():
        if model is None:
            restore.enter_context(nn.modules.module.register_module_forward_pre_hook(borrow))
        else:
            borrow(model)
        yield


@contextlib.contextmanager
def _restoring(module: nn.Module) -> Iterator[None]:
    training = module.training
    buffers = [
        (name, buffer, buffer.clone())
        for name, buffer in module.named_buffers(recurse=False)
        if not nn.parameter.is_lazy(buffer)
    ]
    try:
        yield
    finally:
        module.training = training
        for name, buffer, value in buffers:
            setattr(module, name, buffer)
            # Even an equal write would invalidate a graph that the user has yet to differentiate.
            if not torch.equal(buffer, value):
                buffer.data = value


def placed(function: Callable, device_name: str | None) -> tuple[Callable, nn.Module | None, torch.device]:
    """The function, the module behind it, and their device. To run on another device, the module is copied."""
    model = _module_behind(function)
    tensors = itertools.chain(model.parameters(), model.buffers()) if model is not None else ()
    home = next((tensor.device for tensor in tensors), torch.device("cpu"))
    device = home if device_name is None else choose_device(device_name)
    if model is not None and torch.empty(0, device=device).device != home:
        function = copy.deepcopy(function)
        model = _module_behind(function)
        assert model is not None
        model.to(device)
    return function, model, device


def stages_of(model: nn.Module) -> list[str]:
    """The names of its direct submodules, where a list or a sequence stands for its members."""
    names = []
    for name, child in model.named_children():
        is_container = isinstance(child, nn.Sequential | nn.ModuleList)
        names += [f"{name}.{inner}" for inner, _ in child.named_children()] if is_container else [name]
    return names


def _module_behind(function: Callable) -> nn.Module | None:
    """The module itself, or the one whose method this is."""
    candidates = (function, getattr(function, "__self__", None))
    return next((candidate for candidate in candidates if isinstance(candidate, nn.Module)), None)


def as_input(images: np.ndarray, model: nn.Module | None, device: torch.device) -> Tensor:
    """uint8 N×H×W×C as N×C×H×W from 0 to 1, in the floating type of the model's weights."""
    weights = model.parameters() if model is not None else ()
    dtype = next((weight.dtype for weight in weights if weight.is_floating_point()), torch.float32)
    pixels = torch.from_numpy(images).to(device).permute(0, 3, 1, 2)
    return (pixels.to(torch.float32, memory_format=torch.contiguous_format) / 255).to(dtype)


def weights_digest(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in itertools.chain(model.named_parameters(), model.named_buffers()):
        if not nn.parameter.is_lazy(tensor):
            digest.update(name.encode())
            digest.update(to_numpy(tensor.to_dense()).ravel().data)
    return digest.hexdigest()
