"""What each forecast should have been. Every kind is given a track's blocks from the last to the first."""

import math
from typing import NamedTuple

import numpy as np

from tdlambda.forecast.chances import LINGERING_STEPS
from tdlambda.forecast.horizons import discount, share_of_change
from tdlambda.forecast.questions import Question
from tdlambda.forecast.reporting.flaws import Flaw, changes
from tdlambda.forecast.reporting.targets import Target
from tdlambda.forecast.reporting.tracks import Block, Track
from tdlambda.forecast.scoring import TAIL
from tdlambda.returns import lambda_returns


class Outcomes(NamedTuple):
    values: np.ndarray  # NaN where they are not in yet
    times: np.ndarray  # the moments at which they are drawn
    numbers: np.ndarray  # of the last row by each of those


class Means:
    def __init__(self, question: Question, track: Track, target: Target) -> None:
        self._horizon, self._track, self._target = question.horizon, track, target
        self._to_come = 0.0  # the discounted change after the next block's last row

    def of(self, block: Block) -> Outcomes:
        rows, (_, in_rows, duration) = block.rows, self._horizon
        gammas = np.full(len(rows), discount(in_rows, duration, rows["elapsed"]))
        steps = changes(self._track, block, self._target) * share_of_change(duration, rows["elapsed"], rows["shortest"])
        from_each = lambda_returns(steps, np.full(len(rows), self._to_come), gamma=gammas, lam=1.0)
        means = self._target.wound(rows["value"] + np.append(from_each[1:], self._to_come))
        self._to_come = from_each[0]
        left = self._track.end(self._horizon) - block.clock(self._horizon)
        unknown = discount(in_rows, duration, left) ** (left if in_rows else 1)  # the weight of what the log lacks
        return Outcomes(np.where(unknown < math.exp(-TAIL), means, np.nan), rows["time"], block.numbers)


class Leads:
    def __init__(self, question: Question, track: Track, target: Target) -> None:
        self._lead, self._track, self._step = question.horizon, track, target.step
        self._first_clocks = np.array([track.read(start, 1).clock(self._lead)[0] for start in track.starts])

    def of(self, block: Block) -> Outcomes:
        lead, track = self._lead, self._track
        due = block.clock(lead) + (lead.duration or lead.rows)
        values, times, numbers = np.empty(len(due)), np.empty(len(due)), np.empty(len(due), int)
        holders = np.searchsorted(self._first_clocks, due, side="right") - 1
        for holder in np.unique(holders):
            later, asking = track.read(track.starts[holder]), holders == holder
            clock = later.clock(lead)
            found = np.searchsorted(clock, due[asking], side="right") - 1
            values[asking], numbers[asking] = later.rows["value"][found], later.start + found
            times[asking] = later.rows["time"][found] + (due[asking] - clock[found]) * (self._step if lead.rows else 1)
        return Outcomes(np.where(due <= track.end(lead), values, np.nan), times, numbers)


class Passings:
    """1 where the level was passed within the lead, and 0 where it was not."""

    def __init__(self, question: Question, track: Track, target: Target) -> None:
        self._question, self._track, self._target = question, track, target
        self._next_passing = math.inf  # the clock of the first in the blocks that are done
        self._next_step = 0.0  # into the first row of those

    def of(self, block: Block) -> Outcomes:
        lead, rows = self._question.horizon, block.rows
        clock, beyond = block.clock(lead), ~np.isnan(values_beyond(rows, self._question, self._target))
        due, passings = clock + (lead.duration or lead.rows), np.where(beyond, clock, math.inf)
        next_passings = np.minimum.accumulate(np.append(passings, self._next_passing)[::-1])[::-1]
        steps = np.append(rows["elapsed"], self._next_step)
        self._next_passing, self._next_step = next_passings[0], steps[0]
        passed = next_passings[1:] <= due
        if lead.duration:  # a value holds until the next row, so it is itself within the lead if that row is late
            shortest = np.where(rows["shortest"] > 0, rows["shortest"], math.inf)
            passed |= beyond & (steps[1:] > np.minimum(LINGERING_STEPS * shortest, lead.duration))
        return Outcomes(np.where(passed | (due <= self._track.end(lead)), passed, np.nan), rows["time"], block.numbers)


def values_beyond(rows: np.ndarray, question: Question, target: Target) -> np.ndarray:
    """NaN on the near side of the level. A spike has still passed it, unless it is nonsense."""
    assert question.limit
    _, level, sign = question.limit
    values = np.where((rows["flaw"] == Flaw.SPIKE) & target.is_plausible(rows["read"]), rows["read"], rows["value"])
    return np.where(sign * values > sign * level, values, np.nan)


def outcomes_for(question: Question, track: Track, target: Target) -> Means | Leads | Passings:
    kinds: dict[str, type[Means | Leads | Passings]] = {"mean": Means, "lead": Leads, "chance": Passings}
    return kinds[question.kind](question, track, target)
