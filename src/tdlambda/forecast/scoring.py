"""Sums of each prediction's squared errors, and of the simple baselines', in constant memory.

A discounted mean is known as far as the present value. When the signal then changes by Δ, a row's error e moves by
ΓΔ, with Γ the discount since that row. So sums of e², Γe and Γ² follow any number of rows at once. Rows gather in
cohorts of one horizon each, and a cohort counts once `TAIL` horizons have passed.
"""

import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast import layout as at
from tdlambda.forecast.experts import held_average
from tdlambda.forecast.records import faded, record, vector
from tdlambda.forecast.signals import SPANS
from tdlambda.numerics.arrays import fill

TAIL = 5
BASELINES = (
    "no change", "moving average", *(f"average of {span:.0f} rows" for span in SPANS[1:]), "usual day", "usual week",
)  # fmt: skip
OURS, NO_CHANGE, AVERAGE, _SPANS = range(4)
_SEASONS, METHODS = _SPANS + len(SPANS) - 1, 1 + len(BASELINES)
FINISHED, _OPEN = 0, TAIL + 1

COHORT = record("rows discounts", errors=vector(METHODS), squares=vector(METHODS))
SCORE = record(
    "gamma share "  # of the row before, which is scored once its value is known to be no spike
    "value average age "
    "banded covered passed",  # outcomes that had bands, and were within them; outcomes that passed the level
    started=bool, due=bool, present=bool, guesses=vector(METHODS), cohorts=vector(_OPEN + 1, of=COHORT),
)  # fmt: skip


@op
def _guess(guesses: Any, lesson: Any, start: float) -> None:
    guesses[OURS], guesses[NO_CHANGE] = start + lesson.change, start
    guesses[AVERAGE] = start + lesson.experts[at.E_AVERAGE]
    for k in range(1, len(SPANS)):
        guesses[_SPANS + k - 1] = start + lesson.experts[k]
    for season in range(at.SEASONS):
        guesses[_SEASONS + season] = start + lesson.experts[at.E_SEASONS + season] - lesson.anomalies[season]


@deferred_subroutine
def score_lead(score: Any, lesson: Any, outcome: float) -> None:
    if lesson.present:
        _guess(score.guesses, lesson, 0.0)
        sums = score.cohorts[FINISHED]
        sums.rows += 1
        for m in range(METHODS):
            sums.squares[m] += (outcome - score.guesses[m]) ** 2


@op
def score_band(score: Any, covered: bool) -> None:
    score.banded += 1
    score.covered += covered


@op
def score_chance(score: Any, chance: float, as_now: float, passed: float) -> None:
    sums = score.cohorts[FINISHED]
    sums.rows += 1
    sums.squares[OURS] += (passed - chance) ** 2
    sums.squares[NO_CHANGE] += (passed - as_now) ** 2
    score.passed += passed


@deferred_subroutine
def score_mean(score: Any, signal: Any, lesson: Any, gamma: float, share: float) -> None:
    if signal.false_start:
        score.started = False
    if score.due:
        _take_in(score, signal.previous)
    _guess(score.guesses, lesson, signal.value)
    score.gamma, score.share, score.due, score.present = gamma, share, True, signal.present
    if signal.false_start:
        for c in range(_OPEN + 1):
            _empty(score.cohorts[c])


@op
def _take_in(score: Any, value: float) -> None:
    if not score.started:
        score.started, score.value, score.average = True, value, value
    gamma, change, cohorts = score.gamma, score.share * (value - score.value), score.cohorts
    for c in range(_OPEN + 1):
        sums = cohorts[c]
        moved = sums.discounts * change
        for m in range(METHODS):
            sums.squares[m] += change * (2 * sums.errors[m] + moved)
            sums.errors[m] = faded(sums.errors[m] + moved, gamma)
        sums.discounts = faded(sums.discounts, gamma * gamma)
    score.age += -math.log(gamma) if gamma > 0 else _OPEN
    for _ in range(int(min(score.age, _OPEN))):
        for c in range(_OPEN):
            _move(cohorts[c + 1], cohorts[c])
    score.age %= 1.0
    score.value, score.average = value, held_average(score.average, score.value, value, gamma, score.share)
    if score.present:
        sums, score.guesses[NO_CHANGE], score.guesses[AVERAGE] = cohorts[_OPEN], value, score.average
        sums.rows += 1
        sums.discounts += 1
        for m in range(METHODS):
            sums.errors[m] += value - score.guesses[m]
            sums.squares[m] += (value - score.guesses[m]) ** 2


@op
def _move(sums: Any, into: Any) -> None:
    into.rows += sums.rows
    into.discounts += sums.discounts
    for m in range(METHODS):
        into.errors[m] += sums.errors[m]
        into.squares[m] += sums.squares[m]
    _empty(sums)


@op
def _empty(sums: Any) -> None:
    sums.rows = sums.discounts = 0.0
    fill(sums.errors, 0.0)
    fill(sums.squares, 0.0)
