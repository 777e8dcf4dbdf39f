"""All the Numba code: faster ways to do what a plain twin in a layer above defines.

The twins are the models' PyTorch layers, `torch.mm` in SOAP, and scikit-learn's boosted trees. They run wherever
a kernel does not apply. The modules here load Numba, so they are imported on first use.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn

LANES = 16
"""How many floats the kernels for tensors take at once."""
PATCH = 4
"""The side of the broadcast decoder's patches, which its kernel is compiled for. Stored weights depend on it."""

_enabled = ContextVar("enabled", default=True)


def enabled() -> bool:
    return _enabled.get() and os.environ.get("COMPOGEN_PLAIN") != "1"


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Take the plain twins inside this."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


def can_read(tensor: "Tensor", *widths: int) -> bool:
    """Whether kernels may work on this tensor, in rows of these widths."""
    import torch

    return (
        not torch.compiler.is_compiling()
        and type(tensor) is torch.Tensor  # a tracer's stand-in has no memory for a kernel to read
        and tensor.is_cpu
        and all(width % LANES == 0 for width in widths)
        and enabled()
        and sys.platform == "linux"
        and torch.backends.openmp.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def applies(module: "nn.Module", batch: "Tensor", *widths: int) -> bool:
    """Whether a tuned path may stand in for `module`, whose layers have these widths."""
    import torch

    if not ((module.training or not torch.is_grad_enabled()) and can_read(batch, *widths)):
        return False
    from compogen.kernels.compiling import CPU_FEATURES

    # With Intel's AMX, bf16 is many times as fast as float32, which most of the tuned paths keep to.
    suits = (
        "+amx-bf16" not in CPU_FEATURES if torch.is_autocast_enabled("cpu") else batch.dtype == torch.float32
    )
    return suits and next(module.parameters()).dtype == torch.float32
