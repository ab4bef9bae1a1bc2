"""A number type that holds eight floats in vector lanes.

Code written for floats runs unchanged on lanes, so one update rule serves eight predictions at once.
It must not branch on a value except through `within`.
"""

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, overload, register_model, type_callable, typeof_impl

from tdlambda.compiler.ops import INLINED, op

WIDTH = 8
LANES_DTYPE = np.dtype([("lanes", np.float64, WIDTH)])
_ZERO_ONE = np.array([0.0, 1.0])
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


class _LanesRecord(types.Record):
    @property
    def dtype(self) -> Any:
        return np.dtype([(name, LANES_DTYPE) for name in self.fields])


register_model(_LanesRecord)(models.RecordModel)


class LanesArray(np.ndarray):
    """An array of `LANES_DTYPE`, or of records of it, which compiled code reads as lanes."""


@typeof_impl.register(LanesArray)
def _typeof(array: LanesArray, context: Any) -> Any:
    if array.dtype == LANES_DTYPE:
        return types.Array(LANES, array.ndim, "C", aligned=False)
    fields = [(name, {"type": LANES, "offset": place[1]}) for name, place in (array.dtype.fields or {}).items()]
    return types.Array(_LanesRecord(fields, array.itemsize, aligned=False), array.ndim, "C", aligned=False)


def allocate(shape: tuple[int, ...], lanes: bool = False, fields: Iterable[str] = ()) -> np.ndarray:
    """Zeros, or records of zeros by name. They start on a cache line, so that no vector load straddles two."""
    dtype = _dtype(lanes, tuple(fields))
    size = dtype.itemsize * math.prod(shape)
    raw = np.zeros(size + 64, np.uint8)
    array = np.ndarray(shape, dtype, raw, -raw.__array_interface__["data"][0] % 64)
    return array.view(LanesArray) if lanes else array


@functools.cache
def _dtype(lanes: bool, fields: tuple[str, ...]) -> np.dtype:
    number = LANES_DTYPE if lanes else np.dtype(np.float64)
    return np.dtype([(name, number) for name in fields], align=True) if fields else number


def floats(array: np.ndarray) -> np.ndarray:
    """A view of `array` with the lanes, of which a float has one, along a last axis."""
    return np.asarray(array)["lanes"] if isinstance(array, LanesArray) else array[..., None]


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    scalar, vector = context.cast(builder, value, source, types.float64), _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


def _define(function: Any, emit: Any, result: Any = LANES) -> None:
    """Define a function of two numbers, of which at least one has lanes."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        def result_type(a: Any, b: Any) -> Any:
            numeric = all(isinstance(operand, (_LanesType, types.Number)) for operand in (a, b))
            return result if numeric and LANES in (a, b) else None

        return result_type

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, LANES) for value, kind in pairs))


def indicator(a: Any, b: Any) -> Any:
    """1.0 where a <= b, else 0.0, lane by lane."""
    return float(a <= b)


@overload(indicator, jit_options=INLINED)
def _scalar_indicator(a: Any, b: Any) -> Any:
    def look_up(a: Any, b: Any) -> Any:
        return _ZERO_ONE[np.uintp(a <= b)]  # the compiler turns any other form into a branch

    return None if LANES in (a, b) else look_up


def _all_at_most(builder: Any, a: Any, b: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("==", mask, mask.type(2**WIDTH - 1))


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _define(getattr(operator, "i" + _name), getattr(ir.IRBuilder, _emit))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(indicator, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<=", a, b), _VECTOR))
_define(operator.le, _all_at_most, types.boolean)  # true when it holds in every lane


@type_callable(operator.neg)
@type_callable(abs)
def _type_unary(context: Any) -> Any:
    return lambda value: LANES if value == LANES else None


@lower_builtin(abs, _LanesType)
def _lower_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), WIDTH)
    return builder.bitcast(builder.and_(builder.bitcast(values[0], bits), bits([2**63 - 1] * WIDTH)), _VECTOR)


@lower_builtin(operator.neg, _LanesType)
def _lower_neg(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fneg(values[0])


@op
def within(value: Any, limit: Any) -> bool:
    """|value| <= limit in every lane; false for NaN."""
    return abs(value) <= limit
