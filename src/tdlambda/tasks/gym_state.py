"""The plain data in an environment and its wrappers: reading it for a checkpoint, and writing it back.

Each attribute is known by a path, such as "NormalizeObservation.obs_rms.mean". The bare environment's start with "env".
"""

import collections
import contextlib
import enum
import functools
import inspect
import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tdlambda.core.origins import is_own
from tdlambda.core.plain_data import GENERATORS, Encoder, NotPlainError, decode

_SMALL_BYTES = 16_384
_DEPTH = 4
_IGNORED = {"spec", "_cached_spec", "_saved_kwargs", "metadata", "_metadata", "render_mode", "_np_random_seed"}
_CHECKERS = (gymnasium.wrappers.PassiveEnvChecker, gymnasium.wrappers.OrderEnforcing)
# Many environments draw from these.
_GLOBAL_GENERATORS = {"numpy.random": np.random.get_state.__self__, "random": random.getstate.__self__}  # type: ignore[attr-defined]


class Reading(NamedTuple):
    values: dict[str, Any]  # as JSON data, with large values as digests
    is_whole: bool  # the environment holds nothing else, so these values alone give its state


def named_layers(env: Any) -> dict[str, Any]:
    """The environment and then its wrappers, by the first parts of their paths."""
    if not isinstance(env, gymnasium.Wrapper):
        return {"env": env}
    inner, name = named_layers(env.env), type(env).__name__
    alike = sum(type(layer).__name__ == name for layer in inner.values())
    return inner if isinstance(env, _CHECKERS) else inner | {f"{name}{alike + 1}" if alike else name: env}


def read(env: Any) -> Reading:
    values, is_whole, holders = {}, True, collections.Counter[int]()
    for path, value in _attributes(env):
        encoder = Encoder(_SMALL_BYTES)
        try:
            values[path] = encoder.encode(value)
        except (NotPlainError, RecursionError):
            is_whole = False
        holders.update(set(encoder.mutables))
    # Two attributes that share an array would no longer do so once written back.
    return Reading(values, is_whole and max(holders.values(), default=1) == 1)


def in_full(env: Any, paths: set[str]) -> dict[str, Any]:
    """The values at these paths, with every array."""
    values: dict[str, Any] = {}
    for path, value in _attributes(env):
        with contextlib.suppress(NotPlainError, RecursionError):
            values |= {path: Encoder(math.inf).encode(value)} if path in paths else {}
    return values


def write(env: Any, values: dict[str, Any]) -> None:
    """What belongs to a wrapper or an object that `env` lacks is left out."""
    layers = named_layers(env)
    for path, data in values.items():
        if path in _GLOBAL_GENERATORS:
            decode(data, _GLOBAL_GENERATORS[path])
            continue
        layer, *owners, name = path.split(".")
        owner = functools.reduce(lambda outer, inner: _own(outer).get(inner), owners, layers.get(layer))
        if hasattr(owner, "__dict__"):
            vars(owner)[name] = decode(data, vars(owner).get(name))


def is_random(data: Any) -> bool:
    return isinstance(data, dict) and "generator" in data


@contextlib.contextmanager
def global_generators_kept() -> Iterator[None]:
    states = {path: Encoder(math.inf).encode(generator) for path, generator in _GLOBAL_GENERATORS.items()}
    try:
        yield
    finally:
        write(None, states)


def _attributes(env: Any) -> Iterator[tuple[str, Any]]:
    layers = named_layers(env)
    packages = {"gymnasium", *(type(layer).__module__.partition(".")[0] for layer in layers.values())}
    seen = {id(layer) for layer in layers.values()}

    def within(path: str, owner: Any, depth: int) -> Iterator[tuple[str, Any]]:
        for name, value in _own(owner).items():
            if name in _IGNORED or id(value) in seen or _is_code(value) or isinstance(value, _CHECKERS):
                continue
            if isinstance(value, gymnasium.Space):  # only its generator changes
                seen.add(id(value))
                yield from _generators_of(f"{path}.{name}", value)
            elif depth and _is_part(value, packages):
                seen.add(id(value))
                yield from within(f"{path}.{name}", value, depth - 1)
            else:
                yield f"{path}.{name}", value

    yield from _GLOBAL_GENERATORS.items()
    for name, layer in layers.items():
        yield from within(name, layer, _DEPTH)


def _generators_of(path: str, space: Any) -> Iterator[tuple[str, Any]]:
    if space._np_random is not None:
        yield f"{path}._np_random", space._np_random


def _own(owner: Any) -> dict[str, Any]:
    return getattr(owner, "__dict__", {})


def _is_code(value: Any) -> bool:
    return inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)


def _is_part(value: Any, packages: set[str]) -> bool:
    """Whether it is an object of the environment's own package, or of the user's, rather than some library's."""
    if not hasattr(value, "__dict__") or isinstance(value, (*GENERATORS, enum.Enum, dict, list, tuple, np.ndarray)):
        return False
    module = type(value).__module__
    return module.partition(".")[0] in packages or is_own(module)
