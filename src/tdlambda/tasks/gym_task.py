"""A Gymnasium environment as a task. Python steps it, and posts each result for the compiled loop to read."""

import contextlib
import functools
from dataclasses import field
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.core.pieces import added_later
from tdlambda.spaces.actions import BoxActions, actions_of
from tdlambda.spaces.observations import Layout, dimensions_of, is_binary_image, layout_of
from tdlambda.tasks import gym_registry, gym_state
from tdlambda.tasks.base import Dynamics, Spaces, Task
from tdlambda.tasks.gym_copies import Copies, layers_of
from tdlambda.tasks.gym_driver import GymDriver
from tdlambda.tasks.gym_resuming import ResumableDriver, as_in_training

# The ranges that matter, by the module of an environment whose own are infinite.
_KNOWN_BOUNDS = {"gymnasium.envs.classic_control.cartpole": ((-2.4, 2.4), (-3.0, 3.0), (-0.21, 0.21), (-3.5, 3.5))}


class _Sample(NamedTuple):
    """What one copy of the environment says of them all."""

    name: str
    observations: Any
    actions: Any
    known_bounds: Any
    has_limit: bool
    attributes: dict[str, Any]


class GymTask(Task, stored_as="GymTask"):
    """`env` is an environment; or an id, an `EnvSpec` or a function, from which one is made with `options`.

    `action_mask` is the key of the mask in `info`, by default "action_mask"; or a function of the environment; or
    False, to ignore masks. With `action_levels`, each dimension of a `Box` of actions takes only so many values,
    so that any control method can choose among them.
    """

    env: Any = field(kw_only=False)
    options: dict[str, Any] = field(default_factory=dict)
    gamma: Any = 0.99
    action_mask: Any = added_later()
    action_levels: int | None = added_later()

    runs_in_python = True
    ends_in_failure = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.options and isinstance(self.env, gymnasium.Env):
            raise ValueError(f"{', '.join(self.options)} cannot be set on an environment that is made already")
        if not (self.action_mask in (None, False) or isinstance(self.action_mask, str) or callable(self.action_mask)):
            raise TypeError(f"action_mask must be a key of info, a function or False, got {self.action_mask!r}")
        _ = self.spaces

    @classmethod
    def made_with(cls, env: Any, given: dict[str, Any]) -> Self:
        return cls(env, **_with_options({}, given))

    def sorted_settings(self, given: dict[str, Any]) -> dict[str, Any]:
        return _with_options(self.options, given)

    @functools.cached_property
    def registration(self) -> Any:
        if not isinstance(self.env, str):
            return self.env if isinstance(self.env, EnvSpec) else None
        try:
            return gym_registry.registration(self.env) or gymnasium.spec(self.env.rpartition(":")[2])
        except (gymnasium.error.Error, ImportError) as error:
            raise ValueError(f"cannot make the environment {self.env!r}: {error}") from error

    def make(self) -> gymnasium.Env[Any, Any]:
        if self.registration:
            try:
                env = gymnasium.make(self.registration, **self.options)
            except (gymnasium.error.Error, ImportError, ValueError) as error:
                raise ValueError(f"cannot make the environment {self.registration.id!r}: {error}") from error
        elif isinstance(self.env, Copies):
            env = self.env.make()
        else:
            env = self.env(**self.options) if callable(self.env) else self.env
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise TypeError(
                f"{type(env).__name__} is a vector environment, but a trace follows one stream of "
                "experience. Pass one environment, and use runs= and jobs= for more"
            )
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, or a function that makes one; got {env!r}")
        return env

    @functools.cached_property
    def _sample(self) -> _Sample:
        env = self.make()
        bare, layers = env.unwrapped, layers_of(env)
        unchanged = env.observation_space == bare.observation_space and not any(
            isinstance(layer, gymnasium.ObservationWrapper) for layer in layers
        )
        sample = _Sample(
            bare.spec.id if bare.spec else type(bare).__name__,
            env.observation_space,
            env.action_space,
            _KNOWN_BOUNDS.get(type(bare).__module__) if unchanged else None,
            any(isinstance(layer, gymnasium.wrappers.TimeLimit) for layer in layers),
            gym_state.read(env).values if self._is_made_anew else {},
        )
        if env is not self.env:
            env.close()
        return sample

    @property
    def _is_made_anew(self) -> bool:
        return not isinstance(self.env, (gymnasium.Env, Copies))

    @property
    def twin(self) -> dict[str, Any]:
        """The plain attributes of one environment that was made as those of the runs are, if they are."""
        return self._sample.attributes

    @property
    def name(self) -> str:
        return self._sample.name

    @property
    def has_limit(self) -> bool | None:
        return super().has_limit or self._sample.has_limit or None

    @property
    def mask_key(self) -> Any:
        return "action_mask" if self.action_mask is None else self.action_mask or None

    @functools.cached_property
    def spaces(self) -> Spaces:
        observations, actions = self._sample.observations, actions_of(self._sample.actions)
        if self.action_levels is not None:
            if not isinstance(actions, BoxActions):
                raise ValueError(f"action_levels is for a Box of actions, and {self.name} has {self._sample.actions}")
            actions = actions.in_levels(checks.count("action_levels", self.action_levels, 2))
        acting: dict[str, Any] = {"actions": actions.numbers or None, "action_bounds": actions.bounds}
        if isinstance(observations, spaces.Discrete):
            first = int(observations.start)
            return Spaces(states=range(first, first + int(observations.n)), action_space=actions, **acting)
        dimensions, layout = list(dimensions_of(observations)), layout_of(observations)
        return Spaces(
            bounds=self._sample.known_bounds
            or tuple((low, high if high > low else low + 1) for low, high, _ in dimensions),
            shape=observations.shape or (),
            is_binary_image=is_binary_image(observations),
            categories={d: round(high - low) for d, (low, high, is_category) in enumerate(dimensions) if is_category},
            layout=layout if layout.needs_its_space else None,
            action_space=actions,
            **acting,
        )

    def with_action_levels(self, levels: int) -> Self:
        is_bounded = np.all(np.abs(self.spaces.action_bounds or np.inf) < 1e30)
        return self.replace(action_levels=levels) if is_bounded else self

    def identity(self) -> Any:
        return self.name

    def untouched(self) -> Self:
        env = self.env
        if callable(env):
            first, second = self.make(), self.make()
            if first.unwrapped is second.unwrapped:  # the function only hands out an object
                env = first
            else:
                first.close()
                second.close()
        return self.replace(env=Copies(env), options={}) if isinstance(env, gymnasium.Env) else self

    def shares_state_with(self, other: Task) -> bool:
        envs = self.env, getattr(other, "env", None)
        return all(isinstance(env, gymnasium.Env) for env in envs) and envs[0].unwrapped is envs[1].unwrapped  # type: ignore[union-attr]

    def driver(self, data: Any, run: Any, layout: Layout | None, resumable: bool) -> GymDriver:
        return (ResumableDriver if resumable else GymDriver)(self, data, run, layout)

    def as_in_training(self, driver: Any, notes: dict[str, np.ndarray]) -> contextlib.AbstractContextManager[None]:
        return as_in_training(driver.env, notes)

    def compile(self) -> tuple[Dynamics, Any]:
        """The mailbox holds the reward, the two flags, the observation, and then the mask."""
        mailbox = np.concatenate([np.zeros(3 + self.spaces.width), np.ones(len(self.spaces.actions or ()))])
        return Dynamics(_reset, _step, _mask), mailbox


def _with_options(options: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in given.items() if name in GymTask._setting_names and name != "env"}
    return {"options": options | {name: value for name, value in given.items() if name not in own}} | own


@op
def _reset(mailbox: np.ndarray, rng: Any, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = mailbox[3 + i]


@op
def _step(mailbox: np.ndarray, rng: Any, obs: np.ndarray, action: np.ndarray, out: np.ndarray) -> Any:
    _reset(mailbox, rng, out)
    return mailbox[0], mailbox[1] != 0, mailbox[2] != 0, 1.0


@op
def _mask(mailbox: np.ndarray) -> np.ndarray:
    return mailbox
