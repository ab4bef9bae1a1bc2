"""Finite tasks. One compiled sampler serves them all, from the same tables that give the exact answers."""

import functools
from collections.abc import Iterable
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.core.pieces import added_later
from tdlambda.features import Table
from tdlambda.features.base import Features, constant
from tdlambda.tasks.base import Dynamics, Spaces, Task
from tdlambda.tasks.markov import MAX_STATES, Model, Outcome

_OUTCOME = np.dtype(
    [("below", float), ("reward", float), ("rho", float), ("state", np.int32), ("terminated", bool)], align=True
)


class Finite(Task):
    """A task with numbered states, whose subclasses give `_tabulate`."""

    uniform_error: ClassVar[bool] = False  # otherwise states count by the time spent in them

    def _tabulate(self) -> Model:
        raise NotImplementedError

    @functools.cached_property
    def model(self) -> Model:
        return self._tabulate()

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray | None:
        """The features that are part of the task, a row a state."""
        return None

    @functools.cached_property
    def spaces(self) -> Spaces:
        states, actions, _ = self.model.probability.shape
        return Spaces(states=range(states), actions=range(actions) if self.model.target is None else None)

    @property
    def off_policy(self) -> bool:
        return self.model.off_policy

    @property
    def knows_true_values(self) -> bool:
        return not self.spaces.controlled

    def truth(self, gamma: Any) -> np.ndarray:
        n = len(self.model.start)
        table = [gamma(np.array([state], float)) for state in range(n)] if callable(gamma) else gamma
        truth = np.empty((n, 3))
        truth[:, 0] = self.model.values(np.full(n, table if np.ndim(table) == 0 else table[:n], float))
        truth[:, 1] = 1 / n if self.uniform_error else self.model.visits
        truth[:, 2] = range(n)
        return truth

    def linear_features(self, seed: int = 0, run: int = 0) -> Features:
        rng: Any = np.random.default_rng((seed, run)) if self.random_features else None
        matrix = self.feature_matrix(rng)
        return super().linear_features() if matrix is None else Table(matrix)

    def compile(self) -> tuple[Dynamics, Any]:
        return Dynamics(_reset, _step), self._tables

    @functools.cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        model = self.model
        chance, rho = model.probability, np.ones(model.probability.shape[:2])
        if model.target is not None and model.behaviour is not None:  # the task itself draws the action
            chance = chance * model.behaviour[:, :, None]
            np.divide(model.target, model.behaviour, out=rho, where=model.behaviour > 0)
        outcomes = np.zeros(chance.shape, _OUTCOME)
        outcomes["reward"], outcomes["rho"] = model.reward, rho[:, :, None]
        outcomes["state"], outcomes["terminated"] = model.next_state, model.terminated
        shape = len(chance), len(self.spaces.actions or [0]), -1
        starts = np.zeros(np.count_nonzero(model.start), _OUTCOME)
        starts["state"] = np.flatnonzero(model.start)
        return _cumulate(starts, model.start[model.start > 0]), _cumulate(
            outcomes.reshape(shape), chance.reshape(shape)
        )

    def first_state(self, rng: np.random.Generator) -> int:
        """`reset`, uncompiled."""
        return int(rng.choice(len(self.model.start), p=self.model.start / self.model.start.sum()))

    def advance(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        """`step`, uncompiled, with the action given even in a prediction task."""
        model, chances = self.model, self.model.probability[state, action].cumsum()
        outcome = state, action, chances.searchsorted(rng.random() * chances[-1], side="right")
        return int(model.next_state[outcome]), model.reward[outcome], model.terminated[outcome]


def _cumulate(outcomes: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Give each outcome the chance of those before it."""
    total = chance.cumsum(axis=-1)
    outcomes["below"][..., 1:] = total[..., :-1] / total[..., -1:]
    return constant(outcomes, _OUTCOME)


@op
def _draw(outcomes: np.ndarray, rng: Any) -> Any:
    """Bisection with no branch on the random number, which could not be predicted."""
    u, first, length = rng.random(), 0, len(outcomes)
    while length > 1:
        half = length >> 1
        first += half * (outcomes[np.uintp(first + half)].below <= u)
        length -= half
    return outcomes[np.uintp(first)]


@op
def _reset(tables: Any, rng: Any, out: np.ndarray) -> None:
    out[0] = _draw(tables[0], rng).state


@op
def _step(tables: Any, rng: Any, obs: np.ndarray, action: np.ndarray, out: np.ndarray) -> Any:
    outcome = _draw(tables[1][np.uintp(obs[0]), np.uintp(action[0])], rng)
    out[0] = outcome.state
    return outcome.reward, outcome.terminated, False, outcome.rho


@op
def _noisy_step(tables: Any, rng: Any, obs: np.ndarray, action: np.ndarray, out: np.ndarray) -> Any:
    reward, terminated, truncated, rho = _step(tables, rng, obs, action, out)
    return rng.normal(reward, tables[2][np.uintp(obs[0])]), terminated, truncated, rho


class FiniteTask(Finite, stored_as="FiniteTask"):
    """Your own matrices: `transitions[s, a, s']`, and `rewards[s, a]` or `rewards[s, a, s']`.

    Without the action axis, or with a `target` policy [s, a], it is a prediction task; `behaviour` makes it
    off-policy. Arriving in one of the `terminal` states ends an episode. `start` is a state or a distribution,
    by default uniform over the other states. `features` has a row for each state. `reward_noise` is the deviation
    of normal noise on each reward: one number, or one for each state that is left.
    """

    transitions: Any = field(kw_only=False)
    rewards: Any = field(kw_only=False)
    start: Any = None
    terminal: tuple[int, ...] = ()
    target: Any = None
    behaviour: Any = None
    features: Any = None
    gamma: Any = 0.99
    reward_noise: Any = added_later()

    ends_in_failure = None

    def __post_init__(self) -> None:
        super().__post_init__()
        states = checks.count("the number of states", len(self.transitions), high=MAX_STATES)
        self._normalise("terminal", tuple(checks.count("a terminal state", s, 0, states - 1) for s in self.terminal))
        self._normalise("transitions", checks.array("transitions", self.transitions, (2, 3)))
        shape = self.transitions.shape
        if shape[-1] != states:
            raise ValueError(f"transitions must be [states, states] or [states, actions, states], got {shape}")
        self._normalise("rewards", checks.array("rewards", self.rewards, (1, 2, 3)))
        if self.rewards.shape not in (shape, shape[:-1]):
            raise ValueError(f"rewards must have shape {shape[:-1]} or {shape}, got {self.rewards.shape}")
        if self.features is not None:
            self._normalise("features", checks.array("features", self.features, 2))
            if len(self.features) != states:
                raise ValueError(f"features has {len(self.features)} rows for {states} states")
        if self.reward_noise is not None:
            self._normalise("reward_noise", checks.array("reward_noise", self.reward_noise, (0, 1)))
            if self.reward_noise.min() < 0 or self.reward_noise.shape not in ((), (states,)):
                raise ValueError(f"reward_noise must be one deviation, not negative, or {states} of them")
        _ = self.model

    def compile(self) -> tuple[Dynamics, Any]:
        if self.reward_noise is None:
            return super().compile()
        return Dynamics(_reset, _noisy_step), (*self._tables, self._deviations)

    def advance(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        next_state, reward, terminated = super().advance(state, action, rng)
        return (
            next_state,
            reward if self.reward_noise is None else rng.normal(reward, self._deviations[state]),
            terminated,
        )

    @functools.cached_property
    def _deviations(self) -> np.ndarray:
        return constant(np.broadcast_to(self.reward_noise, len(self.transitions)))

    @classmethod
    def from_gymnasium(cls, env: Any, **settings: Any) -> "FiniteTask":
        """From the `P` table of an environment, or of its id. One terminal state is added after the others."""
        import gymnasium

        env = gymnasium.make(env) if isinstance(env, str) else env
        if not hasattr(env.unwrapped, "P"):
            raise ValueError(f"{env.unwrapped} has no transition table P")
        table = env.unwrapped.P
        end = checks.count("the number of states", len(table), high=MAX_STATES - 1)
        transitions, rewards = np.zeros((2, end + 1, len(table[0]), end + 1))
        for state, action in np.ndindex(end, len(table[0])):
            for chance, next_state, reward, terminated in table[state][action]:
                transitions[state, action, end if terminated else next_state] += chance
                rewards[state, action, end if terminated else next_state] += chance * reward
        np.divide(rewards, transitions, out=rewards, where=transitions > 0)
        for name in {"target", "behaviour", "features", "reward_noise"} & settings.keys():
            if np.ndim(settings[name]):
                settings[name] = np.concatenate([settings[name], np.asarray(settings[name])[-1:]])
        start = np.append(getattr(env.unwrapped, "initial_state_distrib", np.full(end, 1 / end)), 0)
        defaults = {"start": start, "terminal": (end,), "max_steps": env.spec and env.spec.max_episode_steps}
        return cls(transitions, rewards, **defaults | settings)

    @property
    def continuing(self) -> bool:  # type: ignore[override]
        return not self.terminal

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray | None:
        return self.features

    def _tabulate(self) -> Model:
        states = len(self.transitions)
        transitions = self.transitions.reshape(states, -1, states)
        rewards = np.broadcast_to(self.rewards.reshape(*transitions.shape[:2], -1), transitions.shape)
        ends = np.isin(range(states), self.terminal)

        def outcomes(state: int, action: int) -> Iterable[Outcome]:
            if ends[state]:
                return [(1, state, 0, True)]
            every = np.c_[transitions[state, action], range(states), rewards[state, action], ends]
            return every[every[:, 0] != 0] if every[:, 0].any() else every[:1]

        start = ~ends / max(1, (~ends).sum()) if self.start is None else self.start
        if np.ndim(start) == 0:
            start = np.arange(states) == checks.count("start", start, 0, states - 1)
        if len(start) != states:
            raise ValueError(f"start has {len(start)} entries for {states} states")
        policies = {name: getattr(self, name) for name in ("target", "behaviour") if getattr(self, name) is not None}
        return Model.tabulate(outcomes, transitions.shape[1], start, **policies)
