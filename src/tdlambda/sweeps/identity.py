"""All that decides an experiment's runs, as text, so that stored runs are reused only for the same thing."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from tdlambda.core.pieces import describe
from tdlambda.sweeps.grid import steady_repr
from tdlambda.tasks import Task
from tdlambda.training.experiment import Experiment
from tdlambda.training.runner import Budget

OPTIONS = ("features", "epsilon", "gamma", "interest", "weights")
_LONGEST_TEXT = 2000
_DEPTH = 5


def key_of(description: str, metric: str, budget: Budget, seed: int) -> str:
    """What stored runs are filed under. The text is part of the folder's format, and follows no name in the code."""
    limits = f"Budget(episodes={budget.episodes}, steps={budget.steps}, interval={budget.interval})"
    return hashlib.sha256(f"{description}{metric}{limits}{seed}".encode()).hexdigest()[:16]


class Describer:
    """Describes each task and feature map once, as they can hold large tables."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}

    def experiment(self, experiment: Experiment) -> str:
        """A JSON object."""
        parts = ((name, getattr(experiment, name)) for name in ("algorithm", "task", *OPTIONS))
        return "{" + ", ".join(f'"{name}": {self._text(part)}' for name, part in parts if part is not None) + "}"

    def _text(self, part: Any) -> str:
        if id(part) not in self._known:
            data: Any = float(part) if isinstance(part, int) else describe(part)
            if isinstance(part, Task) and isinstance(data.get("env"), str):
                data["registered"] = _digest(_contents(part.registration))
            text = json.dumps(data, default=lambda value: _digest(_contents(value)), sort_keys=True)
            self._known[id(part)] = part, text if len(text) <= _LONGEST_TEXT else json.dumps(_digest(text))
        return self._known[id(part)][1]


def _digest(value: Any) -> dict[str, str]:
    return {"sha256": hashlib.sha256(repr(value).encode()).hexdigest()}


def _contents(value: Any, depth: int = _DEPTH) -> Any:
    """An environment, or any other object, is known by its attributes and by the code of `reset` and `step`."""
    if depth == 0 or isinstance(value, np.random.Generator):
        return None
    if isinstance(value, type):
        return value.__name__, [describe(getattr(value, name, None)) for name in ("reset", "step")]
    if isinstance(value, (np.ndarray, np.generic)) or inspect.isroutine(value):
        return describe(value)
    if isinstance(value, Mapping):
        return [(_contents(key, depth), _contents(item, depth - 1)) for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        return [_contents(item, depth - 1) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(repr(_contents(item, depth - 1)) for item in value)
    if not hasattr(value, "__dict__") or inspect.ismodule(value):
        return steady_repr(value)
    own = dict(vars(value))
    inner = _contents(own.pop("env")) if isinstance(value, gymnasium.Wrapper) else None
    return _contents(type(value)), _contents(own, depth), inner
