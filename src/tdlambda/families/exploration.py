"""ε-greedy policies, for behaving and as targets."""

import functools
from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import select
from tdlambda.compiler.ops import guarded_op, op
from tdlambda.compiler.structs import struct
from tdlambda.compiler.user_code import adopt
from tdlambda.core import checks
from tdlambda.core.pieces import Piece
from tdlambda.features.base import Features, by_state
from tdlambda.numerics.arrays import copy

FOLLOW_BEHAVIOUR = -1.0


class Schedule(Piece, stored_as="Schedule"):
    """ε falls in a straight line from `start` to `end` over so many `steps` or `episodes`, then stays."""

    start: float = field(kw_only=False)
    end: float = field(kw_only=False)
    steps: int | None = None
    episodes: int | None = None

    def __post_init__(self) -> None:
        checks.fraction("start", self.start)
        checks.fraction("end", self.end)
        if (self.steps is None) == (self.episodes is None):
            raise ValueError("give a schedule its length, as either steps= or episodes=")
        checks.count("a schedule's length", self.episodes if self.steps is None else self.steps)


@struct
class Ramp(NamedTuple):
    """A schedule, or a constant, in compiled code."""

    start: float
    end: float
    length: float
    by_episodes: bool

    def at(self, clock: Any) -> float:
        elapsed = clock["episodes"] if self.by_episodes else clock["steps"]
        if elapsed >= self.length:
            return self.end
        return self.start + (self.end - self.start) * elapsed / self.length


def ramp_of(value: float | Schedule) -> Ramp:
    if isinstance(value, Schedule):
        return Ramp(
            float(value.start), float(value.end), float(value.steps or value.episodes or 0), value.steps is None
        )
    return Ramp(value, value, 0.0, False)


@op
def best_of(q: np.ndarray) -> tuple[int, int]:
    """The first greedy action, and how many tie with it, itself included."""
    best, first, ties = q[0], 0, 0
    for action in range(1, len(q)):  # with no branch on a value, which could not be predicted
        best = select(q[action] > best, q[action], best)
    for action in range(len(q)):
        ties += q[action] == best
        first += ties == 0
    return (first, ties) if ties else (0, 1)  # NaN equals nothing


@op
def choose_epsilon_greedy(store: Any, policy: Any, clock: Any, x: Any, q: Any, out: Any, greedy: bool) -> None:
    x.evaluate(store, 0, q)
    action, ties = best_of(q)
    epsilon = 0.0 if greedy else policy.epsilon.at(clock)
    if epsilon > 0 and policy.rng.random() < epsilon:
        action = policy.rng.integers(len(q))
    elif ties > 1:
        best = q[action]
        for _ in range(policy.rng.integers(ties)):
            action += 1
            while q[action] != best:
                action += 1
    out[0] = action


@op
def epsilon_greedy(epsilon: float, obs: Any, q: np.ndarray, own_epsilon: float, out: np.ndarray) -> None:
    """A target policy: write π(·|obs) to `out`."""
    epsilon = own_epsilon if epsilon == FOLLOW_BEHAVIOUR else epsilon
    first, ties = best_of(q)
    anyone, greedy = epsilon / len(q), (1 - epsilon) / ties
    for action in range(len(q)):
        out[action] = anyone + greedy * (q[action] == q[first])


@op
def _from_table(data: Any, obs: np.ndarray, q: np.ndarray, own_epsilon: float, out: np.ndarray) -> None:
    copy(out, data[0][obs[0] - data[1]])


@functools.cache
def _from_function(function: Any) -> Callable[..., None]:
    @guarded_op
    def target(data: None, obs: np.ndarray, q: np.ndarray, own_epsilon: float, out: np.ndarray) -> None:
        probabilities = function(obs.copy())
        for action in range(len(out)):
            out[action] = probabilities[action] if len(probabilities) == len(out) else np.nan

    return target


def checked_target(target: Any) -> Any:
    if isinstance(target, str):
        return checks.choice("target", target, ("greedy", "behaviour"))
    if hasattr(target, "__len__"):
        return checks.distributions("target", target, 2)
    if not callable(target):
        checks.fraction("target", target)
    return target


def compile_target(target: Any, features: Features, actions: int) -> tuple[Callable[..., None], Any]:
    if callable(target := checked_target(target)):
        return _from_function(adopt(target)), None
    if isinstance(target, str):
        return epsilon_greedy, FOLLOW_BEHAVIOUR if target == "behaviour" else 0.0
    if np.ndim(target) == 0:
        return epsilon_greedy, float(target)
    if target.shape[1] != actions:
        raise ValueError(f"target has {target.shape[1]} columns for {actions} actions")
    return _from_table, by_state("target", target, features)
