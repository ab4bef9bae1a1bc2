"""Target policies. Each is a compiled function of (policy, clock, obs, q, mask, out) that writes π(·|obs) to `out`.

It answers whether that is a distribution.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlambda.compiler.ops import guarded_op, op
from tdlambda.compiler.user_code import adopt
from tdlambda.core import checks
from tdlambda.families.exploration import epsilon_greedy
from tdlambda.features.base import Features, by_state
from tdlambda.numerics.arrays import copy


def checked_target(target: Any) -> Any:
    if isinstance(target, str):
        return checks.choice("target", target, ("greedy", "behaviour"))
    if hasattr(target, "__len__"):
        return checks.distributions("target", target, 2)
    if not callable(target):
        checks.fraction("target", target)
    return target


def compile_target(target: Any, features: Features, actions: int) -> tuple[Callable[..., bool], Any]:
    """The function, and the data that it finds in `policy.target`."""
    if callable(target := checked_target(target)):
        return _from_function(adopt(target)), None
    if isinstance(target, str):
        return _as_it_behaves if target == "behaviour" else _epsilon_greedy, 0.0
    if np.ndim(target) == 0:
        return _epsilon_greedy, float(target)
    if target.shape[1] != actions:
        raise ValueError(f"target has {target.shape[1]} columns for {actions} actions")
    return _from_table, by_state("target", target, features)


@op
def _as_it_behaves(policy: Any, clock: Any, obs: Any, q: np.ndarray, mask: Any, out: np.ndarray) -> bool:
    policy.exploration.chances(q, mask, clock, out)
    return True


@op
def _epsilon_greedy(policy: Any, clock: Any, obs: Any, q: np.ndarray, mask: Any, out: np.ndarray) -> bool:
    epsilon_greedy(q, mask, policy.target, out)
    return True


@op
def _from_table(policy: Any, clock: Any, obs: Any, q: np.ndarray, mask: Any, out: np.ndarray) -> bool:
    table, first_state = policy.target
    copy(out, table[obs[0] - first_state])
    return mask.restrict(out)


@functools.cache
def _from_function(function: Any) -> Callable[..., bool]:
    @guarded_op
    def ask(obs: np.ndarray, out: np.ndarray) -> None:
        probabilities = function(obs.copy())
        for action in range(len(out)):
            out[action] = probabilities[action] if len(probabilities) == len(out) else np.nan

    @op
    def target(policy: Any, clock: Any, obs: Any, q: np.ndarray, mask: Any, out: np.ndarray) -> bool:
        ask(obs, out)
        return _is_distribution(out) and mask.restrict(out)

    return target


@op
def _is_distribution(pi: np.ndarray) -> bool:
    total, lowest = 0.0, 0.0
    for action in range(len(pi)):
        total, lowest = total + pi[action], min(lowest, pi[action])
    return abs(total - 1) < 1e-6 and lowest >= 0
