"""All that decides an experiment's runs, as text, so that stored runs are reused only for the same thing."""

import contextlib
import dataclasses
import hashlib
import json
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.core.contents import digest, is_own_code
from tdlambda.core.pieces import Piece, describe
from tdlambda.tasks.gym_code import GymWalk, behind
from tdlambda.tasks.gym_task import GymTask
from tdlambda.training.budget import Budget
from tdlambda.training.experiment import OPTIONS, Experiment

_LONGEST_TEXT = 2000


def key_of(description: str, metric: str, budget: Budget, seed: int) -> str:
    """What stored runs are filed under. The text is part of the folder's format, and follows no name in the code."""
    limits = f"Budget(episodes={budget.episodes}, steps={budget.steps}, interval={budget.interval})"
    return hashlib.sha256(f"{description}{metric}{limits}{seed}".encode()).hexdigest()[:16]


@dataclasses.dataclass(frozen=True)
class Provenance:
    """What a key does not show, and a folder checks: all the code that a setting reaches, and packages' versions."""

    code: str
    libraries: dict[str, str]
    unreadable: list[str]


class Describer:
    """Describes each task and feature map once, as they can hold large tables."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}
        self._walks: dict[int, tuple[Any, Provenance]] = {}
        self._first_code: dict[str, list[str]] = {}

    def experiment(self, experiment: Experiment) -> str:
        """A JSON object."""
        return "{" + ", ".join(f'"{name}": {self._text(part)}' for name, part in _parts(experiment).items()) + "}"

    def provenance(self, experiment: Experiment) -> Provenance | None:
        """None for a setting that is made of our own pieces alone."""
        found = [each for part in _parts(experiment).values() for each in self._foreign(part)]
        if not found:
            return None
        libraries = {name: version for each in found for name, version in each.libraries.items()}
        unreadable = sorted({name for each in found for name in each.unreadable})
        return Provenance(digest(tuple(each.code for each in found)), libraries, unreadable)

    def _text(self, part: Any) -> str:
        if id(part) not in self._known:
            codes = [each.code for each in self._foreign(part)]
            text = json.dumps(_data(part, codes), default=lambda value: {"sha256": digest(value)}, sort_keys=True)
            if self._first_code.setdefault(text, codes) != codes:  # two in one grid that a fingerprint confuses
                text = f'{{"like": {text}, "sha256": "{digest(codes)}"}}'
            self._known[id(part)] = part, text if len(text) <= _LONGEST_TEXT else json.dumps(_digest(text))
        return self._known[id(part)][1]

    def _foreign(self, value: Any) -> Iterator[Provenance]:
        """For each thing in `value` that is neither one of our pieces nor plain data."""
        if isinstance(value, Piece) and not isinstance(value, GymTask):
            yield from [self._walked(type(value))] if is_own_code(type(value)) else ()
            for setting in value.settings().values():
                yield from self._foreign(setting)
        elif isinstance(value, (tuple, list, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self._foreign(item)
        elif not (value is None or isinstance(value, (str, numbers.Number, np.ndarray, np.generic))):
            yield self._walked(value)

    def _walked(self, value: Any) -> Provenance:
        if id(value) not in self._walks:
            walk = GymWalk().over(behind(value) if isinstance(value, GymTask) else value)
            self._walks[id(value)] = value, Provenance(walk.digest, walk.libraries, sorted(walk.unreadable))
        return self._walks[id(value)][1]


def _parts(experiment: Experiment) -> dict[str, Any]:
    return {name: part for name in ("algorithm", "task", *OPTIONS) if (part := getattr(experiment, name)) is not None}


def _data(part: Any, codes: list[str]) -> Any:
    if not isinstance(part, GymTask):
        return float(part) if isinstance(part, int) else describe(part)
    if isinstance(part.env, str) and part.registration and not GymWalk(()).over(behind(part)).code:
        with contextlib.suppress(TypeError):  # an installed environment, whose key shows its entry
            entry = ("EnvSpec", [None, None]), _listed(vars(part.registration)), None
            return describe(part) | {"registered": _digest(entry)}
    return {"piece": "GymTask", "env": part.name, "sha256": codes[0]}


def _digest(value: Any) -> dict[str, str]:
    return {"sha256": hashlib.sha256(repr(value).encode()).hexdigest()}


def _listed(value: Any) -> Any:
    """Plain data in the form that is part of the folder's format. Anything else raises TypeError."""
    if isinstance(value, dict):
        return [(_listed(key), _listed(item)) for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        return [_listed(item) for item in value]
    if value is None or isinstance(value, (str, int, float)):
        return repr(value)
    raise TypeError(type(value))
