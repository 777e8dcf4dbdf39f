"""Kernels for tensors, on PyTorch's own OpenMP threads.

No second pool then competes for the cores, and denormals are treated alike. Numba's `prange` would bring a
pool of its own, and take several times as long to compile.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import torch
from llvmlite import ir
from numba.core import cgutils, sigutils, types

from compogen.kernels.compiling import kernel, subroutine
from compogen.kernels.vectors import call, intrinsic

for _name in ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads"):
    _function = ctypes.CDLL(torch._C.__file__)[_name]
    llvmlite.binding.add_symbol(f"torch_{_name}", ctypes.cast(_function, ctypes.c_void_p).value)


def parallel_for(signature: str) -> Callable[[Any], Callable[..., None]]:
    """Turn `body(task, *arrays)` into `loop(tasks, *tensors)`. `signature` has the types after the first.

    No two tasks may write to one place, so that the result never depends on their order.
    """

    def decorate(body: Any) -> Callable[..., None]:
        def loop(tasks: int, *tensors: Any) -> None:
            arrays = [one.numpy() if isinstance(one, torch.Tensor) else one for one in tensors]
            _compile(body, signature)(min(tasks, torch.get_num_threads()) or 1, (tasks, *arrays))

        return loop

    return decorate


@functools.cache
def _compile(body: Any, signature: str) -> Callable[..., None]:
    task_types, _ = sigutils.normalize_signature(f"void(intp, {signature})")

    @intrinsic
    def fork(_: Any, threads: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            compiled = subroutine(body).get_compile_result(types.void(*task_types))
            shared = cgutils.alloca_once_value(builder, values[1])
            worker = _define_worker(context, builder.module, compiled, shared.type)
            call(builder, "torch_GOMP_parallel", ir.VoidType(), worker, shared, values[0], cgutils.int32_t(0))

        return types.void(types.int32, arguments), generate

    def launch(threads: int, arguments: Any) -> None:
        fork(threads, arguments)

    launch.__module__, launch.__qualname__ = (
        body.__module__,
        f"{body.__qualname__}_launch",
    )  # its symbol's name
    launcher = kernel(launch, cached_as=body)
    launcher.compile((types.intp, types.Tuple(task_types)))
    launcher.disable_compile()
    return launcher


def _define_worker(context: Any, module: Any, body: Any, pointer_type: Any) -> Any:
    """What each thread runs: an equal share of the tasks, given a pointer to their number and the arrays."""
    worker = ir.Function(module, ir.FunctionType(ir.VoidType(), [pointer_type]), "worker")
    worker.linkage = "internal"
    builder = ir.IRBuilder(worker.append_basic_block())
    tasks, *arrays = cgutils.unpack_tuple(builder, builder.load(worker.args[0]))
    thread, threads = (
        builder.zext(call(builder, name, cgutils.int32_t), tasks.type)
        for name in ("torch_omp_get_thread_num", "torch_omp_get_num_threads")
    )
    ends = thread, builder.add(thread, tasks.type(1))
    start, stop = (builder.udiv(builder.mul(tasks, end), threads) for end in ends)
    with cgutils.for_range(builder, stop, start) as loop:
        context.call_internal_no_propagate(builder, body.fndesc, body.signature, [loop.index, *arrays])
    builder.ret_void()
    context.add_linking_libs([body.library])
    return worker
