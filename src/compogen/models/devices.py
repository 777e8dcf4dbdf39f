"""Which device a model runs on."""

import torch

from compogen.errors import InputError


def choose_device(name: str) -> torch.device:
    """Resolve `auto` to CUDA, else MPS, else the CPU; and refuse a device that this machine lacks."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        name = "cuda" if gpus else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= gpus:
            raise InputError(f"there is no device {name}: PyTorch sees {gpus} GPUs here; use auto or cpu")
        return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("there is no device mps on this machine; use auto or cpu")
    return device
