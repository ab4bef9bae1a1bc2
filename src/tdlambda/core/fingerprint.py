"""Telling users' code from libraries', and telling when it has changed."""

import dis
import enum
import hashlib
import inspect
import numbers
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.core.bytecode import codes_in
from tdlambda.core.contents import digest

_LIBRARIES = ("tdlambda", "numpy", "numba", "math", "random", "torch")


def fingerprint(code: Any) -> str:
    """A digest of a function, or a tuple of them: the code, and the constants and helpers that it uses.

    Sweeps store it in their keys, so it must stay as it is for code that has not changed.
    """
    return hashlib.sha256(repr(_essence(code, ())).encode()).hexdigest()[:16]


def _essence(value: Any, callers: tuple[Any, ...]) -> Any:
    value = plain(value)
    if is_users(value) and value not in callers:
        parts = (value.__code__, value.__defaults__, *sorted(uses(value).items()), *_read_by_dot(value))
        parts += tuple((value.__kwdefaults__ or {}).items())
        return _essence(parts, (*callers, value))
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_argcount, _essence(value.co_consts, callers)
    if isinstance(value, (tuple, list)):
        return [_essence(item, callers) for item in value]
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    value = getattr(value, "__name__", value)
    return value if _prints_steadily(value) else digest(value)


def _prints_steadily(value: Any) -> bool:
    """Addresses, and the order in a set of anything but numbers, differ from one process to the next."""
    if isinstance(value, (set, frozenset)):
        return all(isinstance(item, (int, float)) for item in value)
    if isinstance(value, (dict, list, tuple)):
        return all(map(_prints_steadily, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, (str, bytes, numbers.Number, np.generic, np.dtype, enum.Enum, range))


def _read_by_dot(function: Any) -> Iterator[list[Any]]:
    """What it, or a function defined inside it, may read as `module.NAME`, `package.module.NAME` or `Class.NAME`."""
    names = [name for code in codes_in(function.__code__) for name in code.co_names]
    holders = [value for value in uses(function).values() if _is_users_namespace(value)]
    for holder in holders:  # which grows, as namespaces are found inside them
        read = [getattr(holder, name, None) if inspect.isclass(holder) else vars(holder).get(name) for name in names]
        holders += [value for value in read if _is_users_namespace(value) and value not in holders]
        yield read


def reached(function: Any) -> list[Any]:
    """`function`, and every function of the user's that it may call."""
    found = [function]
    for caller in found:
        values = (*uses(caller).values(), *(value for read in _read_by_dot(caller) for value in read))
        found += [callee for callee in map(plain, values) if is_users(callee) and callee not in found]
    return found


def plain(function: Any) -> Any:
    """Without `numba.njit`, if it has been decorated with that."""
    return getattr(function, "py_func", function)


def is_users(value: Any) -> bool:
    return inspect.isfunction(value) and _is_outside_libraries(value.__module__)


def _is_users_namespace(value: Any) -> bool:
    if inspect.isclass(value):
        return value.__module__ != "builtins" and _is_outside_libraries(value.__module__)
    return inspect.ismodule(value) and _is_outside_libraries(value.__name__)


def _is_outside_libraries(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in _LIBRARIES


def uses(function: Any) -> dict[str, Any]:
    """The globals and the enclosing variables that it reads."""
    steps = (step for code in codes_in(function.__code__) for step in dis.get_instructions(code))
    names = (step.argval for step in steps if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__)
    return {name: function.__globals__[name] for name in names} | {
        name: cell.cell_contents
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    }
