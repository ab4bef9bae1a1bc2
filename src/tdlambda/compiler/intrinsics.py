"""Operations that Numba lacks, or does more slowly than a step can afford. None checks an index."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numba.np.unsafe.ndarray import to_fixed_tuple as to_fixed_tuple

from tdlambda.compiler.lanes import LANES, WIDTH


def _view(source: Any, dtype: Any, ndim: int, place: Any) -> tuple[Any, Any]:
    """The type and the code of an array of `dtype` over another's memory. NumPy's own ways cost a C call.

    `place(builder, *shape, *arguments)` gives the view's first item and its shape.
    """
    result = types.Array(dtype, ndim, "C", readonly=not source.mutable, aligned=dtype != LANES)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(source)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        first, *shape = place(builder, *cgutils.unpack_tuple(builder, array.shape), *values[1:])
        size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(dtype)))
        data = builder.bitcast(builder.gep(array.data, [first], inbounds=True), view.data.type)
        populate_array(view, data, shape, [*(builder.mul(n, size) for n in shape[1:]), size], size, None)
        return view._getvalue()

    return result, lower


_START = cgutils.intp_t(0)


@intrinsic
def window(context: Any, flat: Any, start: Any, length: Any) -> Any:
    """flat[start : start + length]"""
    result, lower = _view(flat, flat.dtype, 1, lambda builder, _, start, length: (start, length))
    return result(flat, types.intp, types.intp), lower


@intrinsic
def after(context: Any, flat: Any, start: Any) -> Any:
    """flat[start:]"""
    result, lower = _view(flat, flat.dtype, 1, lambda builder, length, start: (start, builder.sub(length, start)))
    return result(flat, types.intp), lower


@intrinsic
def as_lanes(context: Any, matrix: Any) -> Any:
    """A matrix of floats, whose width is a multiple of WIDTH, seen as a narrower one of lanes."""
    result, lower = _view(matrix, LANES, 2, lambda builder, rows, n: (_START, rows, builder.udiv(n, n.type(WIDTH))))
    return result(matrix), lower


@intrinsic
def as_matrix(context: Any, flat: Any, rows: Any) -> Any:
    """A flat array seen as `rows` rows."""
    result, lower = _view(flat, flat.dtype, 2, lambda builder, size, rows: (_START, rows, builder.udiv(size, rows)))
    return result(flat, types.intp), lower


@intrinsic
def of_width(context: Any, matrix: Any, width: Any) -> Any:
    """The same matrix. Given its width as a constant, the compiler unrolls the loops over a row."""
    result, lower = _view(matrix, matrix.dtype, 2, lambda builder, rows, _, width: (_START, rows, width))
    return result(matrix, types.intp), lower


@intrinsic(prefer_literal=True)
def local_zeros(context: Any, like: Any, count: Any) -> Any:
    """A `Static` number of zeros of the type in the array `like`. They stay in registers, and cannot be returned."""
    result = types.Array(like.dtype, 1, "C", aligned=like.dtype != LANES)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item, array = context.get_data_type(like.dtype), context.make_array(result)(context, builder)
        data = cgutils.alloca_once_value(builder, ir.ArrayType(item, count.literal_value)(None))
        size, length = cgutils.intp_t(context.get_abi_sizeof(item)), cgutils.intp_t(count.literal_value)
        populate_array(array, builder.bitcast(data, array.data.type), [length], [size], size, None)
        return array._getvalue()

    return result(like, count), lower


@intrinsic
def select(context: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise` for floats, with no branch."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return types.float64(types.boolean, types.float64, types.float64), lower


@intrinsic
def power_of_two(context: Any, shifted: Any) -> Any:
    """2^(k - 1), from the float k + 1.5·2^52, whose last bits are those of the whole number k."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(64)
        exponent = builder.add(builder.bitcast(values[0], bits), bits(1022))
        return builder.bitcast(builder.shl(exponent, bits(52)), ir.DoubleType())

    return types.float64(types.float64), lower


def _unchanged(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


@intrinsic
def real(context: Any, value: Any) -> Any:
    """A number as a float, and lanes as they are."""
    if value != LANES and not isinstance(value, (types.Float, types.Integer, types.Boolean)):
        raise TypingError(f"Unsupported operand: a number is needed here, not {types.unliteral(value)}")
    kind = LANES if value == LANES else types.float64
    return kind(kind), _unchanged


@intrinsic
def whole(context: Any, value: Any) -> Any:
    """A whole number as an index."""
    if not isinstance(value, (types.Integer, types.Boolean)):
        raise TypingError(f"Unsupported index: a whole number is needed here, not {types.unliteral(value)}")
    return types.intp(types.intp), _unchanged
