"""Action values of the next action taken, or expected under a target policy."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.core import status
from tdlambda.families.base import SCRATCH, Behaviour, Family, acting, check_discrete, choosing_into, is_action
from tdlambda.families.exploration import any_greedy, best_of, exploration_of
from tdlambda.families.masks import NEXT, NOW, NoMasks
from tdlambda.families.targets import compile_target
from tdlambda.families.transition import Appraisal, Transition
from tdlambda.numerics.arrays import copy, dot, fill
from tdlambda.numerics.random import seeded

# The rows of the policy's table, each with an entry for every action.
_Q, _NEXT_Q, _PI, _LAMS, _NEXT_LAMS, _CHANCES, _ROWS = range(SCRATCH + 1, SCRATCH + 8)


class _Policy(NamedTuple):
    table: np.ndarray
    rng: Any
    exploration: Any
    target: Any  # the data of the target policy
    masks: Any = NoMasks()


@struct
class _Choice(NamedTuple):
    pi: float
    best: float
    next_pi: np.ndarray
    next_lams: np.ndarray


class _ActionValues(Family):
    explores_by_values = values_each_action = True
    choices = _Choice._fields
    default_target: ClassVar[str]

    def _under_target(self, settings: Any, seed: tuple[int, int]) -> tuple[Callable[..., Any], _Policy]:
        target = getattr(settings.algorithm, "target", self.default_target)
        chances, data = compile_target(target, settings.features, settings.outputs)
        follows = isinstance(target, str) and target == "behaviour"
        policy = _Policy(np.zeros((_ROWS, settings.outputs)), seeded(*seed, 0), exploration_of(settings), data)
        return _weighing(chances, settings.algorithm.traits.rho, follows), policy


class OnPolicy(_ActionValues):
    """Sarsa's family: the next action is chosen before the step is learned."""

    takes_next_action = True
    for_networks = "td.Sarsa (accumulating) or td.StreamSarsa"
    default_target = "behaviour"

    def compile(self, settings: Any, seed: tuple[int, int], reads_choice: bool) -> tuple[Behaviour, Any]:
        weigh, policy = self._under_target(settings, seed)
        return acting(
            _appraising_pairs_under(weigh) if reads_choice or settings.algorithm.traits.rho else _appraise_pairs,
            choose=_choose,
            choose_before_learning=choosing_into(_choose, _NEXT_Q),
            check_action=check_discrete,
            next_action=_required_action,
        ), policy


class Expected(_ActionValues):
    """The family of Expected Sarsa and Q-learning. λ is noted for every action, since the next is not known yet."""

    takes_behaviour_prob = True
    default_target = "greedy"

    def compile(self, settings: Any, seed: tuple[int, int], reads_choice: bool) -> tuple[Behaviour, Any]:
        weigh, policy = self._under_target(settings, seed)
        return acting(
            _appraising_expected(weigh),
            carry_over=_carry_lams,
            choose=_choose,
            choose_after_learning=choosing_into(_choose, _Q),
            recall=_recall_values,
            check_action=check_discrete,
        ), policy

    def lam_reader(self, lam_of: Callable[..., float]) -> Callable[..., float]:
        return _lam_of_each_action(lam_of)

    def lasting(self, policy: Any) -> dict[str, np.ndarray]:
        return super().lasting(policy) | {"lams": policy.table[_LAMS]}


@op
def _choose(store: Any, policy: _Policy, clock: Any, x: Any, mask: Any, q: Any, out: Any, greedy: bool) -> None:
    x.evaluate(store, 0, q)
    action = -1 if greedy else policy.exploration.explore(q, mask, clock, policy.rng, policy.table[_CHANCES])
    out[0] = any_greedy(q, mask, policy.rng) if action < 0 else action


@op
def _appraise_pairs(s: Any, t: Transition) -> Appraisal:
    store, next_q, action = s.rule.store, s.policy.table[_NEXT_Q], int(t.action[0])
    x, x_next = t.x.at(action), t.x_next.at(t.next_action)
    value, next_value = store.value(0, x), 0.0
    if not t.terminated:
        next_value = next_q[np.uintp(t.next_action)] if t.just_chosen else store.value(0, x_next)
    return Appraisal(x, x_next, value, next_value, s.rule.numbers().lam, action=action, n_actions=len(next_q))


@functools.cache
def _appraising_pairs_under(weigh: Callable[..., Any]) -> Callable[..., Appraisal]:
    """For a rule that also reads the target policy."""

    @op
    def appraise(s: Any, t: Transition) -> Appraisal:
        table, action = s.policy.table, int(t.action[0])
        t.x.evaluate(s.rule.store, 0, table[_Q])
        fill(table[_NEXT_LAMS], t.lam_next)
        choice, rho, expected, outcome = weigh(s, t, action)
        next_value = 0.0 if t.terminated else table[_NEXT_Q, t.next_action]
        return Appraisal(
            t.x.at(action), t.x_next.at(t.next_action), table[_Q, action], next_value, s.rule.numbers().lam,
            rho, action, table.shape[1], choice, outcome, expected,
        )  # fmt: skip

    return appraise


@functools.cache
def _appraising_expected(weigh: Callable[..., Any]) -> Callable[..., Appraisal]:
    @op
    def appraise(s: Any, t: Transition) -> Appraisal:
        table, action = s.policy.table, int(t.action[0])
        if not t.just_chosen:
            t.x.evaluate(s.rule.store, 0, table[_Q])
        choice, rho, expected, outcome = weigh(s, t, action)
        greedy = 0 if t.terminated else best_of(table[_NEXT_Q], s.policy.masks.of(NEXT))[0]
        return Appraisal(
            t.x.at(action), t.x_next.at(greedy), table[_Q, action], expected, table[_LAMS, action],
            rho, action, table.shape[1], choice, outcome, expected,
        )  # fmt: skip

    return appraise


@functools.cache
def _weighing(target: Callable[..., bool], needs_rho: bool, follows: bool) -> Callable[..., Any]:
    """For a target policy, which may be the one that the agent `follows`."""

    @op
    def weigh(s: Any, t: Transition, action: int) -> tuple[_Choice, float, float, int]:
        """How the action looks to the target policy, ρ, Σπq', and the status. q(S, ·) must be in the table."""
        policy, clock, table, outcome = s.policy, s.clock[0], s.policy.table, status.OK
        q, next_q, pi, mask = table[_Q], table[_NEXT_Q], table[_PI], policy.masks.of(NOW)
        if not target(policy, clock, t.obs, q, mask, pi):
            outcome = status.BAD_TARGET
        chance, behaviour, rho, expected = pi[action], t.behaviour, 1.0, 0.0
        if needs_rho and (behaviour > 0 or not follows):
            if behaviour == 0:
                policy.exploration.chances(q, mask, clock, pi)
                behaviour = pi[action]
            rho = chance / behaviour if chance > 0 else 0.0
            if rho == np.inf:
                outcome = status.IMPOSSIBLE_ACTION
        if not t.terminated:
            t.x_next.evaluate(s.rule.store, 0, next_q)
            if not target(policy, clock, t.next_obs, next_q, policy.masks.of(NEXT), pi):
                outcome = status.BAD_TARGET
            expected = dot(pi, 0, next_q)
        return _Choice(chance, q[best_of(q, mask)[0]], pi, table[_NEXT_LAMS]), rho, expected, outcome

    return weigh


@functools.cache
def _lam_of_each_action(lam_of: Callable[..., float]) -> Callable[..., float]:
    @op
    def lam_next(policy: _Policy, data: Any, next_obs: np.ndarray, next_action: int) -> float:
        """The first action's or, so that one check covers them all, one that is out of range."""
        lams, sample = policy.table[_NEXT_LAMS], 0.0
        for action in range(len(lams)):
            lams[action] = lam = lam_of(data, next_obs, action)
            sample = sample if action and 0 <= lam <= 1 else lam
        return sample

    return lam_next


@op
def _carry_lams(policy: _Policy) -> None:
    copy(policy.table[_LAMS], policy.table[_NEXT_LAMS])


@op
def _recall_values(s: Any, x: Any) -> None:
    x.evaluate(s.rule.store, 0, s.policy.table[_Q])


@op
def _required_action(policy: _Policy, action: float) -> int:
    return int(action) if is_action(policy, action, NEXT) else -1
