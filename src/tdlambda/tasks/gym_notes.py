"""What a checkpoint notes of a Gymnasium environment, so that a run can go on in another copy of it.

Attributes that have changed during the run are its state, and are stored. The others are its settings, and are only
compared. So are its wrappers' names.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from tdlambda.core.contents import digest
from tdlambda.core.origins import is_own
from tdlambda.core.plain_data import Encoder, NotPlainError, decode
from tdlambda.tasks import gym_state

Notes = dict[str, Any]  # JSON data
_SHAPING = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper)


class Observer:
    """Follows one environment through a run, to tell its state from its settings."""

    def __init__(self, env: Any, twin: Notes) -> None:
        """`twin` has the attributes of another that was made the same way. Those that differ cannot be settings."""
        self._env, self._first = env, gym_state.read(env).values
        self._by_chance = {path for path, data in twin.items() if self._first.get(path, data) != data}
        # A layout drawn by the constructor must be kept, but not the name of a temporary file.
        self._changed = {path for path in self._by_chance if not isinstance(self._first[path], str)}
        self._others: dict[str, Any] = {}
        self.is_whole = False

    def state(self) -> Notes:
        values, self._others, is_whole = gym_state.read(self._env)
        self._changed |= {path for path in values | self._first if values.get(path, ...) != self._first.get(path, ...)}
        state = {path: values[path] for path in self._changed & values.keys()}
        if large := {path for path, data in state.items() if _is_digest(data)}:
            state = {path: data for path, data in state.items() if path not in large} | gym_state.in_full(
                self._env, large
            )
        self.is_whole = is_whole and large <= state.keys()
        self._others |= {path: values[path] for path in large - state.keys()}
        return state

    def notes(self, state: Notes, now: Notes, obs: np.ndarray) -> Notes:
        """For the `state` to go on from, which may be that of `now`. `obs` is the latest observation."""
        first = {path: self._first[path] for path in self._changed & self._first.keys()}
        settings = {path: data for path, data in self._first.items() if path not in self._changed | self._by_chance}
        return {
            "state": {path: data for path, data in first.items() if not _is_digest(data)} | state,
            "settings": self._digests(settings),
            "others": self._digests_of_others(),
            "statistics": _statistics(self._env, now, obs),
        }

    def difference_from(self, notes: Notes) -> str | None:
        """The name of a setting that is not as it was, either before the reset that has just been made or after it."""
        before, after = self._digests(self._first), self._digests(gym_state.read(self._env).values)
        moved = [path for path, stored in notes["settings"].items() if after.get(path, stored) != stored]
        # State that had come back to its first value, and so was taken for a setting.
        returned = {path: self._first[path] for path in moved if before.get(path) == notes["settings"][path]}
        gym_state.write(self._env, {path: data for path, data in returned.items() if not _is_digest(data)})
        return next((path for path in moved if path not in returned), None)

    def take_up(self, notes: Notes) -> None:
        gym_state.write(self._env, notes["state"])
        self._first, self._changed = gym_state.read(self._env).values, set(notes["state"])

    def unrestored(self, notes: Notes) -> list[str]:
        """The attributes that could not be stored, and are not as they were."""
        self.state()
        own = self._digests_of_others()
        return [path for path, stored in notes["others"].items() if own.get(path, stored) != stored]

    def _digests_of_others(self) -> dict[str, str]:
        """In the user's own layers. A library's simulator is left to its reset and the actions."""
        layers = gym_state.named_layers(self._env)
        is_users = {name for name, layer in layers.items() if is_own(type(layer).__module__)}
        return {path: digest(value)[:16] for path, value in self._others.items() if path.partition(".")[0] in is_users}

    def _digests(self, values: Notes) -> dict[str, str]:
        settings = {"wrappers": list(gym_state.named_layers(self._env))} | _arguments(self._env) | values
        return {
            path: hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
            for path, data in settings.items()
            if not gym_state.is_random(data)
        }


def _is_digest(data: Any) -> bool:
    return isinstance(data, dict) and '{"digest"' in json.dumps(data)


def _arguments(env: Any) -> Notes:
    """Those that it was made with, which may have left no trace in its attributes."""
    arguments: Notes = {}
    for name, value in (env.unwrapped.spec.kwargs if env.unwrapped.spec else {}).items():
        with contextlib.suppress(NotPlainError):
            arguments |= {name: Encoder(0).encode(value)} if name != "render_mode" else {}
    return arguments


def _statistics(env: Any, state: Notes, obs: np.ndarray) -> dict[str, Notes]:
    """The state of each wrapper that stands between the policy and the environment.

    One of the user's own that does not say what it wraps counts if it keeps an array, other than the observation.
    """
    found = {}
    for name, layer in list(gym_state.named_layers(env).items())[1:]:
        own = {
            path: data for path, data in state.items() if path.startswith(f"{name}.") and not gym_state.is_random(data)
        }
        arrays = (decode(data) for data in own.values() if isinstance(data, dict) and data.get("shape"))
        is_users = not type(layer).__module__.startswith("gymnasium.")
        if own and (
            isinstance(layer, _SHAPING) or (is_users and any(not np.array_equal(a.ravel(), obs) for a in arrays))
        ):
            found[name] = {"state": own, "needed": isinstance(layer, _SHAPING)}
    return found


def give_statistics(env: Any, notes: Notes) -> None:
    """Make the wrappers of `env` show the policy what those of its training did."""
    layers = gym_state.named_layers(env)
    for name, statistics in notes["statistics"].items():
        if statistics["needed"] and name not in layers:
            raise ValueError(
                f"the agent was trained through a {name} wrapper, whose statistics it depends on; "
                "wrap this environment in one too, and they will be restored"
            )
        gym_state.write(env, statistics["state"])


@contextlib.contextmanager
def statistics_lent(env: Any, notes: Notes) -> Iterator[None]:
    """`give_statistics` for an evaluation, which neither adds to them nor leaves them behind."""
    paths = {path for statistics in notes["statistics"].values() for path in statistics["state"]}
    frozen = {f"{name}._update_running_mean": False for name in notes["statistics"]}
    before = gym_state.in_full(env, paths | frozen.keys())
    give_statistics(env, notes)
    gym_state.write(env, {path: value for path, value in frozen.items() if path in before})
    try:
        yield
    finally:
        gym_state.write(env, before)
