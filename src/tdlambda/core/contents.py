"""A digest of any Python object: its data, and all the user's code that it can reach, alike in every process."""

import collections
import contextlib
import copyreg
import functools
import hashlib
import importlib
import importlib.util
import inspect
import io
import logging
import random
import sys
import threading
import types
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any, Self, cast

import numpy as np

from tdlambda.core.bytecode import usage_of
from tdlambda.core.origins import is_own, version_of

_ATOMS = {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range}
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_WITHOUT_EFFECT = (*_LOCKS, logging.Logger, types.GetSetDescriptorType, types.MemberDescriptorType)
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator)
# Python fills these as a program runs: in an abstract class, in flags, and in a function of `singledispatch`.
_CACHES = ("_abc_impl", "_value2member_map_", "_inverted_", "dispatch_cache", "cache_token")
# `random.random` and `np.random.rand` are methods of generators that the whole process shares.
_SHARED_GENERATORS = tuple(cast(Any, method).__self__ for method in (random.random, np.random.rand))
_LARGEST_SEED = 2**96  # NumPy takes 128 bits from the system when it is given no seed


def digest(value: Any) -> str:
    return Walk().over(value).digest


def is_own_code(value: Any) -> bool:
    """A function or class of the user's, or a library's class that has been given a method of the user's."""
    if isinstance(value, types.FunctionType):  # its `__module__` may have been copied from a function that it wraps
        return is_own(value.__globals__.get("__name__"))
    if not isinstance(value, type):
        return False
    methods = (item for name, item in vars(value).items() if inspect.isfunction(item) and not name.startswith("__"))
    return is_own(_module_of(value)) or any(map(is_own_code, methods))


class Walk:
    """Visits each object once, without recursion. Code from installed packages is known by name, and not entered.

    With `changing`, the variables and attributes that `bytecode.Usage.changed` names so are left out, and so is
    the place that a generator or an iterator has reached.
    """

    def __init__(self, changing: Collection[str] | None = None) -> None:
        self.code: list[Any] = []  # the user's functions and classes
        self.bindings: dict[tuple[int, str], tuple[Any, str, Any]] = {}  # a module or class, a name in it, the value
        self.changed: set[str] = set()
        self.unreadable: set[str] = set()  # the types of objects whose state Python cannot see
        self._packages: set[str] = set()
        self._changing, self._ordering = changing, False
        self._hash, self._waiting = hashlib.sha256(), collections.deque[Any]()
        self._seen: dict[int, tuple[int, Any]] = {}  # which keeps each object, so that its id is not used again

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    @property
    def libraries(self) -> dict[str, str]:
        """The versions of the installed packages that were met. They are not in the digest."""
        return {name: version for name in sorted(self._packages) if (version := version_of(name))}

    def over(self, value: Any) -> Self:
        self._write(value)
        while self._waiting:
            self._write(self.parts(self._waiting.popleft()))
        return self

    def _write(self, value: Any) -> None:
        """Whether equal immutable objects are one object is an accident, so only the others are numbered."""
        kind = type(value)
        if kind in _ATOMS:
            self._hash.update(b"%d:%b" % (len(value), value) if kind is bytes else f"{value!a},".encode())
            if kind is str and (named := self.named_by(value)) is not None and type(named) is not str:
                self._write(named)
        elif kind is tuple:
            self._hash.update(b"(")
            for item in value:
                self._write(item)
            self._hash.update(b")")
        elif issubclass(kind, (frozenset, types.CodeType, types.MethodType, np.generic, np.dtype)):
            self._write(self.parts(value))
        else:
            if id(value) not in self._seen:
                self._seen[id(value)] = len(self._seen), value
                self._waiting.append(value)
            self._hash.update(b"#%d," % self._seen[id(value)][0])

    def named_by(self, text: str) -> Any:
        """The object that `text` stands for, if any."""
        return None

    def note_package(self, module: str) -> None:
        if not is_own(module):
            self._packages.add(module.partition(".")[0])

    def parts(self, value: Any) -> tuple[Any, ...]:
        """What `value` is made of."""
        kind = type(value)
        if issubclass(kind, type):
            return self._of_class(value)
        if kind is types.FunctionType:
            return self._of_function(value)
        if issubclass(kind, types.ModuleType):
            return self._of_module(value)
        if kind is types.CodeType:  # but not its file or its lines, so that comments can change
            counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
            return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, counts, value.co_consts
        if kind is list:
            return "list", *value
        if kind in (dict, types.MappingProxyType):
            return "dict", *value.items()
        if issubclass(kind, (set, frozenset)):
            return kind, *self._ordered(value)
        if issubclass(kind, np.dtype):
            return (repr(value),)
        if kind in (np.ndarray, np.memmap) or issubclass(kind, np.generic):
            return value.dtype, value.shape, value.tolist() if value.dtype.hasobject else _hashed(value)
        if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
            numbers = value.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), value.requires_grad, _hashed(numbers)
        if issubclass(kind, _GENERATORS):
            return self._of_generator(value)
        if issubclass(kind, _WITHOUT_EFFECT) or _is_terminal(value):
            return ()
        if self._changing is not None and issubclass(kind, (random.Random, Iterator)):
            return (kind,)
        return self._of_callable(value) or self._of_object(value)

    def attributes(self, value: Any, found: dict[str, Any]) -> dict[str, Any]:
        """Those among an object's attributes that count."""
        kind = type(value)
        # What a library's object has worked out, and kept, follows from the rest of it.
        lazy = [name for name in found if isinstance(getattr(kind, name, None), functools.cached_property)]
        kept = [name for name in found if name not in lazy or is_own_code(kind)]
        return {name: found[name] for name in kept if self._lasts(f".{name}", f"self.{name}")}

    def _lasts(self, *names: str) -> bool:
        return not any(name in (self._changing or ()) or name.lstrip(".") in _CACHES for name in names)

    def _ordered(self, items: Any) -> list[Any]:
        def key(item: Any) -> str:
            walk = type(self)(self._changing)
            walk._ordering = True  # or an item that leads back to its set would never be done
            return walk.over(item).digest

        if all(type(item) in _ATOMS for item in items):
            return sorted(items, key=repr)
        return [len(items)] if self._ordering else sorted(items, key=key)

    def _named(self, module: Any, name: str) -> tuple[Any, ...]:
        self.note_package(str(module))
        return str(module), name

    def _of_class(self, kind: type) -> tuple[Any, ...]:
        if not is_own_code(kind):
            return *self._named(_module_of(kind), kind.__qualname__), kind.__bases__
        self.code.append(kind)
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            if name not in (*_CACHES, "__dict__", "__weakref__")
            and (not name.startswith("__") or hasattr(member, "__get__"))
        }
        self.bindings |= {(id(kind), name): (kind, name, member) for name, member in members.items()}
        lasting = (item for item in members.items() if self._lasts(f".{item[0]}") or hasattr(item[1], "__get__"))
        return kind.__name__, type(kind), kind.__bases__, *lasting

    def _of_function(self, function: Any) -> tuple[Any, ...]:
        code, scope = function.__code__, function.__globals__
        enclosed = tuple(item for item in closure_of(function).items() if self._lasts(item[0]))
        if not is_own_code(function):  # a library's decorator may enclose the user's function
            return *self._named(scope.get("__name__"), code.co_qualname), enclosed
        self.code.append(function)
        usage = usage_of(code)
        self.changed |= usage.changed
        paths = sorted(usage.paths)
        if {("globals",), ("eval",), ("exec",)} & usage.paths:  # then it may read any global
            paths += [(name,) for name in sorted(scope) if not name.startswith("__")]
        read = tuple(self._read(scope, path) for path in paths)
        imported = tuple(self._imported(scope, *entry) for entry in usage.imports)
        own = tuple(sorted(self.attributes(function, vars(function)).items()))
        return code, function.__defaults__, function.__kwdefaults__, own, enclosed, read, imported

    def _read(self, scope: dict[str, Any], path: tuple[str, ...]) -> Any:
        """What `a.b.c` reads, as far as the dots lead through the user's modules."""
        name, *rest = path
        if name not in scope:
            return scope.get("__getattr__")
        value, module = scope[name], sys.modules.get(scope.get("__name__", ""))
        if getattr(module, "__dict__", None) is scope:
            self.bindings[id(module), name] = module, name, value
        if rest and inspect.ismodule(value) and is_own(value.__name__):
            return self._read(vars(value), tuple(rest))
        is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
        return value if is_code or self._lasts(name, f".{name}") else None

    def _imported(self, scope: dict[str, Any], name: str, wanted: tuple[str, ...]) -> Any:
        """What an import inside a function gives. One that fails here fails there too, and may be meant to."""
        with contextlib.suppress(Exception):
            name = importlib.util.resolve_name(name, scope.get("__package__"))
            if not is_own(name):
                return self._named(name, "")
            module = __import__(name, fromlist=wanted)
            return tuple(self._read(vars(module), (each,)) for each in wanted) or module
        return None

    def _of_module(self, module: types.ModuleType) -> tuple[Any, ...]:
        """A module that is passed around, and not only read by dots, counts whole."""
        if not is_own(module.__name__):
            return self._named(module.__name__, "")
        names = [name for name in sorted(vars(module)) if not name.startswith("__")]
        return tuple((name, self._read(vars(module), (name,))) for name in names)

    def _of_generator(self, generator: Any) -> tuple[Any, ...]:
        if is_unseeded(generator):
            return ()
        bits = _bits(generator)
        return (getattr(bits.seed_seq, "entropy", None),) if self._changing is not None else (bits.state,)

    def _of_callable(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind in (types.MethodType, types.BuiltinMethodType):
            owner = value.__self__
            shared = any(owner is generator for generator in _SHARED_GENERATORS) or inspect.ismodule(owner)
            named = (getattr(value, "__func__", None), str(value.__module__), getattr(value, "__name__", ""))
            return *named, None if shared else owner
        if issubclass(kind, property):
            return kind, value.fget, value.fset, value.fdel
        if issubclass(kind, (staticmethod, classmethod)):
            return kind, value.__func__
        if issubclass(kind, functools.cached_property):
            return kind, value.func
        if not is_own_code(kind):  # Numba's functions and the caches of functools hold what they have computed
            for name in ("py_func", "__wrapped__"):
                if name in getattr(value, "__dict__", ()):
                    return kind, vars(value)[name]
        return ()

    def _of_object(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if hasattr(kind, "_setting_names"):  # a piece, whose other attributes are caches
            return kind, *value.settings().items()
        found = getattr(value, "__dict__", None)
        try:
            with warnings.catch_warnings(action="ignore"):
                reducer: Callable[[Any], Any] | None = copyreg.dispatch_table.get(kind)
                recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            if not found or isinstance(value, io.IOBase):
                self.unreadable.add(kind.__name__)
            recipe = ()
        if isinstance(recipe, str):
            return kind, recipe
        _, arguments, state, items, pairs = (*recipe, *[None] * 5)[:5]
        if isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict) and not state[0]:
            state = state[1]  # slots
        if isinstance(state, dict) and all(isinstance(name, str) for name in state):
            # A class may keep from pickle an attribute that still decides what it does.
            hidden = found if found and self.sees_inside(kind) else {}
            state = tuple(sorted(self.attributes(value, state | hidden).items()))
        elif found and self.sees_inside(kind):
            state = state, *sorted(self.attributes(value, found).items())
        return kind, arguments, state, tuple(items or ()), tuple(pairs or ())

    def sees_inside(self, kind: type) -> bool:
        """Whether all an object's attributes count, and not only those that it gives to pickle."""
        return is_own_code(kind)


def closure_of(function: Any) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def is_unseeded(generator: Any) -> bool:
    entropy = getattr(getattr(_bits(generator), "seed_seq", None), "entropy", None)
    return isinstance(entropy, int) and entropy > _LARGEST_SEED


def _module_of(kind: type) -> str:
    return str(getattr(kind, "__module__", "builtins"))  # a type written in C may have none


def _bits(generator: Any) -> Any:
    return getattr(generator, "bit_generator", getattr(generator, "_bit_generator", generator))


def _is_terminal(value: Any) -> bool:
    return any(value is stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def _hashed(array: Any) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
