"""Compiled functions that Python calls."""

import contextlib
import gc
import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler import Compiler

from tdlambda.compiler.cache import Cache
from tdlambda.compiler.libraries import Sealed
from tdlambda.compiler.ops import OPTIONS, F
from tdlambda.compiler.pinned import Pinned
from tdlambda.compiler.structs import Static
from tdlambda.compiler.user_code import explained


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = Sealed(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def kernel(function: F, *, variant: str = "") -> F:
    """Compile `function` at its first call. It releases the GIL and cannot allocate."""
    # The name tells apart the closures of one function, in memory and on disk.
    digest = hashlib.sha256(f"{name_of(function)}{variant}".encode()).hexdigest()
    function.__qualname__ = f"{function.__name__}_{digest[:16]}"
    dispatcher = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **OPTIONS)(function)
    if is_ours(function):
        dispatcher._cache = Cache(digest)
    return cast(F, dispatcher)


_entry_points: dict[Hashable, Callable[..., Any]] = {}
_compiling = threading.Lock()


def specialise(build: Callable[..., Any], pieces: tuple[Any, ...], *example: Any) -> Callable[..., Any]:
    """The machine code of the loop `build(*pieces)` for arguments like `example`.

    The result skips Numba's type dispatch, which would cost more than a step. Callers must keep to the
    example's dtypes and dimensions, and pass C-contiguous arrays.
    """
    key = (build, pieces, _shape_of(example))
    if key not in _entry_points:  # looked up without the lock, so that compiling one loop holds up no other
        with _compiling, explained(), _collecting_once():
            _entry_points[key] = _entry_points.get(key) or _compile(build(*pieces), example)
    return _entry_points[key]


@contextlib.contextmanager
def _collecting_once() -> Iterator[None]:
    """Numba makes millions of objects, and looking through them again and again takes a fifth of its time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _compile(loop: Any, example: tuple[Any, ...]) -> Any:
    signature = tuple(map(numba.typeof, example))
    return kernel(loop, variant=str(signature)).compile(signature)


def _shape_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim
    if isinstance(value, Pinned):
        return Pinned, _shape_of(value.value)
    if isinstance(value, tuple):
        return type(value), *map(_shape_of, value)
    return value if type(value) is Static else type(value)


def name_of(piece: Any) -> Any:
    """What tells a function, with all that it closes over, from the others. It is the same in every process."""
    if isinstance(piece, tuple):
        return [name_of(part) for part in piece]
    if callable(piece):
        return piece.__module__, piece.__qualname__, _is_in_package(piece) and name_of(_captured(piece))
    return piece


def is_ours(piece: Any) -> bool:
    """Users' code is never cached on disk: we cannot tell when what it calls has changed."""
    if isinstance(piece, tuple):
        return all(map(is_ours, piece))
    return not callable(piece) or (_is_in_package(piece) and is_ours(_captured(piece)))


def _is_in_package(function: Any) -> bool:
    return bool(function.__module__.startswith("tdlambda."))


def _captured(function: Any) -> tuple[Any, ...]:
    return tuple(cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
