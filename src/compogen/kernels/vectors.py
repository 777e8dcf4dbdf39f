"""A Numba type for a few numbers in SIMD registers, with NumPy's operators.

LLVM will not vectorise a short loop that touches dozens of addresses, so the kernels say what is a vector. LLVM
still picks the instructions: 16 floats are one AVX-512 register, or two of AVX2.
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


class Vector(types.Type):
    def __init__(self, element: types.Type, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(name=f"Vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _define(operation: Any, *, floats: str = "", integers: str = "") -> None:
    """Give an operator its instruction for each type. `floats` may be a comparison, which NaN never meets."""
    instructions: dict[types.Type, str] = {types.float32: floats, types.int32: integers}
    compares = floats in ("<=", ">")

    def result_type(first: Any, second: Any) -> Any:
        if isinstance(first, Vector) and first == second and instructions.get(first.element):
            return Vector(types.boolean, first.lanes) if compares else first
        return None

    @lower_builtin(operation, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if compares:
            return builder.fcmp_ordered(floats, *arguments)
        if signature.return_type.element == types.int32:
            return getattr(builder, integers)(*arguments)
        return getattr(builder, floats)(*arguments, flags=["contract"])  # a * b + c is one instruction

    type_callable(operation)(lambda _: result_type)


_define(operator.add, floats="fadd", integers="add")
_define(operator.iadd, floats="fadd", integers="add")
_define(operator.sub, floats="fsub")
_define(operator.mul, floats="fmul")
_define(operator.truediv, floats="fdiv")
_define(operator.le, floats="<=")
_define(operator.gt, floats=">")
_define(operator.and_, integers="and_")
_define(operator.rshift, integers="ashr")


def call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Write a call of a C function, or of one of LLVM's own."""
    kind = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """Of `array[index]`, the first two arguments. Bounds are not checked, and nothing counts from the end."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(address, context.get_value_type(pointee).as_pointer())


def _splat(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes)(None))


def constructors(lanes: int) -> tuple[Any, Any]:
    """`load` and `full`, for vectors of this many lanes."""

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """The numbers from `index` on. The array's last axis must be contiguous."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments, signature.return_type)
            return builder.load(address, align=4)

        return Vector(array.dtype, lanes)(array, index), generate

    @intrinsic
    def full(_: Any, number: Any) -> Any:
        """A number in every lane: an `np.int32` as it is, and any other as float32."""
        element = types.int32 if number == types.int32 else types.float32
        return Vector(element, lanes)(element), lambda _, builder, __, values: _splat(
            builder, values[0], lanes
        )

    return load, full


load, full = constructors(LANES)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=4)

    return (types.void(array, index, vector), generate) if array.dtype == vector.element else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the numbers at `index` into the second-level cache. It may lie out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, types.int8)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(cgutils.int32_t, (0, 2, 1)))

    return types.void(array, index), generate


@intrinsic
def broadcast(_: Any, array: Any, index: Any) -> Any:
    """The number at `index`, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, array.dtype)
        return _splat(builder, builder.load(address), LANES)

    return Vector(array.dtype, LANES)(array, index), generate


@intrinsic
def where(_: Any, condition: Any, if_so: Any, otherwise: Any) -> Any:
    return if_so(condition, if_so, if_so), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def to_float(_: Any, integers: Any) -> Any:
    floats = ir.VectorType(ir.FloatType(), integers.lanes)
    signature = Vector(types.float32, integers.lanes)(integers)
    return signature, lambda _, builder, __, values: builder.sitofp(values[0], floats)


@intrinsic
def transpose(_: Any, square: Any) -> Any:
    """Swap the rows and columns of 16 vectors, in place. Four perfect shuffles do it."""
    half = LANES // 2

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = [lane + LANES * which for lane in range(LANES) for which in (0, 1)]
        masks = [ir.VectorType(cgutils.int32_t, LANES)(part) for part in (lanes[:LANES], lanes[LANES:])]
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
            return builder.bitcast(block, _FLOATS.as_pointer())

        pointer = types.CPointer(Vector(types.float32, LANES))
        return (pointer(count), generate) if isinstance(count, types.IntegerLiteral) else None

    return allocate


zeros, empty = _on_the_stack(zeroed=True), _on_the_stack(zeroed=False)
"""A constant count of vectors, to index like a list. LLVM keeps as many as it can in registers."""
