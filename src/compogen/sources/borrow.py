"""Run a user's model, and leave it and the random state as they were found."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn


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
                restore.enter_context(_kept(module))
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
def _kept(module: nn.Module) -> Iterator[None]:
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


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make a model that samples repeatable, without moving the user's own random streams."""
    accelerated = device.type in ("cuda", "mps")
    devices, device_type = ([device], device.type) if accelerated else ([], "cuda")
    with torch.random.fork_rng(devices, device_type=device_type), contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        if accelerated:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield
