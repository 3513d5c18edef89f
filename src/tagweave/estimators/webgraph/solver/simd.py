"""A Numba type for one row of a narrow float32 array, held in SIMD registers.

The kernels work on 16 problems at once, one in each column. Numba does not vectorise so short a loop, so a row is
loaded as one LLVM vector, which LLVM maps to whatever the processor has. Arithmetic on it reads like scalar code.
Numba's cache does not watch this file: after a change here, touch `kernels.py`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Typed = tuple[Any, Callable[..., Any]]


class SimdVector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, double: bool = False) -> None:
        self.width, self.double = width, double
        super().__init__(f"SimdVector({width}, {double})")

    @property
    def llvm_type(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.double else ir.FloatType(), self.width)


register_model(SimdVector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm_type))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments in the type of the result: a scalar is copied to every element."""
    result, vectors = signature.return_type, []
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, SimdVector):
            value = _pack(builder, [context.cast(builder, value, kind, types.float32)] * result.width)
        vectors.append(builder.fpext(value, result.llvm_type))
    return vectors


def _pack(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(SimdVector(len(scalars)).llvm_type, ir.Undefined)
    for index, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(index))
    return vector


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, row, like = signature.args
    data = context.make_array(array)(context, builder, values[0]).data
    start = builder.mul(context.cast(builder, values[1], row, types.intp), context.get_constant(types.intp, like.width))
    vector = ir.VectorType(context.get_data_type(array.dtype), like.width)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _first_vector(*kinds: Any) -> SimdVector | None:
    return next((kind for kind in kinds if isinstance(kind, SimdVector)), None)


def _define_arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, values), flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _first_vector(left, right))
    for kinds in (SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector):
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _as_vector(typing: Any, numbers: Any) -> Typed:
    """A tuple of floats as a vector. Its length, known when compiling, is the width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_value(values[0], index) for index in range(numbers.count)]
        return _pack(builder, [context.cast(builder, item, numbers.dtype, types.float32) for item in items])

    return SimdVector(numbers.count)(numbers), lower


def _new_sum(typing: Any, like: Any) -> Typed:
    """Zeros in double precision, to which any number of vectors can be added: `total += value`."""
    kind = SimdVector(like.width, double=True)
    return kind(like), lambda *_: ir.Constant(kind.llvm_type, None)


def _rounded(typing: Any, total: Any) -> Typed:
    kind = SimdVector(total.width)
    return kind(total), lambda context, builder, signature, values: builder.fptrunc(values[0], kind.llvm_type)


def _load(typing: Any, array: Any, row: Any, like: Any) -> Typed:
    """`array[row]` of a C-ordered float32 array that is as wide as `like`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, values), align=4)

    return like(array, row, like), lower


def _store(typing: Any, array: Any, row: Any, value: Any) -> Typed:
    """`array[row] = value`, for a float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_pointer(context, builder, signature, values), align=4)

    return types.void(array, row, value), lower


def _add_to(typing: Any, array: Any, row: Any, value: Any) -> Typed:
    """`array[row] += value`, in the array's precision."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _row_pointer(context, builder, signature, values)
        total = builder.load(pointer, align=4)
        builder.store(builder.fadd(total, builder.fpext(values[2], total.type), flags=["contract"]), pointer, align=4)

    return types.void(array, row, value), lower


def _above(typing: Any, left: Any, right: Any) -> Typed:
    """1 where `left > right`, and 0 elsewhere."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = _vectors(context, builder, signature, values)
        return builder.uitofp(builder.fcmp_ordered(">", first, second), first.type)

    return left(left, right), lower


def _any_above(typing: Any, left: Any, right: Any) -> Typed:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *values), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), lower


def _larger(typing: Any, left: Any, right: Any) -> Typed:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)

    return left(left, right), lower


as_vector, new_sum, rounded = map(intrinsic, (_as_vector, _new_sum, _rounded))
above, any_above, larger = map(intrinsic, (_above, _any_above, _larger))
load, store, add_to = map(intrinsic, (_load, _store, _add_to))
