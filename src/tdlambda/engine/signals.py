"""γ, λ and interest as compiled functions of the observation and the action."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlambda.compiler.ops import guarded_op, op
from tdlambda.compiler.user_code import adopt
from tdlambda.engine.settings import Settings
from tdlambda.engine.state import LearnerState
from tdlambda.features.base import Features, StateFeatures, by_state


def tabulated(value: Any, features: Features, actions: int) -> Any:
    """A function of numbered states as a table, which needs no compiling and can be stored."""
    if not (callable(value) and isinstance(features, StateFeatures)):
        return value
    if _takes_action(value):
        return [[value(state, action) for action in range(actions)] for state in features.states]
    return [value(state) for state in features.states]


def compile_signals(settings: Settings) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A compiled function that gives the learner's own γ', λ' and interest for a transition, and its data."""
    values = {"gamma": settings.gamma, "lam": getattr(settings.algorithm, "lam", 1.0), "interest": settings.interest}
    compiled = (
        _compile_signal(name, value, settings.features, len(settings.actions)) for name, value in values.items()
    )
    (gamma_of, lam_of, interest_of), data = zip(*compiled, strict=True)
    return _reading(gamma_of, settings.algorithm.family.lam_reader(lam_of), interest_of), data


def _compile_signal(name: str, value: Any, features: Features, actions: int) -> tuple[Callable[..., float], Any]:
    """A function of (data, obs, action), and its data."""
    if callable(value):
        if _takes_action(value) and not (name == "lam" and actions):
            raise TypeError(f"here {name} must be a function of the observation alone")
        return _calling(adopt(value), _takes_action(value)), None
    if np.ndim(value) == 0:
        return _constant, float(value)
    table = by_state(name, value, features)
    if table[0].shape[1] not in (1, actions):
        raise ValueError(f"{name} has {table[0].shape[1]} columns for {actions} actions")
    return _look_up, table


@functools.cache
def _reading(gamma_of: Any, read_lam: Any, interest_of: Any) -> Callable[..., Any]:
    @op
    def signals_at(s: LearnerState, obs: Any, next_obs: Any, next_action: int) -> tuple[float, float, float]:
        lam_next = read_lam(s.policy, s.signals[1], next_obs, next_action)
        return gamma_of(s.signals[0], next_obs, 0), lam_next, interest_of(s.signals[2], obs, 0)

    return signals_at


@op
def lam_among_given(lams: np.ndarray, obs: np.ndarray, action: int) -> float:
    """For a λ' that comes with the transition: one number, or one for each action."""
    return lams[min(action, len(lams) - 1)]


def _takes_action(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters) > 1


@op
def _constant(value: float, obs: np.ndarray, action: int) -> float:
    return value


@op
def _look_up(data: Any, obs: np.ndarray, action: int) -> float:
    table, first_state = data
    return table[obs[0] - first_state, min(action, table.shape[1] - 1)]


@functools.cache
def _calling(function: Any, takes_action: bool) -> Callable[..., float]:
    @guarded_op
    def call(data: None, obs: np.ndarray, action: int) -> float:
        if takes_action:
            return float(function(obs.copy(), action))
        return float(function(obs.copy()))

    return call
