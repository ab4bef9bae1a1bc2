"""Operations that are resolved while compiling, so that a constant or an absent argument costs nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from tdlambda.compiler.ops import INLINED

_OVERLOAD: dict[str, Any] = {"jit_options": INLINED, "strict": False}


def entry(source: Any, i: int) -> Any:
    """Entry i of a flattened array. A number stands for every entry, and None for False."""
    return source.flat[i] if isinstance(source, np.ndarray) else source or False


@overload(entry, **_OVERLOAD)
def _entry(source: Any, i: Any) -> Callable[[Any, int], Any]:
    if isinstance(source, types.Array):
        return lambda source, i: source.flat[i]
    if isinstance(source, types.NoneType):
        return lambda source, i: False
    return lambda source, i: source


def in_unit_range(source: Any, i: int) -> bool:
    """Whether entry i is in [0, 1]. A number has been checked before the call."""
    return not isinstance(source, np.ndarray) or 0 <= source.flat[i] <= 1


@overload(in_unit_range, **_OVERLOAD)
def _in_unit_range(source: Any, i: Any) -> Callable[[Any, int], bool]:
    if isinstance(source, types.Array):
        return lambda source, i: (source.flat[i] >= np.float32(0)) & (source.flat[i] <= np.float32(1))
    return lambda source, i: True


def entry_in_line(x: Any, j: int) -> Any:
    """`x.entry(j)`, pasted in by Numba. Left to LLVM to inline, it costs a sparse step about 5% in one loop."""
    return x.entry(j)


@overload(entry_in_line, inline="always", strict=False)
def _entry_in_line(x: Any, j: Any) -> Any:
    return x.instance_class.entry


def rarely(condition: bool) -> bool:
    """`condition`, marked as seldom true, so that LLVM branches on it and does not wait for both sides."""
    return condition


@overload(rarely, inline="always", strict=False)
def _rarely(condition: Any) -> Callable[[bool], bool]:
    return lambda condition: _expect_false(condition)


@intrinsic
def _expect_false(typing_context: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bit = args[0].type
        expect = builder.module.declare_intrinsic("llvm.expect", [bit], ir.FunctionType(bit, [bit, bit]))
        return builder.call(expect, [args[0], bit(0)])

    return types.boolean(types.boolean), generate


def assume_no_overlap() -> None:
    """Promise that no array which the calling function writes overlaps another of its arguments.

    Without this, LLVM reads a number again after every store, and guards each vectorised loop with a test. A function
    that is given a way to call back into Python promises nothing, since Python reaches the arrays by other ways.
    """


@overload(assume_no_overlap, inline="always", strict=False)
def _assume_no_overlap() -> Callable[[], None]:
    return lambda: _mark_noalias()


@intrinsic
def _mark_noalias(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for argument in () if _has_callback(context.fndesc.argtypes) else builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
        return context.get_dummy_value()

    return types.none(), generate


def _has_callback(kind: Any) -> bool:
    if isinstance(kind, (tuple, types.BaseTuple)):
        return any(map(_has_callback, kind))
    return isinstance(kind, types.ExternalFunctionPointer)
