"""Sixteen float32 values as one value in a kernel, with `+` and `*`.

numba vectorizes simple loops by itself, but cannot keep a dozen running vectors in registers. LLVM
turns these into whatever the processor has: AVX-512, AVX2, SSE or NEON. Nothing checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(32)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("float32x16")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def aligned_zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """Return float32 zeros whose rows are padded to whole lanes, and begin on cache lines."""
    width = -(-n_columns // LANES) * LANES
    memory = np.zeros(n_rows * width + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + n_rows * width].reshape(n_rows, width)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at array[row, column], given as the first three arguments."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, list(arguments[1:3]))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Read array[row, column : column + LANES]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    """Write array[row, column : column + LANES]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, types.intp, _lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Begin to bring array[row, column] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_and_keep = [_WORD(0), _WORD(3), _WORD(1)]
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *to_read_and_keep])

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _WORD(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_WORD, LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def total(_: Any, values: Any) -> Any:
    """Add up the lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.FloatType()(-0.0), arguments[0]], fastmath=["reassoc"])

    return types.float32(_lanes), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def combine(_: Any, one: Any, other: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _lanes(_lanes, _lanes), generate

    @overload(operation)
    def choose(one, other):  # type: ignore[no-untyped-def]  # numba compares it with the lambda's
        return (lambda one, other: combine(one, other)) if one == other == _lanes else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.mul, "fmul")
