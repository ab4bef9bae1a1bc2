"""The code behind a Gymnasium environment, however that is given."""

import contextlib
import inspect
import sys
import types
from collections.abc import Collection
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, WrapperSpec, find_highest_version, load_env_creator
from gymnasium.utils import EzPickle

from tdlambda.core.bytecode import codes_in
from tdlambda.core.contents import Walk, closure_of, digest, is_own_code, is_unseeded
from tdlambda.tasks.gym_copies import Copies, layers_of, native_attributes

_LONGEST_ID = 200


def code_of(source: Any) -> str:
    """A digest of the code behind an EnvSpec, a function or class that makes an environment, an environment with
    its wrappers, or `Copies` of one.

    It covers the constants that the code reads and the versions of installed packages. It leaves out an environment's
    attributes and the variables that the code itself changes, so stepping does not alter it.
    """
    source = source.make() if isinstance(source, Copies) else source
    roots = _code_in(source) if isinstance(source, gymnasium.Env) else (source,)
    walk = GymWalk(GymWalk(()).over(roots).changed).over(roots)
    return digest((walk.digest, walk.libraries))


def behind(task: Any) -> tuple[Any, ...]:
    """All that a Gymnasium task is made from, for a `GymWalk`."""
    settings = {name: value for name, value in task.settings().items() if value is not None}
    source, made = settings.pop("env"), tuple[Any, ...]()
    settings["options"] = tuple(sorted(settings["options"].items()))
    if callable(source) and not isinstance(source, (gymnasium.Env, Copies)):  # it may work out an id as it runs
        with contextlib.closing(task.make()) as env:
            spec = env.unwrapped.spec
            made = spec and gymnasium.registry.get(spec.id), *map(type, layers_of(env))
    return type(task), task.registration or source, made, *sorted(settings.items())


def _code_in(env: Any) -> tuple[Any, ...]:
    """The classes of its layers, and then the user's other code that its attributes lead to, in a steady order."""
    classes, held = tuple(map(type, layers_of(env))), _Held().over(env).found
    around = GymWalk(()).over(classes).over(tuple(held))
    # A function that a method has defined is known with that method, and what it encloses is the instance's data.
    methods = [code for code in GymWalk(()).over(classes).code if inspect.isfunction(code)]
    inner = {code for method in methods for code in list(codes_in(method.__code__))[1:]}
    others = [code for code in around.code if getattr(code, "__code__", None) not in inner]
    names = [code.__qualname__ for code in others]

    def order(code: Any) -> tuple[str, str]:
        shares_name = names.count(code.__qualname__) > 1
        return code.__qualname__, GymWalk(around.changed).over(code).digest if shares_name else ""

    return *classes, *sorted(others, key=order)


class GymWalk(Walk):
    """Also follows entry points and the ids in any text, and keeps the `entries` and `entry_points` it meets."""

    def __init__(self, changing: Collection[str] | None = None) -> None:
        super().__init__(changing)
        self.entries: dict[str, EnvSpec] = {}
        self.entry_points: dict[str, Any] = {}
        self._names = {spec.id.removesuffix(f"-v{spec.version}"): spec for spec in gymnasium.registry.values()}

    def named_by(self, text: str) -> Any:
        if len(text) > _LONGEST_ID:
            return None
        module, _, name = text.rpartition(":")
        if name not in gymnasium.registry and (spec := self._names.get(name)):
            name += f"-v{find_highest_version(spec.namespace, spec.name)}"
        return gymnasium.registry.get(name) or getattr(sys.modules.get(module), "__dict__", {}).get(name)

    def parts(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind is Copies:
            return (value.make(),)
        if kind in (EnvSpec, WrapperSpec):
            return self._of_spec(value)
        if issubclass(kind, type) and issubclass(value, gymnasium.Env) and not is_own_code(value):
            # The simulator that an installed environment's module imports has a version of its own.
            for used in vars(sys.modules.get(value.__module__, types)).values():
                if inspect.ismodule(used) and value.__module__.partition(".")[0] != used.__name__.partition(".")[0]:
                    self.note_package(used.__name__)
        return super().parts(value)

    def _of_spec(self, spec: Any) -> tuple[Any, ...]:
        if isinstance(spec, EnvSpec) and spec.id in gymnasium.registry:
            self.entries[spec.id] = gymnasium.registry[spec.id]
        entry = spec.entry_point
        # A wrapper defined in a function cannot be loaded, but is then known by the object that has this spec.
        with contextlib.suppress(ImportError, AttributeError, ValueError, gymnasium.error.Error):
            if isinstance(entry, str):
                entry = load_env_creator(entry)
                self.entry_points[spec.entry_point] = entry
        # Its name is left out, as that would lead to the registry's entry, which need not be this one.
        unused = ("id", "name", "entry_point", "vector_entry_point")
        return entry, *((name, item) for name, item in vars(spec).items() if name not in unused)

    def attributes(self, value: Any, found: dict[str, Any]) -> dict[str, Any]:
        if isinstance(value, gymnasium.Env):  # each run seeds it
            unused = ["_np_random", "_np_random_seed", "_cached_spec"]
            unused += native_attributes(value) if isinstance(value, EzPickle) else []
            found = {name: item for name, item in found.items() if name not in unused}
        elif isinstance(value, gymnasium.Space) and is_unseeded(found.get("_np_random")):  # made on first use
            found = found | {"_np_random": None}
        return super().attributes(value, found)

    def sees_inside(self, kind: type) -> bool:
        return issubclass(kind, gymnasium.Env) or super().sees_inside(kind)


class _Held(Walk):
    """Finds the user's functions and classes among an environment's attributes, and does not enter them."""

    def __init__(self, changing: Collection[str] | None = None) -> None:
        super().__init__(changing)
        self.found: list[Any] = []

    def parts(self, value: Any) -> tuple[Any, ...]:
        if inspect.ismodule(value):
            value = [item for item in vars(value).values() if is_own_code(item)]
        if not is_own_code(value):
            return super().parts(value)
        self.found.append(value)
        return tuple(closure_of(value).values()) if inspect.isfunction(value) else ()

    def sees_inside(self, kind: type) -> bool:
        return issubclass(kind, gymnasium.Env) or super().sees_inside(kind)
