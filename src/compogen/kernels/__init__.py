"""Faster ways to train the models on an x86 CPU.

The plain layers define each model, own its weights, and do all evaluation. They also train it wherever a
tuned path does not apply. The modules here are imported on first use, since they load Numba.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from torch import Tensor, nn

LANES = 16
"""How many floats the kernels take at once."""

_MACHINE_SUITS = sys.platform == "linux" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
_enabled = ContextVar("enabled", default=os.environ.get("COMPOGEN_PLAIN") != "1")


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Train with the plain layers inside this."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


def applies(module: nn.Module, batch: Tensor, *widths: int) -> bool:
    """Whether a tuned path may stand in for `module`, whose layers have these widths."""
    return (
        not torch.compiler.is_compiling()
        and _MACHINE_SUITS
        and _enabled.get()
        and module.training
        and type(batch) is Tensor  # a tracer's stand-in has no memory for a kernel to read
        and batch.is_cpu
        and next(module.parameters()).dtype == torch.float32
        and all(width % LANES == 0 for width in widths)
        and (not _has_matrix_units() if torch.is_autocast_enabled("cpu") else batch.dtype == torch.float32)
    )


def _has_matrix_units() -> bool:
    """With Intel's AMX, bf16 is many times as fast as float32, which most of the tuned paths keep to."""
    from compogen.kernels.compiling import CPU_FEATURES

    return CPU_FEATURES.get("amx-bf16", False)
