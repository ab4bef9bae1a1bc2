"""Learning to act in the user's own loop."""

import functools
import math
import struct
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.pinned import Pinned, pinned
from tdlambda.core import checks, status
from tdlambda.engine import row_loop
from tdlambda.engine.settings import Settings, check_algorithm
from tdlambda.engine.state import masked
from tdlambda.families.masks import LOOK_UP, Masks, new_masks
from tdlambda.learners.learner import exclusive
from tdlambda.learners.masking import RecentMasks
from tdlambda.learners.online import OnlineLearner, packer
from tdlambda.memory.stored import Arrays
from tdlambda.numerics import schedule
from tdlambda.numerics.schedule import Schedule, ramp_of
from tdlambda.spaces.actions import Actions, BoxActions, NumberedActions, actions_of


class Agent(OnlineLearner):
    """Chooses actions, and learns from the transitions that you feed it.

    Actions are those of a Gymnasium `action_space`; or `n_actions` numbers from `first_action` on; or, for an
    actor-critic, arrays within `action_bounds`. It explores with `epsilon` (0.1) or, given a `temperature`, by a
    softmax of its values; each is a number or a `td.Schedule`. An actor-critic explores by its own policy.
    The other settings are those of a `Predictor`.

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
        action_space: Any = None,
        n_actions: int | None = None,
        first_action: int = 0,
        action_bounds: Any = None,
        epsilon: float | Schedule | None = None,
        temperature: float | Schedule | None = None,
        weights: Any = None,
        initial_value: float | None = None,
        observation_space: Any = None,
        seed: Any = 0,
    ) -> None:
        check_algorithm(algorithm)
        if not algorithm.family.acts:
            raise ValueError(
                f"{type(algorithm).__name__} only predicts; give it to td.Predictor, or act with td.TrueOnlineSarsa"
            )
        self._actions = actions = _actions(action_space, n_actions, first_action, action_bounds)
        if actions.bounds and not algorithm.family.takes_continuous_actions:
            raise ValueError("continuous actions need an actor: td.StreamAC or td.ActorCritic (--algorithm stream-ac)")
        settings = Settings(algorithm, features, gamma, 1.0, actions.numbers, actions.bounds)
        settings = settings._replace(initial_value=initial_value, **_exploration(algorithm, epsilon, temperature))
        super().__init__(settings, weights, seed, observation_space)
        self._action, self._discrete = np.zeros(self._settings.action_width), not actions.bounds
        self._first_action = actions.start if isinstance(actions, NumberedActions) else None
        self._values_each = len(actions.numbers) if algorithm.family.values_each_action else 1
        self._takes_next_action = algorithm.family.takes_next_action
        self._recent_masks: RecentMasks | None = None  # until it is first given one
        self._masked: Pinned | None = None
        self._planned: np.ndarray | None = None  # the steps and episodes for which `train` chose its schedule

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        settings = self._settings
        exploration = {"epsilon": settings.epsilon, "temperature": settings.temperature}
        return super()._constructor_keywords | {"action_space": self._actions} | exploration

    @property
    def epsilon(self) -> float:
        """ε at this point of its schedule; 0 with a temperature."""
        return float(ramp_of(self._settings.epsilon or 0.0).at(self._engine.state.clock[0]))

    @property
    def average_reward(self) -> float:
        """R̄ of a differential method, and 0 for the others."""
        return 0.0 if self.algorithm.rewards.discounted else float(self._engine.number("average_reward").item())

    def act(self, obs: Any, greedy: bool = False, mask: Any = None) -> Any:
        """An action for `obs`; with `greedy`, one without exploration. Tied values are chosen between at random.

        `mask` has a 1 for each action that may be chosen.
        """
        row = self._as_row(obs)
        with self._lock:
            if self._buffer is None:
                self._note_first_action(obs, row, mask)
            if mask is None:
                first = self._act(self._engine.pinned, self._action, row, greedy)
            else:
                self._masks.rows[LOOK_UP] = self._masking().note_acting(row, mask)
                first = self._act_under_masks(self._masked_state, self._action, row, greedy)
            if math.isnan(first):
                self._refuse(status.DIVERGED, {"obs": row}, {})
            if self._first_action is not None:
                return int(first) + self._first_action
            return self._actions.member(first if self._discrete else self._action)

    def _note_first_action(self, obs: Any, row: np.ndarray, mask: Any) -> None:
        self._buffer = obs, row.tobytes()
        if mask is None and "mask" in self._bookmark:
            message = "this agent was trained with action masks, and has learned nothing of masked actions; pass mask="
            warnings.warn(message, RuntimeWarning, stacklevel=3)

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
        next_action: Any = None,
        terminated: bool | None = None,
        truncated: bool | None = None,
        behaviour_prob: float | None = None,
        gamma_next: float | None = None,
        lam_next: Any = None,
        *,
        mask: Any = None,
        next_mask: Any = None,
    ) -> float:
        """Learn from one transition and return δ. A transition that is refused changes nothing.

        Sarsa needs `next_action`; with the other methods, choose the next action after this update.
        `behaviour_prob` is for an action that another policy chose. `lam_next` may have an entry an action.
        `next_mask` has a 1 for each action allowed at `next_obs`. `mask`, for `obs`, is by default the last
        `next_mask` or, as an episode starts, the one that `act` was given.
        """
        plain = next_action is None or (self._takes_next_action and type(next_action) is int)
        if not plain and (truncated is None or isinstance(next_action, (bool, np.bool_))):
            self._check_flags(next_action, terminated)
        terminated, truncated = False if terminated is None else terminated, False if truncated is None else truncated
        with self._lock:
            masks: Any = None
            if not (next_mask is None and mask is None and self._recent_masks is None):
                masks = self._masking().of_one(self._as_row(obs), mask, next_mask, terminated, self._is_first)
            if behaviour_prob is None and gamma_next is None and lam_next is None and self._first_action is not None:
                table, pack = (self._table, self._pack) if masks is None else self._table_with(*masks)
                try:
                    following = math.nan if next_action is None else next_action - self._first_action
                    pack(reward, terminated, truncated, 1, 0, 0, 0, following, action - self._first_action, 0)
                except (struct.error, TypeError, ValueError, OverflowError):
                    pass
                else:
                    if masks is None:
                        return self._learn_row(obs, next_obs, terminated, 0, table)
                    return self._arrive(self._learn_row(obs, next_obs, terminated, row_loop.HAS_MASKS, table), masks)
            delta = self._learn_one(
                obs, next_obs, reward=reward, terminated=terminated, truncated=truncated, gamma_next=gamma_next,
                lam_next=lam_next, **self._choices(action, next_action, behaviour_prob, masks),
            )  # fmt: skip
            return delta if masks is None else self._arrive(delta, masks)

    @exclusive
    def update_many(
        self,
        obs: Any,
        actions: Any,
        rewards: Any,
        next_obs: Any,
        next_action: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        behaviour_prob: Any = None,
        gamma_next: Any = None,
        lam_next: Any = None,
        *,
        mask: Any = None,
        next_mask: Any = None,
    ) -> np.ndarray:
        """`update` for each row in turn; returns each value of (obs, action) before its update.

        It stops before a bad row and names it; the earlier rows stay learned.
        """
        if next_action is not None and (truncated is None or np.asarray(next_action).dtype == bool):
            self._check_flags(next_action, terminated)
        terminated, truncated = False if terminated is None else terminated, False if truncated is None else truncated
        masks, before = None, self.steps
        if not (next_mask is None and mask is None and self._recent_masks is None):
            n = checks.length("rewards", rewards)
            masks = self._masking().of_many(n, mask, next_mask, terminated, truncated, self._is_first)
        try:
            return self._learn_many(
                obs, next_obs, reward=rewards, terminated=terminated, truncated=truncated, gamma_next=gamma_next,
                lam_next=lam_next, **self._choices(actions, next_action, behaviour_prob, masks),
            )  # fmt: skip
        finally:
            if masks and self.steps > before:
                self._masking().arrived_in = masks[1][self.steps - before - 1].copy()

    def _check_flags(self, next_action: Any, terminated: Any) -> None:
        """Catch `terminated` given in the place of `next_action`."""
        if not self._takes_next_action and np.asarray(terminated).dtype != bool:
            problem = f"{type(self.algorithm).__name__} takes no next_action, which is the fifth argument"
        elif self._first_action is not None and np.asarray(next_action).dtype == bool:
            problem = "next_action is True or False"
        else:
            return
        raise TypeError(f"{problem}; pass the flags by name, as terminated= and truncated=")

    def _choices(self, action: Any, next_action: Any, behaviour_prob: Any, masks: Any) -> dict[str, Any]:
        if action is None:
            raise TypeError("action must be the action taken, got None")
        if behaviour_prob is not None and not self.algorithm.family.takes_behaviour_prob:
            raise ValueError(
                f"{type(self.algorithm).__name__} is on-policy and would ignore behaviour_prob; "
                "use td.ExpectedSarsa, td.Retrace, td.TreeBackup or td.GQ"
            )
        choices = {"action": self._actions.coded("action", action), "behaviour_prob": behaviour_prob}
        if self._takes_next_action and next_action is not None:
            choices["next_action"] = self._actions.coded("next_action", next_action)
        return choices | dict(zip(("mask", "next_mask"), masks or (), strict=False))

    def _acting(self, state: Pinned) -> Callable[..., float]:
        operations, example = (
            self._engine.operations,
            (state, self._action, np.zeros(1, self.features.obs_dtype), False),
        )
        return specialise(row_loop.acting, (operations.encoding, operations.behaviour.choose), *example)

    @functools.cached_property
    def _act(self) -> Callable[..., float]:
        return self._acting(self._engine.pinned)

    # With masks, the same learner goes through loops of their own.

    @property
    def _is_first(self) -> bool:
        return bool(self._bookmark or self._engine.state.clock["first"][0])

    def _masking(self) -> RecentMasks:
        self._recent_masks = self._recent_masks or RecentMasks(self._actions, self._takes_next_action)
        return self._recent_masks

    def _arrive(self, delta: float, masks: tuple[np.ndarray, np.ndarray]) -> float:
        self._masking().note_arriving(masks[1])
        return delta

    @functools.cached_property
    def _masks(self) -> Masks:
        return new_masks(self._settings.outputs)

    @property
    def _masked_state(self) -> Pinned:
        state = self._engine.state
        if self._masked is None or self._masked.value.rule is not state.rule:  # which is replaced as a history grows
            self._masked = pinned(masked(state, self._masks))
        return self._masked

    @functools.cached_property
    def _act_under_masks(self) -> Callable[..., float]:
        return self._acting(self._masked_state)

    @functools.cached_property
    def _update_under_masks(self) -> Callable[..., tuple[int, int, float]]:
        return self._updating(self._masked_state)

    def _loop_for(self, given: int) -> tuple[Callable[..., tuple[int, int, float]], Pinned]:
        if given & row_loop.HAS_MASKS:
            return self._update_under_masks, self._masked_state
        return super()._loop_for(given)

    @functools.cached_property
    def _wide_table(self) -> tuple[np.ndarray, Callable[..., None], np.ndarray]:
        table = np.zeros((1, self._table.shape[1] + 2 * self._settings.outputs))
        return table, packer(table), table[0, self._table.shape[1] :].reshape(2, -1)

    def _table_with(self, mask: np.ndarray, next_mask: np.ndarray) -> tuple[np.ndarray, Callable[..., None]]:
        table, pack, masks = self._wide_table
        masks[0], masks[1] = mask, next_mask
        return table, pack

    def _snapshot(self) -> dict[str, np.ndarray]:
        mask = self._recent_masks.arrived_in if self._recent_masks else None
        return super()._snapshot() | {
            name: array for name, array in {"mask": mask, "planned": self._planned}.items() if array is not None
        }

    def _restore(self, saved: Arrays) -> None:
        super()._restore(saved)
        self._planned = saved.get("planned")
        if "mask" in saved:
            self._masking().arrived_in = saved["mask"].copy()


def _actions(space: Any, n_actions: int | None, first_action: int, bounds: Any) -> Actions:
    if sum(given is not None for given in (space, n_actions, bounds)) != 1:
        raise ValueError("give either action_space, or n_actions, or action_bounds for continuous actions")
    if n_actions is not None:
        return NumberedActions(n=n_actions, start=first_action)
    if space is None and not hasattr(bounds, "low"):
        pairs = checks.bounds(bounds, finite=False)
        return BoxActions(limits=pairs, shape=(len(pairs),), dtype="float64")
    return actions_of(bounds if space is None else space)


def _exploration(algorithm: Algorithm, epsilon: Any, temperature: Any) -> dict[str, Any]:
    if temperature is None:
        return {"epsilon": 0.1 if epsilon is None else schedule.checked("epsilon", epsilon, 1)}
    if epsilon is not None:
        raise ValueError("give epsilon or temperature, not both")
    if not algorithm.family.explores_by_values:
        raise ValueError(f"{type(algorithm).__name__} explores by its own policy, and would ignore temperature")
    return {"epsilon": None, "temperature": schedule.checked("temperature", temperature)}
