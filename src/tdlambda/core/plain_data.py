"""Numbers, text, arrays, random generators and containers of these as JSON data, and back with their own types."""

import base64
import collections
import contextlib
import hashlib
import marshal
import math
import random
from typing import Any

import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MOST_ITEMS = 50_000


class NotPlainError(Exception):
    """The value holds some other object, or too many items."""


class Encoder:
    """For one value. An array or a container of over `most_bytes` is only digested, and cannot be decoded."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._items = most_bytes, 0
        self.mutables: list[int] = []  # the identities of what could be changed in place

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if isinstance(value, GENERATORS):
            return {
                "generator": type(getattr(value, "bit_generator", value)).__name__,
                "of": self.encode(_state(value)),
            }
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcUS":
            return self._array(value)
        if kind not in (dict, collections.OrderedDict, collections.deque, *_SEQUENCES.values()):
            raise NotPlainError
        if not self._items and self._most_bytes < math.inf:
            with contextlib.suppress(ValueError):  # marshal takes only plain data, and is many times faster than this
                if len(packed := marshal.dumps(value, 2)) > self._most_bytes:
                    return {"digest": hashlib.sha256(packed).hexdigest()}
        self._items += len(value) + 1
        if self._items > _MOST_ITEMS or id(value) in self.mutables[:1]:
            raise NotPlainError
        if kind not in (tuple, frozenset):
            self.mutables.append(id(value))
        if isinstance(value, dict):
            return {kind.__name__: [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        items = list(map(self.encode, value))
        if kind is collections.deque:
            return {"deque": items, "maxlen": value.maxlen}
        return {kind.__name__: sorted(items, key=repr) if kind in (set, frozenset) else items}

    def _array(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            self.mutables.append(id(value if value.base is None else value.base))
        if value.nbytes > self._most_bytes:
            return {"digest": hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()}
        shape = list(value.shape) if isinstance(value, np.ndarray) else None
        return {"array": base64.b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": shape}


def decode(data: Any, present: Any = None) -> Any:
    """A generator that is `present` is set and returned, since others may hold it too."""
    if not isinstance(data, dict):
        return data
    if "generator" in data:
        return _generator(data["generator"], decode(data["of"]), present)
    if "array" in data:
        array = np.frombuffer(base64.b64decode(data["array"]), data["dtype"])
        return array[0] if data["shape"] is None else array.reshape(data["shape"]).copy()
    if "deque" in data:
        return collections.deque(map(decode, data["deque"]), data["maxlen"])
    ((kind, items),) = data.items()
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](map(decode, items))
    return (dict if kind == "dict" else collections.OrderedDict)((decode(key), decode(item)) for key, item in items)


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _generator(kind: str, state: Any, present: Any) -> Any:
    generator = present if type(getattr(present, "bit_generator", present)).__name__ == kind else None
    if kind == "Random":
        (generator := generator or random.Random()).setstate(state)
    elif kind == "RandomState":
        (generator := generator or np.random.RandomState(getattr(np.random, state["bit_generator"])())).set_state(state)
    else:
        (generator := generator or np.random.Generator(getattr(np.random, kind)())).bit_generator.state = state
    return generator
