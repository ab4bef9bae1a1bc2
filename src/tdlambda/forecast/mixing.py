"""Weighing several forecasts of a change online, and trusting the blend only as far as its record goes."""

import math
from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.records import clipped, faded, record, vector
from tdlambda.numerics.arrays import dot

MOST_EXPERTS = 24
_PRIOR_JUMPS = 0.1
_RIDGE = 1e-3  # settles which of several experts that could each explain the first lessons is chosen
_TIE = 1e-6  # experts can be equal at first, and rounding must not choose between them
_SLACK = 1.1  # a forecast that is nearly all borne out is taken whole

BLEND = record(
    "", weights=vector(MOST_EXPERTS), agreements=vector(MOST_EXPERTS), slopes=vector(MOST_EXPERTS),
    products=vector(MOST_EXPERTS, MOST_EXPERTS),
)  # fmt: skip
TRACK_RECORD = record("agreement energy variance run")
JUMP_RECORD = record("agreement energy")


@op
def blended(blend: Any, experts: np.ndarray) -> float:
    return dot(blend.weights, 0, experts)


@deferred_subroutine
def learn_blend(blend: Any, experts: np.ndarray, outcome: float, importance: float, keep: float) -> None:
    """Least squares over the simplex. Each lesson moves weight from the worst expert to the one that gains most."""
    weights, products, slopes, worst = blend.weights[: len(experts)], blend.products, blend.slopes, 0
    for i in range(len(experts)):
        weighted, row = importance * experts[i], products[i]
        blend.agreements[i] = faded(blend.agreements[i], keep) + weighted * outcome
        for j in range(len(experts)):
            row[j] = faded(row[j], keep) + weighted * experts[j]
    for i in range(len(experts)):
        slopes[i] = dot(products[i], 0, weights) - blend.agreements[i]
        if weights[i] > 0 and (weights[worst] == 0 or slopes[i] > slopes[worst] + _TIE):
            worst = i
    best_trade = best_gain = 0.0
    best = worst
    for i in range(len(experts)):
        curvature = products[i, i] + products[worst, worst] - 2 * products[worst, i] + _RIDGE
        fall = slopes[worst] - slopes[i]
        if curvature > 0 and fall > 0:
            trade = min(weights[worst], fall / curvature)
            gain = trade * (2 * fall - trade * curvature)
            if gain > (1 + _TIE) * best_gain:
                best = i
                best_trade = trade
                best_gain = gain
    weights[worst] -= best_trade
    weights[best] += best_trade


@op
def credibility(r: Any, doubt: float, independent_lessons: float) -> float:
    """The share of a forecast that its record bears out: 0 up to a t-statistic of `doubt`, and all of it 3 later."""
    if not (r.variance > 0 and r.energy > 0):
        return 0.0
    statistic = min(r.agreement / math.sqrt(r.variance), 2 * independent_lessons)  # a few may all go well by luck
    return clipped(min(_SLACK * r.agreement / r.energy, (statistic - doubt) / 3), 0.0, 1.0)


@op
def keep_record(r: Any, forecast: float, outcome: float, importance: float, keep: float, overlap: float) -> None:
    """About `overlap` lessons in a row share their future, so their errors count together towards the variance."""
    r.agreement = faded(r.agreement, keep) + importance * forecast * outcome
    r.energy = faded(r.energy, keep) + importance * forecast**2
    r.run = faded(r.run, 1 - 1 / overlap) + importance * forecast * (outcome - forecast)
    r.variance = faded(r.variance, keep**2) + (1 - (1 - 1 / overlap) ** 2) * r.run**2


@op
def share_after_jumps(r: Any, prior: float) -> float:
    """The share of a forecast that earlier jumps bore out. Each has about one vote, whatever its size."""
    return clipped((_SLACK * r.agreement + prior * _PRIOR_JUMPS) / (r.energy + _PRIOR_JUMPS), 0.0, 1.0)


@op
def keep_jump_record(r: Any, forecast: float, outcome: float, jump: float) -> None:
    r.agreement += forecast / jump * (outcome / jump)
    r.energy += (forecast / jump) ** 2
