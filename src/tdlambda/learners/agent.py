"""Learning to act in the user's own loop."""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.kernels import specialise
from tdlambda.core import checks, status
from tdlambda.engine import row_loop
from tdlambda.engine.settings import Settings, check_algorithm
from tdlambda.families.exploration import Schedule, ramp_of
from tdlambda.learners.online import OnlineLearner


class Agent(OnlineLearner):
    """Chooses actions, and learns from the transitions that you feed it.

    Actions are `n_actions` numbers from `first_action` on or, for an actor-critic, arrays within
    `action_bounds`. `epsilon` is a number or a `td.Schedule`; an actor-critic explores by its own policy.

        agent = td.Agent(td.WatkinsQ(), td.OneHot(16), n_actions=4, gamma=0.99)
        agent.update(0, agent.act(0), 0.0, 1)
    """

    stored_as = "Agent"

    def __init__(
        self,
        algorithm: Algorithm,
        features: Any,
        *,
        gamma: Any,
        n_actions: int | None = None,
        first_action: int = 0,
        action_bounds: Any = None,
        epsilon: float | Schedule = 0.1,
        weights: Any = None,
        seed: Any = 0,
    ) -> None:
        check_algorithm(algorithm)
        if not algorithm.family.acts:
            raise ValueError(
                f"{type(algorithm).__name__} only predicts; give it to td.Predictor, or act with td.TrueOnlineSarsa"
            )
        if (n_actions is None) == (action_bounds is None):
            raise ValueError("give either n_actions, or action_bounds for continuous actions")
        if action_bounds is not None and not algorithm.family.takes_continuous_actions:
            raise ValueError("continuous actions need an actor: td.StreamAC or td.ActorCritic (--algorithm stream-ac)")
        self._first_action = checks.count("first_action", first_action, low=-(2**31))
        n = 0 if n_actions is None else checks.count("n_actions", n_actions, high=10**6)
        bounds = None if n else checks.bounds(action_bounds, finite=False)
        epsilon = epsilon if isinstance(epsilon, Schedule) else checks.fraction("epsilon", epsilon)
        actions = range(first_action, first_action + n)
        super().__init__(Settings(algorithm, features, gamma, 1.0, actions, bounds, epsilon), weights, seed)
        self._action, self._discrete = np.zeros(self._settings.action_width), bool(n)
        self._values_each = n if algorithm.family.values_each_action else 1

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        settings = self._settings
        return super()._constructor_keywords | {
            "n_actions": len(settings.actions) or None,
            "first_action": self._first_action,
            "action_bounds": settings.action_bounds,
            "epsilon": settings.epsilon,
        }

    @property
    def epsilon(self) -> float:
        """ε at this point of its schedule."""
        return float(ramp_of(self._settings.epsilon).at(self._engine.state.clock[0]))

    @property
    def average_reward(self) -> float:
        """R̄ of a differential method, and 0 for the others."""
        return 0.0 if self.algorithm.rewards.discounted else float(self._engine.number("average_reward").item())

    def act(self, obs: Any, greedy: bool = False) -> Any:
        """An action for `obs`; with `greedy`, one without exploration. Tied values are chosen between at random."""
        state, row = self._engine.state, self._as_row(obs)
        with self._lock:
            first = self._act(state.rule.store, state.policy, state.clock, state.features, self._action, row, greedy)
            if math.isnan(first):
                self._refuse(status.DIVERGED, {"obs": row}, {})
            return int(first) + self._first_action if self._discrete else self._action.copy()

    def values(self, obs: Any) -> np.ndarray:
        """q(obs, a) for each action; for an actor-critic, the one value v(obs)."""
        with self._lock:
            return self._values(self._as_row(obs), np.empty((1, self._values_each)))[0]

    def values_many(self, obs: Any) -> np.ndarray:
        return self._many_values(obs, self._values_each)

    def update(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        next_action: int | None = None,
        terminated: bool = False,
        truncated: bool = False,
        behaviour_prob: float | None = None,
        gamma_next: float | None = None,
        lam_next: Any = None,
    ) -> float:
        """Learn from one transition and return δ. A transition that is refused changes nothing.

        Sarsa needs `next_action`; with the other methods, choose the next action after this update.
        `behaviour_prob` is for an action that another policy chose. `lam_next` may have an entry an action.
        """
        usual = behaviour_prob is None and gamma_next is None and lam_next is None
        if usual and self._discrete and not isinstance(next_action, (bool, np.bool_)):
            with self._lock:
                try:
                    following = math.nan if next_action is None else next_action - self._first_action
                    self._pack(reward, terminated, truncated, 1, 0, 0, 0, following, action - self._first_action, 0)
                except (struct.error, TypeError, ValueError, OverflowError):
                    pass
                else:
                    return self._learn_row(obs, next_obs, terminated, 0, self._table)
        return self._learn_one(
            obs, next_obs, reward=reward, terminated=terminated, truncated=truncated, gamma_next=gamma_next,
            lam_next=lam_next, **self._choices(action, next_action, behaviour_prob),
        )  # fmt: skip

    def update_many(
        self,
        obs: Any,
        actions: Any,
        rewards: Any,
        next_obs: Any,
        next_action: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        behaviour_prob: Any = None,
        gamma_next: Any = None,
        lam_next: Any = None,
    ) -> np.ndarray:
        """`update` for each row in turn; returns each value of (obs, action) before its update.

        It stops before a bad row and names it; the earlier rows stay learned.
        """
        return self._learn_many(
            obs, next_obs, reward=rewards, terminated=terminated, truncated=truncated, gamma_next=gamma_next,
            lam_next=lam_next, **self._choices(actions, next_action, behaviour_prob),
        )  # fmt: skip

    def _choices(self, action: Any, next_action: Any, behaviour_prob: Any) -> dict[str, Any]:
        family = self.algorithm.family
        if action is None:
            raise TypeError("action must be the action taken, got None")
        if next_action is not None and np.asarray(next_action).dtype == bool:
            raise TypeError("next_action is True or False; pass the flags by name, as terminated= and truncated=")
        if behaviour_prob is not None and not family.takes_behaviour_prob:
            raise ValueError(
                f"{type(self.algorithm).__name__} is on-policy and would ignore behaviour_prob; "
                "use td.ExpectedSarsa, td.Retrace, td.TreeBackup or td.GQ"
            )
        return {
            "action": action,
            "next_action": next_action if family.takes_next_action else None,
            "behaviour_prob": behaviour_prob,
        }

    @functools.cached_property
    def _act(self) -> Callable[..., float]:
        state, operations, row = self._engine.state, self._engine.operations, np.zeros(1, self.features.obs_dtype)
        example = state.rule.store, state.policy, state.clock, state.features, self._action, row, False
        return specialise(row_loop.acting, (operations.encoding, operations.behaviour.choose), *example)
