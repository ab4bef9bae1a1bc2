"""Algorithms, features, tasks and schedules are pieces: frozen, validated settings that can be stored."""

import dataclasses
import importlib
import inspect
import numbers
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from tdlambda.core import checks
from tdlambda.core.fingerprint import fingerprint, is_users, plain

_built_in: dict[str, type["Piece"]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
class Piece:
    """Every subclass is a frozen dataclass with keyword-only fields.

    Each of ours that users can make gives `stored_as`: its name in checkpoints and in the keys of sweeps, and the
    source of its label. That name never changes, so the class's own can.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _setting_names: ClassVar[tuple[str, ...]] = ()
    _stored_as: ClassVar[str | None] = None
    # Words in the fingerprint of every user's subclass. They are in stored sweeps' keys, so they never change.
    _signed: ClassVar[tuple[str, ...]] = ("constants", "create", "label", "replace", "settings")

    def __init_subclass__(cls, stored_as: str | None = None) -> None:
        inherited = {name: Any for name in cls._setting_names if _is_value(vars(cls).get(name, property()))}
        cls.__annotations__ = inherited | inspect.get_annotations(cls)  # or a new default would be ignored
        dataclasses.dataclass(cls, frozen=True, kw_only=True, repr=False, eq=False)
        cls._stored_as, cls._setting_names = stored_as, tuple(field.name for field in dataclasses.fields(cls))
        if stored_as:
            if stored_as in _built_in or not cls.__module__.startswith("tdlambda."):
                raise TypeError(
                    f"stored_as is for tdlambda's own classes, each with a name of its own; got {stored_as}"
                )
            _built_in[stored_as] = cls

    def __post_init__(self) -> None:
        """Validate the settings."""

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names}

    def constants(self) -> dict[str, Any]:
        """What compiled code reads by name; only the numbers get there."""
        return self.settings()

    @classmethod
    def label(cls) -> str:
        """The name in the CLI and in sweep files."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls._stored_as or cls.__name__).lower()

    @classmethod
    def create(cls, **settings: Any) -> Self:
        """The constructor, with a suggestion for a misspelt setting."""
        for name in settings:
            checks.choice(f"{cls.__name__} setting", name, cls._setting_names)
        return cls(**settings)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return self.create(**self.settings() | changes)

    @classmethod
    def _own_code(cls) -> tuple[Any, ...]:
        """All that a user's subclass adds, for its fingerprint."""
        members = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("_")}
        own = {name: member for name, member in members.items() if is_users(plain(member))}
        return tuple(member for _, member in sorted(({name: name for name in cls._signed} | own).items()))

    def _normalise(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and describe(self) == describe(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self.settings().items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


class Default(float):
    """A value that the user did not choose, so that what suits a task or an optimizer may replace it."""


def _is_value(member: Any) -> bool:
    return not hasattr(member, "__get__")


def kinds_in(package: str, base: type) -> dict[str, Any]:
    """`kinds_of(base)`, once every file of `package` has been read."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
    return kinds_of(base)


def kinds_of(base: type) -> dict[str, Any]:
    """Our subclasses of `base` that give `stored_as`, by their labels."""
    return dict(sorted((kind.label(), kind) for kind in _built_in.values() if issubclass(kind, base)))


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<array {value.shape}>"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else repr(value)


def numeric_record(settings: dict[str, Any]) -> np.ndarray:
    """The numbers among `settings` as one record, which compiled code reads by name."""
    numeric = {name: value for name, value in settings.items() if isinstance(value, numbers.Real)}
    fields = [(name, np.float64) for name in numeric] or [("_", np.float64)]
    return np.array([tuple(numeric.values()) or (0,)], (np.record, fields))


def added_later() -> Any:
    """A setting, None by default, that is described only when it is given. Stored sweeps then keep their keys."""
    return dataclasses.field(default=None, metadata={"added later": True})


def _is_left_out(piece: Piece, name: str) -> bool:
    return getattr(piece, name) is None and "added later" in piece.__dataclass_fields__[name].metadata


def is_torch_module(value: Any) -> bool:
    """This does not import PyTorch: whoever has a module has done that."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def describe(value: Any) -> Any:
    """`value` as JSON data. Users' code appears as its name and a fingerprint only."""
    if isinstance(value, Piece):
        kind = type(value)
        settings = {
            name: describe(setting) for name, setting in value.settings().items() if not _is_left_out(value, name)
        }
        if kind._stored_as:
            return {"piece": kind._stored_as, **settings}
        ours = [name for base in kind.__mro__ if (name := getattr(base, "_stored_as", None))]
        return {"code": kind.__name__, "fingerprint": fingerprint((*kind._own_code(), *ours[:1])), **settings}
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (tuple, list)):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {"mapping": {name: describe(item) for name, item in value.items()}}
    if is_torch_module(value):
        weights = tuple(tensor.cpu().double().numpy() for tensor in value.state_dict().values())
        forward = getattr(type(value), "forward", None) or value.code  # TorchScript keeps it as text
        return {"code": type(value).__name__, "fingerprint": fingerprint((repr(value), forward, weights))}
    if isinstance(value, Callable):  # type: ignore[arg-type]
        return {"code": getattr(value, "__name__", type(value).__name__), "fingerprint": fingerprint(value)}
    return value


def rebuild(data: Any) -> Any:
    """The inverse of `describe`. It raises LookupError, with the name, at users' code."""
    if not isinstance(data, dict):
        return data
    if "code" in data:
        raise LookupError(data["code"])
    if "mapping" in data:
        return data["mapping"]
    settings = {name: rebuild(value) for name, value in data.items() if name != "piece"}
    return _built_in[checks.choice("piece", data.get("piece"), _built_in)].create(**settings)
