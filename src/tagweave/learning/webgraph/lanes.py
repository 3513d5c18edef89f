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
_FLOAT = ir.FloatType()


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.width)))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a scalar is copied to every lane."""
    width = signature.return_type.width
    return [
        value
        if isinstance(kind, Lanes)
        else _pack(builder, [context.cast(builder, value, kind, types.float32)] * width)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _pack(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_FLOAT, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, row, lanes = signature.args
    data = context.make_array(array)(context, builder, values[0]).data
    start = builder.mul(
        context.cast(builder, values[1], row, types.intp), context.get_constant(types.intp, lanes.width)
    )
    vector = ir.VectorType(context.get_data_type(array.dtype), lanes.width)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _first_lanes(*kinds: Any) -> Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define_arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, values), flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _first_lanes(left, right))
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _lanes(typing: Any, numbers: Any) -> Typed:
    """A tuple of floats as lanes. Its length, known when compiling, is the width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_value(values[0], lane) for lane in range(numbers.count)]
        return _pack(builder, [context.cast(builder, item, numbers.dtype, types.float32) for item in items])

    return Lanes(numbers.count)(numbers), lower


def _load(typing: Any, array: Any, row: Any, like: Any) -> Typed:
    """`array[row]` of a C-ordered float32 or float64 array that is as wide as `like`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_row_pointer(context, builder, signature, values), align=4)
        return builder.fptrunc(vector, values[2].type)

    return like(array, row, like), lower


def _store(typing: Any, array: Any, row: Any, value: Any) -> Typed:
    """`array[row] = value`, for a float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_pointer(context, builder, signature, values), align=4)

    return types.void(array, row, value), lower


def _add_to(typing: Any, array: Any, row: Any, value: Any) -> Typed:
    """`array[row] += value`, in the array's precision: long sums go to a float64 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _row_pointer(context, builder, signature, values)
        total = builder.load(pointer, align=4)
        builder.store(builder.fadd(total, builder.fpext(values[2], total.type), flags=["contract"]), pointer, align=4)

    return types.void(array, row, value), lower


def _if_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Typed:
    """`then if left > right else otherwise`, lane by lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second, chosen, other = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", first, second), chosen, other)

    return left(left, right, then, otherwise), lower


lanes, load, store, add_to, if_above = map(intrinsic, (_lanes, _load, _store, _add_to, _if_above))
