"""How kernels are compiled and cached, and the CPU that they are compiled for."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, config
from numba.core.registry import cpu_target

from compogen import progress

_TARGET = cpu_target.target_context.codegen().magic_tuple()
CPU_FEATURES = set(_TARGET[2].split(","))
"""In LLVM's words, such as "+avx2"."""
HAS_AVX512 = "+avx512f" in CPU_FEATURES
ACCUMULATORS = 8 if HAS_AVX512 else 4
"""How many vectors are summed side by side: enough to keep the multiply-add units busy, and no spills."""
WEIGHT_ACCUMULATORS = 16 if HAS_AVX512 else 4
"""The same for a weight's gradient. It is half of the vectors that the registers hold."""

# Numba's annotations lack the options that save time in compiling.
_njit: Callable[..., Any] = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)

subroutine = functools.partial(_njit, no_cpython_wrapper=True, _nrt=False)
"""Decorates a function that only kernels call. It cannot allocate, and so need not count references."""


def kernel(function: Any, *, cached_as: Any = None) -> Any:
    """Compile a function of arrays on first use, or load it from the cache. It releases the GIL."""
    compiled = _njit(function, nogil=True)
    compiled._cache = _Cache(cached_as or function)
    return compiled


def cache_folder() -> Path:
    """One for each state of this package's source. Numba by itself would look only at a kernel's own file."""
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    digest = hashlib.sha256(repr([sources, numba.__version__, _TARGET]).encode()).hexdigest()[:20]
    return Path(config.CACHE_DIR or platformdirs.user_cache_path("compogen")) / "kernels" / digest  # type: ignore[attr-defined]


_FOLDER = cache_folder()


class _Locator(caching.InTreeCacheLocator):
    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_FOLDER)

    def get_source_stamp(self) -> str:
        return _FOLDER.name


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_Locator]  # noqa: RUF012

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (compiled := super().load_overload(signature, context)) is None:
            progress.report(
                f"compiling a kernel for this CPU, once ({self._py_func.__name__.strip('_')})", 0, None
            )
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if cache_folder() == _FOLDER:  # or else this process may have read some of each state
            super().save_overload(signature, compiled)

    def _guard_against_spurious_io_errors(self) -> Any:
        """A cache that is damaged, or cannot be written, only costs time."""
        return contextlib.suppress(OSError, EOFError, pickle.UnpicklingError)
