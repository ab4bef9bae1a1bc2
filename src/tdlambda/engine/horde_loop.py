"""The compiled loops of a Horde: encode each observation once, then step each block of predictions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.intrinsics import as_lanes, window
from tdlambda.compiler.ops import op
from tdlambda.core import status
from tdlambda.engine.row_loop import taking_in
from tdlambda.engine.state import LearnerState
from tdlambda.engine.step import Operations
from tdlambda.families.transition import Transition
from tdlambda.features.base import SPARE_SLOT, Encoding
from tdlambda.numerics.arrays import all_finite, copy

# The rows of `by_lane`, where one block's numbers for one step are gathered, a column a lane.
INPUTS = ("signals", "gamma_next", "lam_next", "rho", "interest")
SIGNAL, GAMMA, LAM, RHO, INTEREST, VALUE, DELTA, LANE_ROWS = range(8)


class Rows(NamedTuple):
    """Up to 64 transitions, and room for their features and for the results."""

    obs: np.ndarray
    next_obs: np.ndarray
    ends: np.ndarray  # terminated and truncated
    inputs: tuple[np.ndarray, ...]  # each [rows or 1, predictions or 1]
    encoded: np.ndarray
    next_encoded: np.ndarray
    lengths: np.ndarray  # how much of each row of those two is filled
    values: np.ndarray
    deltas: np.ndarray  # of the last row


@op
def _gather(by_lane: np.ndarray, inputs: Any, t: int, members: np.ndarray) -> None:
    for k in range(len(inputs)):
        row = inputs[k][min(t, len(inputs[k]) - 1)]
        for lane in range(len(members)):
            by_lane[k, lane] = row[np.uintp(min(members[lane], len(row) - 1))]


@op
def _gaps(trail: Any, rows: Rows, n: int) -> int:
    """A bit for each of the first n rows, set if it does not start where the one before arrived."""
    bits = 0
    for t in range(n):
        follows = trail.same(rows.next_obs[t - 1], rows.obs[t]) if t else trail.is_at(rows.obs[0])
        bits |= int(not follows) << t
    return bits


def horde_loop(operations: Operations, lanes: bool) -> Callable[..., Any]:
    check, learn = operations.check, operations.learn
    take_in, view = taking_in(operations.encoding.encode), operations.encoding.view

    @op
    def prepare(data: Any, by_lane: Any, order: Any, rows: Rows) -> tuple[int, int]:
        """Check and encode the rows, so that no block learns a bad one. Returns the first that is, and the status."""
        numbers = as_lanes(by_lane) if lanes else by_lane
        for t in range(len(rows.obs)):
            obs, next_obs = rows.obs[t], rows.next_obs[t]
            outcome = take_in(data, obs, next_obs, rows.ends[t, 0], rows.ends[t, 1], 0, False)
            for members in order:
                _gather(by_lane, rows.inputs, t, members)
                given = numbers[SIGNAL, 0], numbers[GAMMA, 0], numbers[LAM, 0], numbers[RHO, 0], numbers[INTEREST, 0]
                outcome = outcome or check(*given)
            if outcome:
                return t, outcome
            row, next_row = view(data, obs, 0).row, view(data, next_obs, 1).row
            copy(rows.encoded[t], row)
            copy(rows.next_encoded[t], next_row)
            rows.lengths[t, 0], rows.lengths[t, 1] = len(row), len(next_row)
        return len(rows.obs), status.OK

    def update(pinned: Any, by_lane: Any, order: Any, rows: Rows) -> tuple[int, int]:
        """Memory is what limits a Horde, so a block takes all the rows while it is in the cache, and blocks are
        taken to and fro. Returns the row that it stopped before, and the status."""
        assume_no_overlap()
        s = pinned[0]
        clock, like = s.clock[0], view(s.features, rows.obs[0], 0)
        numbers = as_lanes(by_lane) if lanes else by_lane
        good, problem = prepare(s.features, by_lane, order, rows)
        start, gaps = (clock.steps, clock.episodes, clock.first), _gaps(s.trail, rows, good)
        for turn in range(len(order)):
            b = len(order) - 1 - turn if start[0] & 1 else turn
            block = LearnerState(s.rule.part(b), s.clock, s.requirement, s.step_sizes)
            clock.steps, clock.episodes, clock.first = start
            for t in range(good):
                _gather(by_lane, rows.inputs, t, order[b])
                x, terminated = like.twin(window(rows.encoded[t], 0, rows.lengths[t, 0])), rows.ends[t, 0] == 1
                x_next = x if terminated else like.twin(window(rows.next_encoded[t], 0, rows.lengths[t, 1]))
                transition = Transition(
                    x=x, x_next=x_next, reward=numbers[SIGNAL, 0],
                    gamma_next=numbers[GAMMA, 0], lam_next=numbers[LAM, 0], terminated=terminated,
                    truncated=rows.ends[t, 1] == 1, rho=numbers[RHO, 0], interest=numbers[INTEREST, 0],
                    after_gap=not clock.first and gaps >> t & 1 == 1,
                )  # fmt: skip
                outcome, numbers[VALUE, 0], numbers[DELTA, 0] = learn(block, transition)
                if outcome:
                    good, problem = t, outcome
                    break
                for lane, member in enumerate(order[b]):
                    rows.values[t, member], rows.deltas[member] = by_lane[VALUE, lane], by_lane[DELTA, lane]
        if good:
            s.trail.move_to(rows.next_obs[good - 1])
        return good, problem

    return update


def horde_values(encoding: Encoding, lanes: bool) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    def values(store: Any, data: Any, by_lane: Any, order: Any, obs: Any, out: Any) -> bool:
        if not encode(data, obs, SPARE_SLOT):
            return False
        numbers = as_lanes(by_lane) if lanes else by_lane
        for b in range(len(order)):
            numbers[VALUE, 0] = store.part(b).value(0, view(data, obs, SPARE_SLOT))
            for lane, member in enumerate(order[b]):
                out[member] = by_lane[VALUE, lane]
        return all_finite(out)

    return values
