"""The CPU, and how many threads the numerical libraries use."""

import contextlib
import functools
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def threads_from_environment() -> int | None:
    # OpenMP allows a list, one count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() and int(outermost) > 0 else None


@contextlib.contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for the libraries that load, and the processes that start, inside the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def thread_variables(threads: int) -> dict[str, str]:
    return dict.fromkeys(_VARIABLES, str(threads))


@contextlib.contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Hold every library to this many threads, whether it is loaded already or later."""
    from threadpoolctl import threadpool_limits

    with environment(thread_variables(threads)), threadpool_limits(threads):
        if (torch := sys.modules.get("torch")) is not None:
            torch.set_num_threads(threads)
        yield


def side_by_side(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Like `map`, on as many threads as BLAS would use, with one thread of BLAS each.

    BLAS gains little from sharing a small product among threads, and on a busy machine it loses tenfold.
    """
    threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
