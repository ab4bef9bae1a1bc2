"""The plain data in an environment and its wrappers: reading it for a checkpoint, and writing it back.

Each attribute is known by a path, such as "NormalizeObservation.obs_rms.mean". The bare environment's start with "env".
"""

import abc
import collections
import contextlib
import enum
import inspect
import math
import random
import types
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tdlambda.core.origins import is_own
from tdlambda.core.plain_data import GENERATORS, Encoder, NotPlainError, decode

_SMALL_BYTES = 16_384
_DEPTH = 4
_IGNORED = {"spec", "_cached_spec", "_saved_kwargs", "metadata", "_metadata", "render_mode", "_np_random_seed"}
_CHECKERS = (gymnasium.wrappers.PassiveEnvChecker, gymnasium.wrappers.OrderEnforcing)
_METACLASSES = (type, abc.ABCMeta, enum.EnumType)
# Many environments draw from these.
_GLOBAL_GENERATORS = {"numpy.random": np.random.get_state.__self__, "random": random.getstate.__self__}  # type: ignore[attr-defined]


class Reading(NamedTuple):
    values: dict[str, Any]  # as JSON data, with large values as digests
    others: dict[str, Any]  # the attributes that are not plain data
    is_whole: bool  # these values alone give the environment's state


def named_layers(env: Any) -> dict[str, Any]:
    """The environment and then its wrappers, by the first parts of their paths."""
    if not isinstance(env, gymnasium.Wrapper):
        return {"env": env}
    inner, name = named_layers(env.env), type(env).__name__
    alike = sum(type(layer).__name__ == name for layer in inner.values())
    return inner if isinstance(env, _CHECKERS) else inner | {f"{name}{alike + 1}" if alike else name: env}


def read(env: Any) -> Reading:
    contents, values, encoders = _Contents(env), {}, {}
    for path, value in contents.attributes.items():
        with contextlib.suppress(NotPlainError, RecursionError):
            values[path] = (encoder := Encoder(_SMALL_BYTES, contents.classes)).encode(value)
            encoders[path] = encoder
    # What two attributes share would no longer be shared once written back.
    holders = collections.Counter(
        [*contents.entered, *(held for each in encoders.values() for held in each.mutables | each.objects)]
    )
    shared = {held for held, count in holders.items() if count > 1}
    values = {path: data for path, data in values.items() if not shared & encoders[path].objects}
    others = {path: value for path, value in contents.attributes.items() if path not in values}
    return Reading(values, others, not (others or shared))


def in_full(env: Any, paths: set[str]) -> dict[str, Any]:
    """The values at these paths, however large."""
    contents, values = _Contents(env), {}
    for path in paths & contents.attributes.keys():
        with contextlib.suppress(NotPlainError, RecursionError):
            values[path] = Encoder(math.inf, contents.classes).encode(contents.attributes[path])
    return values


def write(env: Any, values: dict[str, Any]) -> None:
    """What belongs to a wrapper, an object or a class that `env` lacks is left out."""
    contents = _Contents(env)
    for path, data in values.items():
        holder, _, name = path.rpartition(".")
        with contextlib.suppress(NotPlainError):
            value, owner = decode(data, contents.classes, contents.attributes.get(path)), contents.owners.get(holder)
            if isinstance(owner, type):
                setattr(owner, name, value)
            elif owner is not None:
                vars(owner)[name] = value


def is_random(data: Any) -> bool:
    return isinstance(data, dict) and "generator" in data


class _Contents:
    """Enters the layers, their classes if those are the user's, and the objects that they have as attributes."""

    def __init__(self, env: Any) -> None:
        layers = named_layers(env)
        self._packages = {"gymnasium", *(type(layer).__module__.partition(".")[0] for layer in layers.values())}
        self.attributes: dict[str, Any] = dict(_GLOBAL_GENERATORS)
        self.owners: dict[str, Any] = {}
        self.entered = {id(layer) for layer in layers.values()}
        self.classes: dict[str, type] = {}  # of the objects that containers may hold
        for name, layer in layers.items():
            self._enter(name, layer, _DEPTH)
            for kind in (kind for kind in type(layer).__mro__ if is_own(kind.__module__)):
                self._enter(f"{name}.{kind.__name__}()", kind, 0)
                self._note_classes_known_to(kind)

    def _enter(self, path: str, owner: Any, depth: int) -> None:
        self.owners[path] = owner
        self.entered.add(id(owner))
        for name, value in vars(owner).items():
            if name in _IGNORED or name.startswith(("__", "_abc")) or id(value) in self.entered or _is_code(value):
                continue
            if isinstance(value, gymnasium.Space):  # only its generator changes
                self.owners[f"{path}.{name}"] = value
                self.entered.add(id(value))
                if value._np_random is not None:
                    self.attributes[f"{path}.{name}._np_random"] = value._np_random
            elif depth and self._is_part(value):
                self._enter(f"{path}.{name}", value, depth - 1)
            else:
                self.attributes[f"{path}.{name}"] = value

    def _is_part(self, value: Any) -> bool:
        """Whether it is an object of the environment's own package, or of the user's, rather than some library's."""
        if not hasattr(value, "__dict__") or isinstance(value, (*GENERATORS, enum.Enum, dict, list, tuple, np.ndarray)):
            return False
        module = type(value).__module__
        return module.partition(".")[0] in self._packages or is_own(module)

    def _note_classes_known_to(self, kind: type) -> None:
        """The user's own, in the file that defines `kind` and in those of theirs that it imports.

        A class with an instance at the top of such a file is left out, since a copy would not be that instance.
        """
        scopes = {id(item.__globals__): item.__globals__ for item in vars(kind).values() if inspect.isfunction(item)}
        known = [*vars(kind).values(), *(item for scope in scopes.values() for item in scope.values())]
        known += [
            item
            for module in known
            if inspect.ismodule(module) and is_own(module.__name__)
            for item in vars(module).values()
        ]
        unique = {type(item) for item in known if not isinstance(item, (enum.Enum, tuple))}
        own = (item for item in known if type(item) in _METACLASSES and item not in unique and is_own(item.__module__))
        self.classes |= {item.__qualname__: item for item in own}


def _is_code(value: Any) -> bool:
    is_member = hasattr(type(value), "__get__")  # such as a property
    return is_member or inspect.isroutine(value) or isinstance(value, (type, types.ModuleType, *_CHECKERS))
