"""The process-wide settings that training needs. They are put back afterwards, since runs share a process."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import torch

from compogen.models.randomness import preserving_globals

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


@contextlib.contextmanager
def set_up(device: torch.device, threads: int) -> Iterator[None]:
    """Set the threads, the arithmetic and the allocator for training, and preserve the caller's random state."""
    with contextlib.ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        undo.callback(_flush_denormals, _flushes_denormals(), threads)
        _flush_denormals(True, threads)
        undo.enter_context(preserving_globals(device))
        if device.type == "cpu":
            undo.enter_context(_keeping_freed_memory())
        if device.type == "cuda":
            undo.enter_context(torch.cuda.device(device))
            undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
            torch.backends.cudnn.benchmark = True
        undo.enter_context(torch.enable_grad())
        yield


@contextlib.contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """Make glibc keep what one step frees for the next.

    It would hand large tensors back to the system, and every step would fault the same pages in again.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # After any `mallopt`, glibc stops adapting its thresholds, so set them to the highest that it would reach.
        libc.mallopt(_M_MMAP_MAX, 65_536)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


def _flushes_denormals() -> bool:
    return bool(torch.tensor(torch.finfo(torch.float32).tiny) / 2 == 0)


def _flush_denormals(flush: bool, threads: int) -> None:
    """Count numbers under 1e-38 as zero.

    A CPU is many times slower on them, and training makes them in bulk: the gradients of pixels that are
    certain, and the moments of units that are dead.
    """
    torch.set_flush_denormal(flush)
    if threads > 1:
        # Each thread has its own flag. GNU OpenMP's workers keep the one that they started with, which would make
        # the weights depend on what the process did before, so it is set in each. Other runtimes pass it on.
        with contextlib.suppress(OSError, AttributeError):
            in_each_thread = ctypes.CDLL(torch._C.__file__).GOMP_parallel
            task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: torch.set_flush_denormal(flush))
            in_each_thread(task, None, threads, 0)


def synchronise(device: torch.device) -> None:
    if device.type != "cpu":
        torch.get_device_module(device).synchronize()
