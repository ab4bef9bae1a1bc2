"""One step of learning, which every loop calls: check, appraise, find δ, apply the rule, and carry over."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from tdlambda.algorithms.rewards import RewardFunctions
from tdlambda.compiler.hints import rarely
from tdlambda.compiler.lanes import within
from tdlambda.compiler.ops import op
from tdlambda.core import status
from tdlambda.engine.divergence import Guard
from tdlambda.engine.initial_value import Origin
from tdlambda.engine.state import LearnerState
from tdlambda.families.base import Behaviour
from tdlambda.families.transition import Transition
from tdlambda.features.base import Encoding
from tdlambda.memory.declarations import Number, State, Unstored
from tdlambda.memory.rule_state import RuleState

DIVERGENCE_FACTOR = 1e9
_HUGE = 1e290

# What every step hands on to the next. γ and λ are those of the state arrived in.
NUMBERS = State(
    alpha=Number(start=lambda p: p.alpha),
    beta=Number(start=lambda p: p.beta),
    alpha_ratio=Unstored(start=1.0),
    gamma=Number(),
    lam=Number(),
    old_value=Number(),
    old_rho=Number(),
    largest_reward=Number(),  # or first weight, or first value: the scale against which δ has diverged
)


class Operations(NamedTuple):
    """The compiled functions of one kind of learner. Every loop is built from these."""

    encoding: Encoding
    signals_at: Callable[..., Any]  # (s, obs, next obs, next action) -> γ', λ', interest
    lam_given: Callable[..., float]  # (policy, one λ' or one an action, next obs, next action) -> λ'
    behaviour: Behaviour
    check: Callable[..., int]  # (reward, γ', λ', ρ, interest) -> status
    learn: Callable[..., tuple[int, Any, Any]]  # (s, transition) -> status, value, δ
    forget: Callable[..., None]  # (rule state), at an episode's end
    is_full: Callable[..., Any]  # (rule state, x's width): whether Python must make room first
    worth: Callable[..., Any]  # (numbers, a learned value): see `Origin`
    guard: Guard


@functools.cache
def learning(
    check: Callable[..., int],
    require: Callable[..., int],
    behaviour: Behaviour,
    rewards: RewardFunctions,
    origin: Origin,
    guard: Guard,
    adapt_step_sizes: Callable[..., Any],
    rule: Callable[..., None],
    forget: Callable[..., None],
) -> Callable[..., tuple[int, Any, Any]]:
    appraise, carry_over, allows = behaviour.appraise, behaviour.carry_over, guard.allows
    reward_seen, baseline, note_reward, unit = rewards
    from_origin, worth = origin

    @op
    def learn(s: LearnerState, t: Transition) -> tuple[int, Any, Any]:
        """Unless the status is OK, nothing has changed. The value and δ are in the rewards' own units."""
        n, clock = s.rule.numbers(), s.clock[0]
        refusal = check(t.reward, t.gamma_next, t.lam_next, t.rho, t.interest) or require(s.requirement, t)
        if refusal:
            return refusal, n.old_value, n.old_value
        a, last = appraise(s, t), t.terminated | t.truncated
        gamma_next = 0.0 if t.terminated else t.gamma_next
        decay = 0.0 if last else gamma_next
        shifted = from_origin(n, t.reward, gamma_next)
        reward = reward_seen(n, clock.steps, shifted, decay)
        delta = reward + gamma_next * a.next_value - a.value - baseline(n)
        largest = max(n.largest_reward, abs(reward))
        if clock.steps == 0:
            largest = min(max(largest, abs(a.value) + abs(a.next_value)), _HUGE)
        if a.status or not allows(n, clock.steps, delta, DIVERGENCE_FACTOR * largest):
            return a.status or status.DIVERGED, a.value, delta

        value, n.largest_reward = worth(n, a.value), largest
        if rarely(t.after_gap):  # as if the last transition had been truncated
            forget(s.rule)
            clock.episodes, clock.first = clock.episodes + 1, True
        adapt_step_sizes(s.step_sizes, n, clock, t)
        note_reward(n, clock.steps, shifted, decay, delta)
        rule(s.rule, t, a, reward, delta, gamma_next, clock.first, last)

        n.gamma, n.lam, n.old_value, n.old_rho = gamma_next, t.lam_next, a.next_value, a.rho
        carry_over(s.policy)
        if last:
            forget(s.rule)
        clock.steps, clock.episodes, clock.first = clock.steps + 1, clock.episodes + last, last
        return status.OK, value, delta * unit(n)

    return learn


@functools.cache
def forgetting(forget_rules: Callable[..., None]) -> Callable[..., None]:
    @op
    def forget(rule: RuleState) -> None:
        forget_rules(rule)
        n = rule.numbers()
        n.old_value = n.old_rho = 0.0

    return forget


@functools.cache
def checking(takes_rho: bool, takes_interest: bool) -> Callable[..., int]:
    @op
    def check(reward: Any, gamma_next: Any, lam_next: Any, rho: Any, interest: Any) -> int:
        if not within(reward, _HUGE):
            return status.BAD_REWARD
        if not _is_between_0_and(1.0, gamma_next):
            return status.BAD_GAMMA
        if not _is_between_0_and(1.0, lam_next):
            return status.BAD_LAM
        if not _is_between_0_and(_HUGE, rho):
            return status.BAD_RHO
        if not _is_between_0_and(_HUGE, interest):
            return status.BAD_INTEREST
        if not (takes_rho or within(rho - 1, 0.0)):
            return status.IGNORED_RHO
        if not (takes_interest or within(interest - 1, 0.0)):
            return status.IGNORED_INTEREST
        return status.OK

    return check


@op
def _is_between_0_and(limit: float, value: Any) -> bool:
    return (value <= limit) & (0.0 <= value)  # noqa: SIM300 (lanes have only <=)
