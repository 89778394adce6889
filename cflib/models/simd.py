"""A vector of 16 floats that kernels can add and multiply like a number.

LLVM lowers it to whatever the CPU has: one AVX-512 register, two AVX, or four SSE or NEON.
Matrices are float32 and C-contiguous, and their rows are padded to a multiple of LANES.
Nothing here checks an index or assumes alignment.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from cflib.runtime.kernel import F32x2, MutF32x2, inline, unrolled

# An intrinsic's first argument is numba's own, which a type checker cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic

LANES = 16
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def padded_rows(rows: int, columns: int) -> MutF32x2:
    """Zeros, with each row padded to whole vectors and starting on a cache line."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + LANES, np.float32)
    skip = -memory.ctypes.data % (4 * LANES) // 4
    return memory[skip : skip + rows * width].reshape(rows, width)


def _is_matrix(matrix: Any) -> bool:
    return (matrix.dtype, matrix.ndim, matrix.layout) == (types.float32, 2, "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row_start = builder.mul(arguments[1], builder.extract_value(matrix.shape, 1))
    element = builder.gep(matrix.data, [builder.add(row_start, arguments[2])])
    return builder.bitcast(element, _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _vector:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first_lane = builder.insert_element(ir.Constant(_VECTOR, None), number, _INT(0))
    return _shuffle(builder, first_lane, [0] * LANES)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`load(matrix, row, column)` is the vector `matrix[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_vector(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """`store(matrix, row, column, vector)` writes a vector there."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    signature = types.void(matrix, types.intp, types.intp, _vector)
    return (signature, emit) if _is_matrix(matrix) and matrix.mutable else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`prefetch(matrix, row, column)` starts to fetch that vector into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        # For reading, into the nearest cache, as data.
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, (0, 3, 1))])

    return (types.void(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """`splat(number)` has the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], number)

    return _vector(number), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """`total(vector)` is the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for half in (8, 4, 2, 1):
            low, high = (_shuffle(builder, sums, range(at, at + half)) for at in (0, half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, _INT(0))

    return types.float32(_vector), emit


def _define_operator(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed = zip(arguments, signature.args, strict=True)
            operands = [_as_vector(context, builder, *each) for each in typed]
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return _vector(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's signature
        return (lambda left, right: apply(left, right)) if _vector in (left, right) else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)


@unrolled
def dot(left: F32x2, left_row: Any, right: F32x2, right_row: Any) -> Any:
    """The dot product of two rows of equal width."""
    sums = load(left, left_row, 0) * load(right, right_row, 0)
    for k in range(LANES, left.shape[1], LANES):
        sums += load(left, left_row, k) * load(right, right_row, k)
    return total(sums)


@unrolled
def prefetch_row(matrix: F32x2, row: int) -> None:
    """Start to fetch a row that will be needed soon."""
    for k in range(0, matrix.shape[1], LANES):
        prefetch(matrix, row, k)


@inline
def require_width(width: int, first: F32x2, second: F32x2) -> None:
    """Past this check the compiler knows the rows' width, and unrolls every loop along a row.

    That makes an SVD epoch about 1.5 times as fast, if `width` is a constant.
    """
    if first.shape[1] != width or second.shape[1] != width:
        raise ValueError("A matrix does not have the kernel's width.")
