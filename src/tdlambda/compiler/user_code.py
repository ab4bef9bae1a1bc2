"""Compiling users' plain Python functions, and pointing at the line where that fails."""

import contextlib
import dis
import functools
import inspect
import linecache
import re
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import overload

from tdlambda.compiler.ops import INLINED, guarded_op
from tdlambda.core.errors import CompileError
from tdlambda.core.fingerprint import codes_in, fingerprint, is_users, plain, reached, uses

_adopted: dict[tuple[str, str, int], Callable[..., Any]] = {}
_UNCHECKED = {"flat", "ctypes", "as_strided", "carray", "farray", "unsafe"}
_CAUSE = re.compile(r"Untyped global|Unknown attribute|Cannot unify|Cannot cast|not defined|[Uu]nsupported|arguments?$")
_ADVICE = "Compiled functions can use numbers, tuples, NumPy arrays, `math`, and other such functions."


def adopt(function: Callable[..., Any]) -> Callable[..., Any]:
    """A compilable snapshot of `function` and of the plain functions that it calls.

    Numba freezes globals, so a snapshot is taken anew when a constant or a helper is redefined.
    """
    function = plain(function)
    if not inspect.isfunction(function):
        raise TypeError(f"expected a plain Python function (def or lambda), got {function!r}")
    if not is_users(function) or hasattr(function, "numba_template"):
        return function
    code = function.__code__
    key = fingerprint(function), code.co_filename, code.co_firstlineno  # errors must point at this very copy
    if key not in _adopted:
        cells = tuple(types.CellType() for _ in code.co_freevars)
        scope = dict(function.__globals__)
        snapshot = types.FunctionType(code, scope, None, function.__defaults__, cells)
        snapshot.__module__, snapshot.__kwdefaults__ = function.__module__ or "__main__", function.__kwdefaults__
        _adopted[key] = guarded_op(snapshot)
        used = {name: adopt(value) if is_users(plain(value)) else value for name, value in uses(function).items()}
        scope.update(used)
        for cell, name in zip(cells, code.co_freevars, strict=True):
            cell.cell_contents = used[name]
    return _adopted[key]


def refuse_unchecked_access(function: Callable[..., Any]) -> None:
    """Raise if `function`, or a helper of it, reads memory in a way whose indices Numba does not check."""
    for code in (code for helper in reached(function) for code in codes_in(helper.__code__)):
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL") and step.argval in _UNCHECKED:
                line = (step.positions and step.positions.lineno) or code.co_firstlineno
                raise error_at(code.co_filename, line, f"`{step.argval}` checks no index; index the array itself")


def error_at(file: str, line: int, cause: str) -> CompileError:
    source = linecache.getline(file, line).strip()
    return CompileError(f"cannot compile {file}, line {line}:\n" + f"    {source}\n" * bool(source) + cause)


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn Numba's pages of nested typing errors into one message about the user's own line."""
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        causes = [line.strip() for line in report.splitlines() if _CAUSE.search(line)]
        calls = [f"Unsupported: {call}" for call in re.findall(r">>> (.*)", report)]
        cause = (causes or calls or report.strip().splitlines()[:1])[-1]
        files = {file for _, file, _ in _adopted}
        places = re.findall(r"(?: at |File \")([^\n\"]+?)(?: \(|\", line )(\d+)", report)
        for name, line in places:
            if file := next((file for file in files if file.endswith(name.lstrip("./"))), None):
                raise error_at(file, int(line), f"{cause}\n{_ADVICE}") from None
        if not files:
            raise
        raise CompileError(f"a function of yours takes or returns the wrong things: {cause}\n{_ADVICE}") from error


@functools.cache
def index_check(message: str) -> Callable[[Any, Any], None]:
    """Numba's own check does not say where."""

    @guarded_op
    def check(container: Any, index: Any) -> None:
        if _is_outside(container, index):
            raise IndexError(message)

    return check


def _is_outside(container: Any, index: Any) -> bool:
    return not -len(container) <= index < len(container)


@overload(_is_outside, jit_options=INLINED, strict=False)
def _compiled_is_outside(container: Any, index: Any) -> Any:
    is_sequence = isinstance(container, numba.types.BaseTuple) or getattr(container, "ndim", 0) > 0
    return _is_outside if is_sequence and isinstance(index, numba.types.Integer) else lambda container, index: False
