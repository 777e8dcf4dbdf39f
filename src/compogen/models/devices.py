"""Choose the device that a model runs on."""

import os

import torch

from compogen.errors import InputError, describe_error


def choose_device(name: str) -> torch.device:
    """Resolve `auto` to CUDA or else the CPU, and refuse a device that PyTorch cannot use here.

    Apple's MPS is used only when it is named: it takes one run at a time, and has no CUDA graphs or CPU kernels.
    """
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    device = torch.device(name.replace("auto", "cuda" if gpus else "cpu"))
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("there is no device mps on this machine; use auto or cpu")
    if device.type != "cuda":
        return device
    if (device.index or 0) >= gpus:
        raise InputError(f"there is no device {device}: {_why_so_few(gpus)}, or use the CPU")
    device = torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
    try:
        # PyTorch also counts a GPU that its build has no kernels for.
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        major, minor = torch.cuda.get_device_capability(device)
        raise InputError(
            f"PyTorch {torch.__version__} cannot run on {device_name(device)}: {describe_error(error)}. The card "
            f"is sm_{major}{minor}, and this build is for {', '.join(torch.cuda.get_arch_list())}: if that leaves it "
            "out, install one for it from https://pytorch.org/get-started/locally/; or set the device to cpu"
        ) from error
    return device


def device_name(device: torch.device) -> str:
    """The device's name in a run's record and in its report."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def _why_so_few(gpus: int) -> str:
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} is built without CUDA; install a build that has it"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
    return f"PyTorch sees {gpus} GPUs; check the driver and CUDA_VISIBLE_DEVICES (it is {visible!r})"
