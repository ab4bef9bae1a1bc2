"""The compiled loops behind `update`, `update_many`, `predict`, `values` and `act`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.intrinsics import as_matrix, window
from tdlambda.compiler.ops import op
from tdlambda.core import status
from tdlambda.engine.step import Operations
from tdlambda.families.base import SCRATCH
from tdlambda.families.masks import LOOK_UP
from tdlambda.families.transition import Transition
from tdlambda.features.base import SPARE_SLOT, Encoding
from tdlambda.numerics.arrays import all_finite

# The columns of the table of transitions. The action takes as many as it has dimensions, and λ' one, or
# one for each action. With masks, those of S and S' come last.
COLUMNS = ("reward", "terminated", "truncated", "rho", "interest", "gamma_next", "behaviour_prob", "next_action")
REWARD, TERMINATED, TRUNCATED, RHO, INTEREST, GAMMA_NEXT, BEHAVIOUR, NEXT_ACTION, ACTION = range(9)

# Bits that say which optional columns were given. CHAINED says that each next_obs is the next row's obs.
HAS_INTEREST, HAS_GAMMA, HAS_LAM, HAS_BEHAVIOUR, CHAINED, HAS_MASKS = 1, 2, 4, 8, 16, 32


@functools.cache
def taking_in(encode: Callable[..., bool]) -> Callable[..., int]:
    @op
    def take_in(data: Any, obs: Any, next_obs: Any, terminated: float, truncated: float, slot: int, known: bool) -> int:
        """Check a row's flags, and encode both its ends; with `known`, obs is in its slot already."""
        if terminated != (terminated == 1) or truncated != (truncated == 1):
            return status.BAD_FLAG
        if not (known or encode(data, obs, slot)):
            return status.BAD_OBS
        return status.OK if terminated or encode(data, next_obs, 1 - slot) else status.BAD_NEXT_OBS

    return take_in


def update_loop(operations: Operations, action_width: int) -> Callable[..., Any]:
    encode, view, absorb, keep, revert = operations.encoding
    take_in = taking_in(encode)
    learn, is_full, signals_at, lam_given = (
        operations.learn,
        operations.is_full,
        operations.signals_at,
        operations.lam_given,
    )
    check_action, read_next_action = operations.behaviour.check_action, operations.behaviour.next_action
    take_masks = operations.behaviour.take_masks

    def update(pinned: Any, flat_obs: Any, flat_next: Any, table: Any, given: int, start: int, out: Any) -> Any:
        """Learn from the rows from `start` on. Returns the row that it stopped before, the status and the last δ."""
        assume_no_overlap()
        s, trail = pinned[0], pinned[0].trail
        all_obs, all_next = as_matrix(flat_obs, len(table)), as_matrix(flat_next, len(table))
        done, outcome, delta, known = start, status.OK, 0.0, False
        for t in range(max(start, 0), len(table)):
            row, obs, next_obs, slot, next_slot = table[t], all_obs[t], all_next[t], t & 1, 1 - t & 1
            terminated, truncated, action = row[TERMINATED] == 1, row[TRUNCATED] == 1, window(row, ACTION, action_width)
            unmasked = len(row) - take_masks(s.policy, row)
            next_action = 0 if terminated else read_next_action(s.policy, row[NEXT_ACTION])
            outcome = check_action(s.policy, action) or _check_choice(row, given, next_action)
            outcome = outcome or take_in(s.features, obs, next_obs, row[TERMINATED], row[TRUNCATED], slot, known)
            if outcome:
                break
            if terminated:
                next_obs, next_slot = obs, slot
            if is_full(s.rule, len(view(s.features, obs, slot).row)):
                outcome = status.HISTORY_FULL
                break

            gamma_next, lam_next, interest = signals_at(s, obs, next_obs, next_action)
            if given & HAS_LAM:
                lams = window(row, ACTION + action_width, unmasked - ACTION - action_width)
                lam_next = lam_given(s.policy, lams, next_obs, next_action)
            keep(s.features)
            after_gap = False
            if not known:
                first = s.clock[0].first
                after_gap = not (first or (trail.same(all_next[t - 1], obs) if t > start else trail.is_at(obs)))
                if first or after_gap:
                    absorb(s.features, obs, slot)
            if not terminated:
                absorb(s.features, next_obs, next_slot)
            transition = Transition(
                x=view(s.features, obs, slot), x_next=view(s.features, next_obs, next_slot), reward=row[REWARD],
                gamma_next=row[GAMMA_NEXT] if given & HAS_GAMMA else gamma_next, lam_next=lam_next,
                terminated=terminated, truncated=truncated, rho=row[RHO],
                interest=row[INTEREST] if given & HAS_INTEREST else interest,
                obs=obs, next_obs=next_obs, action=action, next_action=next_action, behaviour=row[BEHAVIOUR],
                after_gap=after_gap,
            )  # fmt: skip
            outcome, out[t], delta = learn(s, transition)
            if outcome:
                revert(s.features)
                break
            done, known = t + 1, given & CHAINED != 0 and not (terminated | truncated)
        if done > start and not s.clock[0].first:
            trail.move_to(all_next[done - 1])
        return done, outcome, delta

    return update


@op
def _check_choice(row: np.ndarray, given: int, next_action: int) -> int:
    if next_action < 0:
        return status.BAD_NEXT_ACTION
    return status.BAD_BEHAVIOUR if given & HAS_BEHAVIOUR and not 0 < row[BEHAVIOUR] <= 1 else status.OK


def value_loop(encoding: Encoding, worth: Callable[..., float]) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    def values(pinned: Any, flat_obs: Any, out: Any) -> int:
        """Fill a row of `out` for each observation. Returns the first row that fails."""
        s = pinned[0]
        store, records, data = s.rule.store, s.rule.records, s.features
        all_obs = as_matrix(flat_obs, len(out))
        for t in range(len(out)):
            obs, row = all_obs[t], out[t]
            if not encode(data, obs, SPARE_SLOT):
                return t
            view(data, obs, SPARE_SLOT).evaluate(store, 0, row)
            for output in range(len(row)):
                row[output] = worth(records[0], row[output])
            if not all_finite(row):
                return t
        return len(out)

    return values


def acting(encoding: Encoding, choose: Any) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    def act(pinned: Any, out: Any, obs: Any, greedy: bool) -> float:
        """Returns the first number of the action, or NaN."""
        s = pinned[0]
        store, policy, clock, data = s.rule.store, s.policy, s.clock, s.features
        if not encode(data, obs, SPARE_SLOT):
            return np.nan
        drawn, outputs = policy.rng.state[0], policy.table[SCRATCH]
        choose(store, policy, clock[0], view(data, obs, SPARE_SLOT), policy.masks.of(LOOK_UP), outputs, out, greedy)
        if all_finite(outputs):
            return out[0]
        policy.rng.state[0] = drawn
        return np.nan

    return act
