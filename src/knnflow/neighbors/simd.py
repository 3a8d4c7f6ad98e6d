"""Short vectors for compiled code, which numba has no type for.

`load` gives a fixed count of numbers that stay in registers. They support `+`, `-`, `*`, `/`,
`min` and `max`, with another vector or a number on the right. `<` and `<=` give a mask: an int64
with one bit for each element. LLVM maps them to whatever SIMD instructions the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from knnflow.neighbors.compiling import inlined

Vector: TypeAlias = Any

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class _VectorType(types.Type):  # type: ignore[misc]
    """numba's type for `count` numbers of one `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} x {dtype}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    """How LLVM holds such a vector."""

    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


@_intrinsic
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start : start + count]`, for a constant count. Nothing checks the bounds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, values, vector)
        return builder.load(address, typ=vector, align=1)

    return _VectorType(array.dtype, count.literal_value)(array, types.intp, count), build


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write the vector to the array from `start` on. Nothing checks the bounds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=1)

    return types.none(array, types.intp, vector), build


@_intrinsic
def store_within(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Like `store`, but leave out the elements that fall past the array's end."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, start, elements = values
        size = context.make_array(signature.args[0])(context, builder, array).nitems
        room = builder.sub(size, start)
        places = ir.VectorType(_INT64, vector.count)(list(range(vector.count)))
        inside = builder.icmp_signed("<", places, _broadcast(builder, room, vector.count))
        address = _address(context, builder, signature, values, elements.type)
        _call(builder, "masked.store", ir.VoidType(), elements, address, _INT32(1), inside)

    return types.none(array, types.intp, vector), build


@_intrinsic
def filled(_: Any, number: Any, count: Any) -> Any:
    """A vector that holds the number a constant count of times."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(builder, values[0], count.literal_value)

    return _VectorType(number, count.literal_value)(number, count), build


@_intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def first_bit(_: Any, mask: Any) -> Any:
    """The lowest bit that is set in the mask, or 64 if it is empty."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), build


@_intrinsic
def last_bit(_: Any, mask: Any) -> Any:
    """The highest bit that is set in the mask, or -1 if it is empty."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(_INT64(63), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), build


@inlined
def low_bits(count: int) -> int:
    """The mask of the first `count` elements."""
    return (1 << count) - 1 if count < 64 else -1


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _broadcast(builder: Any, number: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, count)(None))


def _mask(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    flags = builder.fcmp_ordered(comparison, left, right)
    return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), _INT64)


def _define(function: Any, build: Callable[..., Any], result: Any = None) -> None:
    """Teach numba a function of a vector and either a vector or a number."""

    def result_type(left: Any, right: Any) -> Any:
        return (result or left) if isinstance(left, _VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector, other), (left, right) = signature.args, values
        if other != vector:
            number = context.cast(builder, right, other, vector.dtype)
            right = _broadcast(builder, number, vector.count)
        return build(builder, left, right)

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, _VectorType, types.Any)(lower)


# "contract" lets a product and a sum become one instruction, with one rounding fewer.
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.lt, lambda builder, a, b: _mask(builder, "<", a, b), types.int64)
_define(operator.le, lambda builder, a, b: _mask(builder, "<=", a, b), types.int64)


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    vector = next(value.type for value in values if isinstance(value.type, ir.VectorType))
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, values, **options)


@_intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    """Each element without its sign."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fabs", values[0].type, values[0])

    return vector(vector), build


def _reduction(name: str, neutral: list[float]) -> Callable[..., Any]:
    def reduce(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            element = values[0].type.element
            operands = [*map(element, neutral), values[0]]
            return _call(builder, name, element, *operands, fastmath=["reassoc", "nnan", "nsz"])

        return vector.dtype(vector), build

    return _intrinsic(reduce)


total = _reduction("vector.reduce.fadd", [0.0])
smallest = _reduction("vector.reduce.fmin", [])
largest = _reduction("vector.reduce.fmax", [])
