"""Weighing several forecasts of the change online, and trusting the blend only as far as its record goes.

None of it waits for a return U. A trace z = γz + E turns Σ E·U into Σ z·Δ, with Δ the signal's change.
"""

import math
from typing import Any

from tdlambda.compiler.ops import subroutine
from tdlambda.forecast.learners import Change
from tdlambda.forecast.records import clipped, faded, record, vector
from tdlambda.numerics.arrays import dot

EXPERTS = 12  # the first is "no change"
_MEMORY_ROWS = 3000.0
_JUMP, _WARY_ROWS, _PRIOR_JUMPS = 5.0, 300.0, 0.3

BLEND = record(
    "importance",
    experts=vector(EXPERTS), before=vector(EXPERTS), weights=vector(EXPERTS),
    traces=vector(EXPERTS), agreements=vector(EXPERTS), products=vector(EXPERTS, EXPERTS),
)  # fmt: skip
TRACK_RECORD = record("before trace agreement variance energy importance jump rows_left")


@subroutine
def blend(b: Any, t: Change, unit: float) -> float:
    """Least squares over the simplex, by one trade between the best and the worst expert a row."""
    weights, before, products = b.weights, b.before, b.products
    if t.learning:
        keep, unfinished = _retention(t), t.gamma_next * dot(weights, 0, b.experts)
        best, worst, lowest, highest = 0, 0, math.inf, -math.inf
        for i in range(EXPERTS):
            weighted, row = b.importance * before[i], products[i]
            b.traces[i] = faded(b.traces[i], keep * t.gamma) + weighted
            b.agreements[i] = faded(b.agreements[i], keep) + b.traces[i] * t.cumulant
            for j in range(EXPERTS):
                row[j] = faded(row[j], keep) + weighted * before[j]
            slope = dot(row, 0, weights) - b.agreements[i] - b.traces[i] * unfinished
            if slope < lowest:
                best, lowest = i, slope
            if slope > highest and weights[i] > 0:
                worst, highest = i, slope
        curvature = products[best, best] + products[worst, worst] - 2 * products[best, worst]
        if curvature > 0:
            trade = clipped((highest - lowest) / curvature, 0.0, weights[worst])
            weights[worst] -= trade
            weights[best] += trade
    for i in range(EXPERTS):
        before[i] = b.experts[i]
    b.importance = 1 / unit**2 if unit > 0 else 0.0
    return dot(weights, 0, b.experts)


@subroutine
def _retention(t: Change) -> float:
    """A row on which the signal stands still erases nothing."""
    return 1 - 1 / _MEMORY_ROWS if t.cumulant != 0 else 1.0


@subroutine
def credibility(r: Any, forecast: float, t: Change, importance: float) -> float:
    """The share of the forecast that its record bears out, held to 0 at a t-statistic of 1 and let up to 1 at 3."""
    if t.learning:
        keep = _retention(t)
        r.trace = faded(r.trace, keep * t.gamma) + r.importance * r.before
        r.agreement = faded(r.agreement, keep) + r.trace * t.cumulant
        r.variance = faded(r.variance, keep**2) + (r.trace * (t.cumulant + t.gamma_next * forecast - r.before)) ** 2
        r.energy = faded(r.energy, keep) + r.importance * r.before**2
        if importance < r.importance:  # calm rows say little about a signal that has grown wilder
            share = importance / r.importance
            r.trace, r.agreement, r.energy = share * r.trace, share * r.agreement, share * r.energy
            r.variance *= share**2
    r.before, r.importance = forecast, importance
    if not (r.variance > 0 and r.energy > 0):
        return 0.0
    return clipped(min(r.agreement / r.energy, (r.agreement / math.sqrt(r.variance) - 1) / 2), 0.0, 1.0)


@subroutine
def after_jumps(r: Any, forecast: float, t: Change, surprise: float, prior: float) -> float:
    """After a jump, the share of the forecast that earlier jumps bore out. Each jump has about one vote."""
    wary = r.rows_left > 0
    if t.learning:
        r.trace = faded(r.trace, t.gamma)
        if wary:
            r.trace += r.before / r.jump**2
            r.energy += (r.before / r.jump) ** 2
        r.agreement += r.trace * t.cumulant
    r.before = forecast
    r.rows_left -= wary
    if abs(surprise) > _JUMP and t.cumulant != 0:
        r.jump, r.rows_left = max(abs(t.cumulant), r.jump if r.rows_left else 0.0), _WARY_ROWS
    if not r.rows_left:
        return 1.0
    return clipped((r.agreement + prior * _PRIOR_JUMPS) / (r.energy + _PRIOR_JUMPS), 0.0, 1.0)
