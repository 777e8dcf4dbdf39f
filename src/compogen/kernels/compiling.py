"""How the kernels are compiled and called, and what they need to know of the CPU."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding
import numba
import torch

CPU_FEATURES = llvmlite.binding.get_host_cpu_features()
RUN = 8 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 4
"""How many vectors are summed side by side: enough to keep the multiply-add units busy, and no spills."""

# With OpenMP, kernels run on torch's own threads: no second pool competes, and denormals are treated alike.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

_njit: Callable[..., Any] = numba.njit  # its annotations lack the options that save time in compiling
_njit = functools.partial(_njit, error_model="numpy", no_cfunc_wrapper=True)

part = functools.partial(_njit, no_cpython_wrapper=True, _nrt=False)
"""Decorates a function that only kernels call. It cannot allocate, and so need not count references."""


signed: Callable[[int], int] = numba.intp  # type: ignore[assignment]
"""A `prange` counts without a sign, and Numba makes a float of such a number plus one with a sign."""


def kernel(signature: str) -> Callable[[Any], Callable[..., None]]:
    """Compile a function of arrays on first use, to be called with tensors on as many threads as torch's.

    No two turns of a `prange` may write to one place, so that the result never depends on their order.
    """

    def decorate(function: Any) -> Callable[..., None]:
        @functools.wraps(function)
        def call(*arguments: Any) -> None:
            threads = torch.get_num_threads()
            compiled = _compile(function, signature, threads > 1)
            if threads > 1:
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                if torch.get_num_threads() != threads:  # Numba resizes the shared pool when it starts
                    torch.set_num_threads(threads)
            compiled(*[one.numpy() if isinstance(one, torch.Tensor) else one for one in arguments])

        return call

    return decorate


@functools.cache
def _compile(function: FunctionType, signature: str, parallel: bool) -> Callable[..., None]:
    # Numba's cache knows a function's name and its own file, but not its options or the parts that it calls.
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = (
        f"{function.__name__}_{'parallel' if parallel else 'serial'}_{RUN}_{_sources_digest()}"
    )
    compiled = _njit(named, parallel=parallel)
    with contextlib.suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled.enable_caching()
    compiled.compile(f"void({signature})")
    compiled.disable_compile()
    return compiled


@functools.cache
def _sources_digest() -> str:
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]
