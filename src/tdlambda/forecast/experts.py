"""Filling in a lesson: the features that the learners read, and each expert's forecast of the change."""

import math
from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.forecast import layout as at
from tdlambda.forecast.analogues import DIFFERENCES, LIKENESSES, recall
from tdlambda.forecast.horizons import discount, share_of_change
from tdlambda.forecast.inputs import consult
from tdlambda.forecast.learners import Change, value_of
from tdlambda.forecast.levels import TREND_SPANS, USUAL_SPANS, excess, turbulence
from tdlambda.forecast.records import clipped
from tdlambda.forecast.seasons import anomaly
from tdlambda.forecast.signals import SPANS
from tdlambda.numerics.arrays import copy


@op
def consult_experts(model: Any, p: int, lesson: Any, age: float, learning: bool) -> None:
    """The kind of prediction has set the changes that the reversion, the cycles and the profiles expect."""
    head = model.heads[p]
    target, signal = model.targets[head.target], model.signals[head.target]
    gamma = discount(head.rows, head.duration, target.position.elapsed)
    share = share_of_change(head.duration, target.position.elapsed, target.position.shortest)
    _follow_averages(head, signal, gamma, share)
    _consult_levels(head, target.levels, signal, lesson)
    _consult_cycles(model, head, signal, lesson)
    _consult_analogues(model, p, age, lesson)
    _scale_to_the_level(head, signal, lesson.features)
    _consult_learners(model, p, lesson, Change(share * signal.change, head.gamma, gamma), learning)


@op
def _follow_averages(head: Any, signal: Any, gamma: float, share: float) -> None:
    head.average = held_average(head.average, signal.level - signal.change, signal.level, gamma, share)
    head.weight = held_average(head.weight, 1.0, 1.0, gamma, share)
    keep = discount(head.rows, head.duration, head.length / head.reach)
    head.row_average = signal.level + keep * (head.row_average - signal.level)
    head.row_weight = 1 + keep * (head.row_weight - 1)
    head.unevenness = head.average / head.weight - head.row_average / head.row_weight if head.weight > 0 else 0.0


@op
def held_average(average: float, before: float, now: float, gamma: float, share: float) -> float:
    """The discounted mean of the past, in which `before` held until one step ago."""
    return before + gamma * (average - before) + (1 - gamma / share) * (now - before) if share > 1e-200 else now


@op
def _consult_levels(head: Any, levels: Any, signal: Any, lesson: Any) -> None:
    x, experts = lesson.features, lesson.experts
    copy(x, signal.deviations)
    for k in range(1, len(SPANS)):
        experts[k] = signal.means[k] - signal.level
    experts[at.E_BASE] = head.reversion
    experts[at.E_AVERAGE] = head.average / head.weight - signal.level if head.weight > 0 else 0.0
    for k in range(len(USUAL_SPANS)):
        x[at.X_USUAL + k], experts[at.E_USUAL + k] = signal.level - levels.usual[k], levels.usual[k] - signal.level
    for k in range(len(TREND_SPANS)):
        experts[at.E_TRENDS + k] = levels.trends[k] + head.reach * levels.slopes[k] - signal.level
    x[at.X_EXCESS], x[at.X_EXCESS + 1] = excess(levels, signal.level)
    x[at.X_CONSTANT] = math.sqrt(levels.slow)
    x[at.X_TURBULENT] = turbulence(levels) * signal.deviations[1]  # a large move may run on, where noise turns back
    x[at.X_TURBULENT + 1] = turbulence(levels) * signal.deviations[3]


@op
def _consult_cycles(model: Any, head: Any, signal: Any, lesson: Any) -> None:
    x, experts, anomalies = lesson.features, lesson.experts, model.targets[head.target].cycles.anomalies
    x[at.X_CYCLES] = experts[at.E_CYCLES] = head.cycles_change
    experts[at.E_CYCLES + 1] = head.cycles_change - anomalies.deviations[-1]  # with the anomaly gone
    copy(x[at.X_CYCLES + 1 :], anomalies.deviations)
    for season in range(model.profiles.shape[1]):
        profile, place = model.profiles[head.target, season], at.X_SEASONS + season * at.PER_CYCLE
        x[place] = experts[at.E_SEASONS + season] = head.seasons_changes[season]
        copy(x[place + 1 :], profile.anomalies.deviations)
        lesson.anomalies[season] = anomaly(profile, signal.level)
    for k in range(len(model.waves)):
        x[at.X_WAVES + k] = x[at.X_CONSTANT] * model.waves[k]


@op
def _consult_analogues(model: Any, p: int, age: float, lesson: Any) -> None:
    head, x = model.heads[p], lesson.features
    for k in range(LIKENESSES):
        recalled, place = head.recalled[k], at.X_ANALOGUES + k * at.PER_LIKENESS
        recall(recalled, model.likenesses[head.target, k], model.sequels[p], age)
        x[place] = lesson.experts[at.E_ANALOGUES + k] = recalled.mean
        for d in range(DIFFERENCES):
            x[place + 1 + d] = recalled.differences[d]


@op
def _scale_to_the_level(head: Any, signal: Any, x: Any) -> None:
    """When the signal runs a tenth higher than it did, its swings are often a tenth greater too."""
    height = signal.value - signal.readings.least + 3 * x[at.X_CONSTANT]
    share = 1 / height if height > 0 else 0.0
    for k in range(1, LIKENESSES):
        recalled = head.recalled[k]
        x[at.X_SCALED + k - 1] = recalled.mean * clipped(share * recalled.differences[-1], -1.0, 1.0)
    x[at.X_SCALED_WEEK] = head.seasons_changes[-1] * clipped(share * x[at.X_SCALED_WEEK - 1], -1.0, 1.0)


@op
def _consult_learners(model: Any, p: int, lesson: Any, t: Change, learning: bool) -> None:
    head, x, experts = model.heads[p], lesson.features, lesson.experts
    own = experts[at.E_SMALL] = value_of(model.small, p, x)
    surprise = t.cumulant + t.gamma_next * own - head.own_value
    x[at.X_INPUTS], x[at.X_INPUTS + 1] = consult(model.inputs, p, model.signals, head.target, t, surprise, learning)
    head.gamma, head.own_value = t.gamma_next if learning else 0.0, own  # no trace reaches across rows not learned
    experts[at.E_INPUTS], experts[at.E_LARGE] = x[at.X_INPUTS], value_of(model.large, p, x)
    for k in (at.E_SMALL, at.E_LARGE):
        if not abs(experts[k]) < 1e9 * model.signals[head.target].unit:  # a diverged learner has no say
            experts[k] = 0.0
