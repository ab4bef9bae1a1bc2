"""A Gymnasium environment as a task. Python steps it, and posts each result for the compiled loop to read."""

import copy
import functools
from collections.abc import Iterator
from dataclasses import field
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from tdlambda.compiler.ops import op
from tdlambda.core import checks, nested
from tdlambda.tasks.base import Dynamics, Spaces, Task
from tdlambda.tasks.gym_driver import GymDriver

# The ranges that matter, where a space's own are infinite.
_KNOWN_BOUNDS = {"CartPole": ((-2.4, 2.4), (-3.0, 3.0), (-0.21, 0.21), (-3.5, 3.5))}


class GymTask(Task, stored_as="GymTask"):
    """`env` is an environment, or an id to make one from with `options`."""

    env: Any = field(kw_only=False)
    options: dict[str, Any] = field(default_factory=dict)
    gamma: Any = 0.99

    runs_in_python = True
    ends_in_failure = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.env, gymnasium.vector.VectorEnv):
            raise TypeError(
                f"{type(self.env).__name__} is a vector environment, but a trace follows one stream of "
                "experience. Pass one environment, and use runs= and jobs= for more"
            )
        _ = self.spaces

    def make(self) -> gymnasium.Env[Any, Any]:
        try:
            return gymnasium.make(self.env, **self.options) if isinstance(self.env, str) else self.env
        except (gymnasium.error.Error, ImportError, ValueError) as error:
            raise ValueError(f"cannot make the environment {self.env!r}: {error}") from error

    @functools.cached_property
    def _sample(self) -> tuple[Any, Any, Any, bool]:
        env = self.make()
        if env is not self.env:
            env.close()
        return env.spec, env.observation_space, env.action_space, _changes_observations(env)

    @property
    def name(self) -> str:
        spec = self._sample[0]
        return spec.id if spec else type(self.env.unwrapped).__name__

    @property
    def replayable(self) -> bool:
        """Whether repeating an episode's actions is safe, and leads to the same state."""
        spec = self._sample[0]
        return spec is not None and not spec.nondeterministic

    @functools.cached_property
    def spaces(self) -> Spaces:
        spec, observations, actions, changed = self._sample
        if isinstance(actions, spaces.Discrete):
            acting: dict[str, Any] = {"actions": _numbers(actions)}
        elif isinstance(actions, spaces.Box):  # an unbounded action is scaled as if it were within ±1
            acting = {"action_bounds": checks.bounds(actions, finite=False)}
        else:
            raise TypeError(f"the action space must be Discrete or Box, got {actions}")
        if isinstance(observations, spaces.Discrete):
            return Spaces(states=_numbers(observations), **acting)
        dimensions = [dimension for _, leaf in nested.leaves(observations) for dimension in _dimensions(leaf)]
        bounds = tuple((low, high if high > low else low + 1) for low, high, _ in dimensions)
        known = _KNOWN_BOUNDS.get(spec and spec.name, ())
        return Spaces(
            bounds=known if len(known) == len(bounds) and not changed else bounds,
            shape=observations.shape or (),
            categories={d: round(high - low) for d, (low, high, discrete) in enumerate(dimensions) if discrete},
            **acting,
        )

    @property
    def registration(self) -> Any:
        return gymnasium.registry.get(self.env) if isinstance(self.env, str) else None

    def identity(self) -> Any:
        return self.name

    def untouched(self) -> Self:
        return self if isinstance(self.env, str) else self.replace(env=copy.deepcopy(self.env))

    def driver(self, data: Any, run: Any) -> GymDriver:
        return GymDriver(self, data, run)

    def compile(self) -> tuple[Dynamics, Any]:
        """The mailbox holds the reward, the two flags, and then the observation."""
        return Dynamics(_reset, _step), np.zeros(3 + self.spaces.width)


def _changes_observations(env: Any) -> bool:
    return isinstance(env, gymnasium.ObservationWrapper) or (
        env is not env.unwrapped and _changes_observations(env.env)
    )


def _numbers(space: Any) -> range:
    return range(int(space.start), int(space.start + space.n))


def _dimensions(space: Any) -> Iterator[tuple[float, float, bool]]:
    """The bounds of each number in an observation, and whether it is a category."""
    if isinstance(space, spaces.Box):
        for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
            yield float(low), float(high), False
    elif isinstance(space, (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)):
        counts = np.full(space.shape, 2) if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
        for start, n in np.broadcast(getattr(space, "start", 0), space.n if counts is None else counts):  # type: ignore[union-attr]
            yield start - 0.5, start + n - 0.5, True
    else:
        raise TypeError(f"observations must be Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict, got {space}")


@op
def _reset(mailbox: np.ndarray, rng: Any, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = mailbox[3 + i]


@op
def _step(mailbox: np.ndarray, rng: Any, obs: np.ndarray, action: np.ndarray, out: np.ndarray) -> Any:
    _reset(mailbox, rng, out)
    return mailbox[0], mailbox[1] != 0, mailbox[2] != 0, 1.0
