"""What a family of methods answers for."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import after
from tdlambda.compiler.ops import nothing, op
from tdlambda.core import status
from tdlambda.families.masks import NEXT, NOW

SCRATCH = 0  # the row of every policy's table that look-ups between steps may use


class Behaviour(NamedTuple):
    """A family's compiled functions. `s` is the learner's state; those left out do nothing."""

    appraise: Callable[..., Any]  # (s, transition) -> Appraisal
    carry_over: Callable[..., Any] = nothing  # (policy), once the transition has been learned
    choose: Callable[..., Any] = nothing  # (store, policy, clock, x, mask, room for the outputs, action, greedy)
    choose_before_learning: Callable[..., int] = nothing  # (s, x', next action, greedy) -> that action, or 0
    choose_after_learning: Callable[..., Any] = nothing  # (s, x', next action, greedy)
    recall: Callable[..., Any] = nothing  # (s, x): redo what choosing left for `appraise`, after a checkpoint
    reseed: Callable[..., Any] = nothing  # (policy, random state)
    check_action: Callable[..., int] = nothing  # (policy, action) -> status
    next_action: Callable[..., int] = nothing  # (policy, as the user gave it) -> that action, 0, or -1 if bad
    move_masks_on: Callable[..., Any] = nothing  # (policy, a row that ends with the next mask) -> whether it is bad
    take_masks: Callable[..., int] = nothing  # (policy, a row that ends with the masks) -> how many columns they are


class Family:
    acts: ClassVar[bool] = True
    explores_by_values: ClassVar[bool] = False  # with ε or a temperature
    takes_next_action: ClassVar[bool] = False
    takes_behaviour_prob: ClassVar[bool] = False
    takes_continuous_actions: ClassVar[bool] = False
    values_each_action: ClassVar[bool] = False
    weights: ClassVar[int] = 1  # how many weight vectors it reads
    choices: ClassVar[tuple[str, ...]] = ()  # what `t.choice` has
    step_size_share: ClassVar[float] = 1.0  # of 1 - λ, in the default α
    for_networks: ClassVar[str] = "td.QRC"  # what to use in place of a linear method

    def compile(self, settings: Any, seed: tuple[int, int], reads_choice: bool) -> tuple[Behaviour, Any]:
        """The compiled functions, and a new policy for them."""
        raise NotImplementedError

    def lam_reader(self, lam_of: Callable[..., float]) -> Callable[..., float]:
        """From `lam_of(data, obs, action)`, a compiled function of (policy, data, next obs, next action) to λ'."""
        return _lam_of_next_action(lam_of)

    def lasting(self, policy: Any) -> dict[str, np.ndarray]:
        """The parts of the policy that a checkpoint holds, by their stored names."""
        return {"random": policy.rng.state}


@functools.cache
def _lam_of_next_action(lam_of: Callable[..., float]) -> Callable[..., float]:
    @op
    def lam_next(policy: Any, data: Any, next_obs: np.ndarray, next_action: int) -> float:
        return lam_of(data, next_obs, next_action)

    return lam_next


@op
def reseed(policy: Any, state: Any) -> None:
    policy.rng.state[0] = state


@op
def move_masks_on(policy: Any, row: Any) -> bool:
    return policy.masks.move_on(row)


@op
def take_masks(policy: Any, row: np.ndarray) -> int:
    policy.masks.take(after(row, len(row) - policy.masks.columns()))
    return policy.masks.columns()


# The behaviour of any family that acts, whose policy has random numbers and masks.
acting = functools.partial(Behaviour, reseed=reseed, move_masks_on=move_masks_on, take_masks=take_masks)


@op
def is_action(policy: Any, action: float, state: int) -> bool:
    in_range = 0 <= action < policy.table.shape[1] and action == int(action)
    return bool(in_range and policy.masks.of(state).allows(int(action)))


@op
def check_discrete(policy: Any, action: np.ndarray) -> int:
    return status.OK if is_action(policy, action[0], NOW) else status.BAD_ACTION


@functools.cache
def choosing_into(choose: Callable[..., None], row: int) -> Callable[..., int]:
    """`choose` for the episode loop, leaving the outputs in that row of the policy's table."""

    @op
    def choose_next(s: Any, x: Any, out: np.ndarray, greedy: bool) -> int:
        choose(s.rule.store, s.policy, s.clock[0], x, s.policy.masks.of(NEXT), s.policy.table[row], out, greedy)
        return int(out[0])

    return choose_next
