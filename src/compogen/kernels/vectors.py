"""A Numba type for 16 floats in SIMD registers, with `+`, `-`, `*` and `/`.

LLVM will not vectorise a loop over a few channels that touches dozens of addresses, so the kernels say
what is a vector. LLVM still picks the instructions: one AVX-512 register, or two of AVX2.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from compogen.kernels import LANES

intrinsic: Callable[..., Any] = extending.intrinsic
"""Its functions are called without their first parameter, which Numba's own annotations do not know."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_POINTER = _FLOATS.as_pointer()


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = Vector()


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda first, second: vector if first == second == vector else None

    @lower_builtin(operation, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])  # a * b + c is one instruction


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The floats from `index` on. The array's last axis must be contiguous, and bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _POINTER), align=4)

    return (vector(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _POINTER), align=4)

    return (types.void(array, index, vector), generate) if array.dtype == types.float32 else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the floats at `index` into the second-level cache. It may lie out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])  # to read, near, data

    return types.void(array, index), generate


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """The float at `index`, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, builder.load(_address(context, builder, signature, arguments)))

    return (vector(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def full(_: Any, number: Any) -> Any:
    """A number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, arguments[0])

    return vector(types.float32), generate


@intrinsic
def if_at_most(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if value <= limit else otherwise`. A NaN gives `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *arguments[:2]), *arguments[2:])

    return vector(vector, vector, vector, vector), generate


@intrinsic
def transpose(_: Any, square: Any) -> Any:
    """Swap the rows and columns of 16 vectors, in place. Four perfect shuffles do it."""
    half = LANES // 2

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = [lane + LANES * which for lane in range(LANES) for which in (0, 1)]
        masks = [_INDICES(lanes[:LANES]), _INDICES(lanes[LANES:])]
        places = [cgutils.gep(builder, arguments[0], index) for index in range(LANES)]
        rows = [builder.load(place) for place in places]
        for _ in range(4):
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], mask) for i in range(half) for mask in masks
            ]
        for place, row in zip(places, rows, strict=True):
            builder.store(row, place)

    return types.void(square), generate


def both_sides(matrix: Sequence[Sequence[float]]) -> Any:
    """A function that replaces a square tile of vectors, row after row, by matrix · tile · matrixᵀ.

    The matrix is written into the code, so that its zeros cost nothing.
    """
    side = len(matrix)

    @intrinsic
    def transform(_: Any, tile: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def weighted_sum(weights: Sequence[float], values: Sequence[Any]) -> Any:
                total = _FLOATS([-0.0] * LANES)  # unlike 0.0, adding to it is no instruction
                for weight, value in zip(weights, values, strict=True):
                    if weight:
                        term = builder.fmul(_FLOATS([float(weight)] * LANES), value, flags=["contract"])
                        total = builder.fadd(total, term, flags=["contract"])
                return total

            places = [cgutils.gep(builder, arguments[0], index) for index in range(side * side)]
            values = [builder.load(place) for place in places]
            for _ in range(2):
                values = [weighted_sum(row, values[j::side]) for j in range(side) for row in matrix]
            for place, value in zip(places, values, strict=True):
                builder.store(value, place)

        return types.void(tile), generate

    return transform


def _on_the_stack(*, zeroed: bool) -> Any:
    @intrinsic(prefer_literal=True)
    def allocate(_: Any, count: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            with builder.goto_entry_block():
                block = builder.alloca(ir.ArrayType(_FLOATS, count.literal_value))
            if zeroed:
                builder.store(block.allocated_type(None), block)
            return builder.bitcast(block, _POINTER)

        return (types.CPointer(vector)(count), generate) if isinstance(count, types.IntegerLiteral) else None

    return allocate


zeros = _on_the_stack(zeroed=True)
"""A constant count of vectors, to index like a list. LLVM keeps as many as it can in registers."""
empty = _on_the_stack(zeroed=False)
