"""Which device a model runs on."""

import os

import torch

from compogen.errors import InputError, describe_error


def choose_device(name: str) -> torch.device:
    """Resolve `auto` to CUDA, else MPS, else the CPU; and refuse a device that PyTorch cannot use here."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        name = "cuda" if gpus else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= gpus:
            raise InputError(f"there is no device {name}: {_why_so_few(gpus)}, or use the CPU")
        device = torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
        try:
            # PyTorch also counts a GPU that its build has no kernels for.
            torch.ones(1, device=device).item()
        except RuntimeError as error:
            raise InputError(
                f"PyTorch {torch.__version__} cannot run on {name}: {describe_error(error)}"
            ) from error
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("there is no device mps on this machine; use auto or cpu")
    return device


def device_name(device: torch.device) -> str:
    """As a run's record and its report give it."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def _why_so_few(gpus: int) -> str:
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} is built without CUDA; install a build that has it"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
    return f"PyTorch sees {gpus} GPUs; check the driver and CUDA_VISIBLE_DEVICES (it is {visible!r})"
