"""Plain data as JSON data, and back with its own types.

That is numbers, text, arrays, random generators, containers of these, and objects of the classes that the caller lists.
"""

import base64
import collections
import contextlib
import copyreg
import enum
import hashlib
import marshal
import math
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict, collections.Counter)}
_FACTORIES = {kind.__name__: kind for kind in (int, float, bool, list, set, dict)}  # of a defaultdict
_MOST_ITEMS = 200_000
_NO_CLASSES: Mapping[str, type] = {}


class NotPlainError(Exception):
    """The value holds some other object, or too many items."""


class Encoder:
    """For one value. An array or a container of over `most_bytes` is only digested, and cannot be decoded."""

    def __init__(self, most_bytes: float, classes: Mapping[str, type] = _NO_CLASSES) -> None:
        self._most_bytes, self._classes, self._items = most_bytes, classes, 0
        # The identities of what could be changed in place: arrays and containers, and objects.
        self.mutables: set[int] = set()
        self.objects: set[int] = set()

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if isinstance(value, GENERATORS):
            return {"generator": _kind_of_generator(value), "of": self.encode(_state(value))}
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcUS":
            return self._array(value)
        if self._classes.get(kind.__qualname__) is kind:
            return {"class": kind.__qualname__, "of": self._object(value)}
        if kind in (*_MAPPINGS.values(), *_SEQUENCES.values(), collections.deque, collections.defaultdict):
            return self._container(value)
        raise NotPlainError

    def _object(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self.encode(value.value)
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return self.encode(tuple(value))
        has_only_attributes = type(value).__new__ is object.__new__ and not copyreg._slotnames(type(value))  # type: ignore[attr-defined]
        if not (has_only_attributes and hasattr(value, "__dict__")) or id(value) in self.objects:
            raise NotPlainError
        self.objects.add(id(value))
        return self.encode(vars(value))

    def _container(self, value: Any) -> Any:
        kind = type(value)
        if not self._items and self._most_bytes < math.inf:
            with contextlib.suppress(ValueError):  # marshal takes only built-in types, and is many times faster
                if len(packed := marshal.dumps(value, 2)) > self._most_bytes:
                    return {"digest": hashlib.sha256(packed).hexdigest()}
        self._items += len(value) + 1
        if self._items > _MOST_ITEMS:
            raise NotPlainError
        if kind not in (tuple, frozenset):
            self.mutables.add(id(value))
        items = (
            [list(map(self.encode, pair)) for pair in value.items()]
            if isinstance(value, dict)
            else list(map(self.encode, value))
        )
        if kind is collections.deque:
            return {"deque": items, "maxlen": value.maxlen}
        if kind is not collections.defaultdict:
            return {kind.__name__: sorted(items, key=repr) if kind in (set, frozenset) else items}
        if value.default_factory not in _FACTORIES.values():
            raise NotPlainError
        return {"defaultdict": items, "factory": value.default_factory.__name__}

    def _array(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            self.mutables.add(id(value if value.base is None else value.base))
        if value.nbytes > self._most_bytes:
            return {"digest": hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()}
        shape = list(value.shape) if isinstance(value, np.ndarray) else None
        return {"array": base64.b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": shape}


def decode(data: Any, classes: Mapping[str, type] = _NO_CLASSES, present: Any = None) -> Any:
    """A generator that is `present` is set and returned, since others may hold it too."""

    def each(items: Any) -> list[Any]:
        return [each(item) if isinstance(item, list) else decode(item, classes) for item in items]

    if not isinstance(data, dict):
        return data
    if "generator" in data:
        return _generator(data["generator"], decode(data["of"]), present)
    if "array" in data:
        array = np.frombuffer(base64.b64decode(data["array"]), data["dtype"])
        return array[0] if data["shape"] is None else array.reshape(data["shape"]).copy()
    if "class" in data:
        return _object(classes.get(data["class"]), decode(data["of"], classes))
    if "deque" in data:
        return collections.deque(each(data["deque"]), data["maxlen"])
    if "defaultdict" in data:
        return collections.defaultdict(_FACTORIES[data["factory"]], each(data["defaultdict"]))
    ((kind, items),) = data.items()
    return _SEQUENCES[kind](each(items)) if kind in _SEQUENCES else _MAPPINGS[kind](dict(each(items)))


def _object(kind: Any, contents: Any) -> Any:
    if kind is None:
        raise NotPlainError
    if issubclass(kind, enum.Enum):
        return kind(contents)
    if issubclass(kind, tuple):
        return kind._make(contents)
    vars(made := object.__new__(kind)).update(contents)
    return made


def _kind_of_generator(generator: Any) -> str:
    return type(getattr(generator, "bit_generator", generator)).__name__


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _generator(kind: str, state: Any, present: Any) -> Any:
    generator = present if _kind_of_generator(present) == kind else None
    if kind == "Random":
        (generator := generator or random.Random()).setstate(state)
    elif kind == "RandomState":
        (generator := generator or np.random.RandomState(getattr(np.random, state["bit_generator"])())).set_state(state)
    else:
        (generator := generator or np.random.Generator(getattr(np.random, kind)())).bit_generator.state = state
    return generator
