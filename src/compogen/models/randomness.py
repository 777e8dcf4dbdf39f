"""Seed, save and restore the random generators of PyTorch, NumPy and Python, which a method may all draw from."""

import contextlib
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from compogen.models.state import as_array, from_json, to_json

CPU = torch.device("cpu")
GENERATOR_TYPES = (torch.Generator, random.Random, np.random.RandomState, np.random.BitGenerator)


def state_of(generator: Any) -> Any:
    """The state of one of the `GENERATOR_TYPES`, or of the module `random` or `numpy.random`."""
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    """Restore a state that has been through JSON, where tuples, arrays and tensors become lists."""
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, torch.Generator):
        generator.set_state(torch.tensor(state, dtype=torch.uint8))
    elif hasattr(generator, "setstate"):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    else:
        generator.set_state(tuple(state))


def seed_globals(seed: int, device: torch.device = CPU) -> None:
    """Seed the global generators of the CPU and this device. `torch.manual_seed` would seed other GPUs too."""
    random.seed(seed)
    # All three are Mersenne Twisters, so the same seed would give NumPy the same stream as the others.
    np.random.seed([seed, 1])  # noqa: NPY002
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def global_state(device: torch.device) -> dict[str, np.ndarray]:
    state = {
        "cpu": as_array(torch.get_rng_state()),
        "streams": to_json([state_of(random), state_of(np.random)]),
    }
    if device.type != "cpu":
        state[device.type] = as_array(torch.get_device_module(device).get_rng_state(device))
    return state


def restore_globals(state: Mapping[str, np.ndarray], device: torch.device) -> None:
    """A state from another kind of device, or from the first release, lacks some generators."""
    torch.set_rng_state(torch.tensor(state["cpu"], device=CPU))
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(torch.tensor(state[device.type]), device)
    if "streams" in state:
        for module, saved in zip((random, np.random), from_json(state["streams"]), strict=True):
            set_state(module, saved)


@contextlib.contextmanager
def preserving_globals(device: torch.device = CPU) -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    before = global_state(device)
    try:
        yield
    finally:
        restore_globals(before, device)
