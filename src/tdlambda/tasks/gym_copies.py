"""Independent copies of an environment object, each exactly as the object was at one moment."""

import contextlib
import functools
import inspect
import io
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from tdlambda.core.contents import Walk
from tdlambda.core.pickling import pack, unpack

_REMEDY = "Pass its id, or a function that makes the environment"


class Copies:
    """A snapshot of `env`, which is left as it is. Raises ValueError if a copy would not be faithful.

    Copies share their classes and modules with `env`. All else is their own, even what a lambda encloses.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self._shared: list[Any] = []
        try:
            self._snapshot = _dump(env, self._shared)
            copy = self.make()
        except Exception as error:
            cause = str(error) if isinstance(error, _Unfaithful) else _culprit(env) or f"{error!r} was raised"
            raise ValueError(_refusal(env, cause)) from error
        if lost := next(_differences(env, copy), None):
            raise ValueError(_refusal(env, f"pickling does not keep {lost}"))

    def make(self) -> gymnasium.Env[Any, Any]:
        return _Loader(self._snapshot, self._shared).load()

    def __getstate__(self) -> tuple[bytes, Any]:
        sentinels = {id(value) for value in self._shared if type(value) is object}
        for kind in self._shared if sentinels else ():
            module = sys.modules.get(getattr(kind, "__module__", "__main__"))
            names = [name for name, value in getattr(module, "__dict__", {}).items() if id(value) in sentinels]
            if names and kind.__module__ != "__main__":  # a script's globals travel with its classes
                raise ValueError(f"another process has its own {kind.__module__}.{names[0]}. {_REMEDY}")
        try:
            return self._snapshot, pack(self._shared)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(
                f"the environment's class cannot be sent to another process ({error}). Define it in a module that "
                "your script imports, and pass its id or a function that makes the environment"
            ) from error

    def __setstate__(self, state: tuple[bytes, Any]) -> None:
        self._snapshot, self._shared = state[0], unpack(state[1])


def layers_of(env: Any) -> list[Any]:
    """The outermost wrapper first, and the bare environment last."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def native_attributes(env: Any, apart: tuple[Any, ...] = ()) -> list[str]:
    """Those that cannot be pickled, such as a simulator. Each copy of an EzPickle has them from its constructor."""
    return [name for name, value in vars(env).items() if _obstacle(value, (*apart, env))]


class _Unfaithful(Exception):
    """Its text is the cause."""


def _refusal(env: Any, cause: str) -> str:
    name = type(layers_of(env)[-1]).__name__
    return f"each further run, and evaluation, needs a copy of this {name}, but {cause}. {_REMEDY}"


def _dump(value: Any, shared: list[Any], apart: tuple[Any, ...] = ()) -> bytes:
    _Dumper(file := io.BytesIO(), shared, apart).dump(value)
    return file.getvalue()


class _Dumper(cloudpickle.Pickler):
    """Classes, modules, sentinels and whatever is `apart` go in `shared`, and only their places are written."""

    def __init__(self, file: io.BytesIO, shared: list[Any], apart: tuple[Any, ...]) -> None:
        super().__init__(file)
        self._shared, self._apart = shared, apart
        self._places = dict.fromkeys(map(id, apart), -1)

    def persistent_id(self, value: Any) -> int | None:
        is_shared = issubclass(type(value), (type, types.ModuleType)) or type(value) is object  # known by identity
        if is_shared and id(value) not in self._places:
            self._places[id(value)] = len(self._shared)
            self._shared.append(value)
        return self._places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if getattr(type(value), "__getstate__", None) is EzPickle.__getstate__:
            return _by_constructor(value, self._apart)
        if type(value) is np.ndarray and _is_view(value):  # pickle would part it from the array that it shows
            offset = value.ctypes.data - value.base.ctypes.data  # type: ignore[union-attr]
            return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
        if isinstance(value, io.TextIOWrapper) and value not in (sys.stdout, sys.stderr):
            raise TypeError("cannot pickle an open file")  # cloudpickle would swap it for a buffer of its text
        return super().reducer_override(value)


class _Loader(pickle.Unpickler):
    def __init__(self, snapshot: bytes, shared: list[Any]) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._shared = shared

    def persistent_load(self, place: int) -> Any:
        return self._shared[place]


def _is_view(array: np.ndarray) -> bool:
    base = array.base
    return type(base) is np.ndarray and base.flags.c_contiguous and array.size > 0 and not base.dtype.hasobject


def _obstacle(value: Any, apart: tuple[Any, ...]) -> Exception | None:
    """Why `value` cannot be pickled, leaving aside the objects that hold it."""
    try:
        _dump(value, [], apart)
    except Exception as error:
        return error
    return None


def _culprit(env: Any) -> str | None:
    layers = tuple(layers_of(env))
    for layer in layers:
        for name, value in vars(layer).items():
            if error := _obstacle(value, layers):
                return f"{type(layer).__name__}.{name} cannot be copied ({error})"
    return None


def _by_constructor(env: Any, apart: tuple[Any, ...]) -> tuple[Any, ...]:
    """EzPickle keeps only the constructor's arguments. Here the constructor gives only what cannot be pickled."""
    kind: Any = type(env)
    construct = functools.partial(kind, *env._ezpickle_args, **env._ezpickle_kwargs)
    native = native_attributes(env, apart)
    if native:
        fresh = construct()
        apart = (*apart, env, fresh)
        for name in native:
            if name not in vars(fresh) or _outline(vars(env)[name], apart) != _outline(vars(fresh)[name], apart):
                raise _Unfaithful(
                    f"{kind.__name__}.{name} cannot be copied, and has been changed since the constructor ran, "
                    "perhaps by `reset`"
                )
    carried = {name: value for name, value in vars(env).items() if name not in native}
    return construct, (), (carried, native), None, None, _carry_over


def _carry_over(env: Any, state: tuple[dict[str, Any], list[str]]) -> None:
    carried, native = state
    env.__dict__ = carried | {name: vars(env)[name] for name in native}


def _outline(value: Any, apart: tuple[Any, ...], depth: int = 3) -> Any:
    """What can be seen of a simulator's own object from outside, such as the gravity of a Box2D world."""
    if not _obstacle(value, apart):
        return _Data().over(value).digest
    if depth == 0:
        return type(value)
    if isinstance(value, (list, tuple, dict)):
        return [_outline(item, apart, depth - 1) for item in (value.items() if isinstance(value, dict) else value)]
    seen = {}
    for name in (name for name in dir(value) if not name.startswith("_")):
        with contextlib.suppress(Exception):  # a property may have no value in this state
            if not inspect.isroutine(item := getattr(value, name)):
                seen[name] = _outline(item, apart, depth - 1)
    return type(value), seen


class _Data(Walk):
    """Leaves out code and the environments that an attribute leads back to."""

    def parts(self, value: Any) -> tuple[Any, ...]:
        skipped = issubclass(type(value), (type, types.FunctionType, types.ModuleType, gymnasium.Env))
        return () if skipped else super().parts(value)


def _differences(env: Any, copy: Any) -> Iterator[str]:
    """A class can choose what it gives to pickle, and so lose attributes without an error."""
    for layer, copied in zip(layers_of(env), layers_of(copy), strict=True):
        for name, value in vars(layer).items():
            if _Data().over(value).digest != _Data().over(vars(copied).get(name)).digest:
                yield f"{type(layer).__name__}.{name}"
