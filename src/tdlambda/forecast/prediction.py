"""What every kind of prediction does: forecast its target's change, and learn from a forecast whose outcome is in."""

import math
from typing import Any

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast import layout as at
from tdlambda.forecast.analogues import DIFFERENCES, LIKENESSES, recall
from tdlambda.forecast.horizons import discount, share_of_change
from tdlambda.forecast.inputs import consult
from tdlambda.forecast.learners import Change, learn_outcome, value_of
from tdlambda.forecast.levels import TREND_SPANS, USUAL_SPANS, excess, turbulence
from tdlambda.forecast.mixing import blended, credibility, keep_jump_record, keep_record, learn_blend, share_after_jumps
from tdlambda.forecast.readings import bounded, wound
from tdlambda.forecast.records import averaged, clipped
from tdlambda.forecast.seasons import anomaly
from tdlambda.forecast.signals import SPANS
from tdlambda.numerics.arrays import copy

# The t-statistics at which trust begins: on what may be a random walk, and after one lesson that overlaps no other.
_WALKS_DOUBT, _FIRST_DOUBT = 5.0, 6.0
_DWARFING_JUMP = 4.0  # in usual outcomes
_MEMORY_LESSONS, _MEMORY_OVERLAPS, _SCALE_LESSONS = 3000.0, 50.0, 1000.0
_LEAST_ERROR = 1e-4  # in the target's usual deviations
_PRACTICE, _ENOUGH_OVERLAP, _LEAST_SAMPLE, _GOLDEN_RATIO = 10_000.0, 2.0, 0.25, (1 + math.sqrt(5)) / 2
_STUCK_ROWS = 1000.0
_AFFORDABLE_LOSS = 0.03  # of no change's error at a jump, for distrusting a jump that proves real


@op
def keep_time(head: Any, position: Any) -> None:
    head.queue.clock = position.passed if head.duration else position.rows
    head.reach = head.rows or (max(1.0, head.duration / position.step) if position.step else 1.0)
    head.length = head.duration or head.rows * position.step


@subroutine
def forecast(model: Any, p: int, age: float, learning: bool) -> float:
    """Drafts this row's lesson, and returns the change. What followed a row is known once it is `age` rows old.

    It goes from the target's reversion towards the blend of all the experts, as far as the blend's record bears out.
    """
    head = model.heads[p]
    target, signal, lesson = model.targets[head.target], model.signals[head.target], model.lessons[p, head.queue.free]
    x, experts, levels = lesson.features, lesson.experts, target.levels
    position = target.position
    gamma, share = (
        discount(head.rows, head.duration, position.elapsed),
        share_of_change(head.duration, position.elapsed, position.shortest),
    )
    _follow_averages(head, signal, gamma, share)

    _consult_levels(head, levels, signal, lesson)
    _consult_cycles(model, head, signal, lesson)
    _consult_analogues(model, p, age, lesson)
    _scale_to_the_level(head, signal, x)
    own = experts[at.E_SMALL] = value_of(model.small, p, x)
    t = Change(share * signal.change, head.gamma, gamma)
    surprise = t.cumulant + gamma * own - head.own_value
    x[at.X_INPUTS], x[at.X_INPUTS + 1] = consult(model.inputs, p, model.signals, head.target, t, surprise, learning)
    head.gamma, head.own_value = gamma if learning else 0.0, own  # no trace reaches back across rows not learned
    experts[at.E_INPUTS], experts[at.E_LARGE] = x[at.X_INPUTS], value_of(model.large, p, x)
    for k in (at.E_SMALL, at.E_LARGE):
        experts[k] = experts[k] if abs(experts[k]) < 1e9 * signal.unit else 0.0  # a diverged learner has no say

    base = experts[at.E_BASE] = head.reversion
    independent = (1 + head.lessons) / head.overlap
    doubt = _WALKS_DOUBT * target.reversion.walk + _FIRST_DOUBT / math.sqrt(independent)
    lesson.blend, trust = blended(head.blend, experts), credibility(head.record, doubt, independent)
    lesson.change = lesson.trusted = base + trust * (lesson.blend - base)
    # The first jump is taken to last, unless the signal has had a spike.
    lesson.jump = levels.jump if levels.wary and levels.jump**2 > _DWARFING_JUMP**2 * head.mean_square else 0.0
    undone = share_after_jumps(head.jump_record, 1.0 if signal.fooled else 0.0)
    if lesson.jump:
        lesson.change *= undone
    lesson.values, lesson.present = levels.values, signal.present
    lesson.change += signal.doubt * max(0.0, 1 - undone - math.sqrt(_AFFORDABLE_LOSS * max(1.0, head.reach / 2)))
    lesson.change = bounded(signal.readings, signal.value + lesson.change) - signal.value
    return lesson.change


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
def shown(signal: Any, change: float) -> float:
    """A forecast change as a value of the column."""
    return bounded(signal.readings, wound(signal.readings, signal.value + change))


@op
def teaches(model: Any, head: Any, lesson: Any) -> bool:
    """Not if the target has had no value since, or has long been stuck."""
    levels = model.targets[head.target].levels
    moves = model.signals[head.target].unit > 0 and levels.still < _STUCK_ROWS + 2 * head.reach
    return moves and levels.values > lesson.values


@subroutine
def learn(model: Any, p: int, lesson: Any, outcome: float) -> None:
    head = model.heads[p]
    least, x = _LEAST_ERROR * model.signals[head.target].unit, lesson.features
    # Lessons that overlap teach much the same, so a practised learner takes a sample, spread evenly and with no period.
    if head.lessons * _GOLDEN_RATIO % 1 < max(
        _PRACTICE / (1 + head.lessons), _ENOUGH_OVERLAP / head.overlap, _LEAST_SAMPLE
    ):
        learn_outcome(model.small, p, head.small, x, outcome, least, model.work)
        learn_outcome(model.large, p, head.large, x, outcome, least, model.work)

    head.lessons += 1
    head.overlap = max(1.0, head.queue.length * (head.rows + head.duration) / head.queue.delay)
    head.memory = max(_MEMORY_LESSONS, _MEMORY_OVERLAPS * head.overlap)
    lessons, keep = min(head.lessons, _SCALE_LESSONS), 1 - 1 / head.memory
    head.mean_square_error = averaged(
        head.mean_square_error, (outcome - lesson.blend) ** 2, min(lessons, 1 + lessons / 4)
    )
    importance = 1 / (head.mean_square_error + least**2)
    learn_blend(head.blend, lesson.experts, outcome, importance, blends_keep(head))
    head.mean_square = averaged(head.mean_square, outcome**2, lessons)
    importance, base = 1 / (head.mean_square + least**2), lesson.experts[at.E_BASE]
    keep_record(head.record, lesson.blend - base, outcome - base, importance, keep, head.overlap)
    if lesson.jump:
        keep_jump_record(head.jump_record, lesson.trusted, outcome, lesson.jump)


@op
def blends_keep(head: Any) -> float:
    """A blend forgets its first lessons fastest, since its experts were then learning too."""
    return 1 - 1 / min(head.memory, 10 + head.overlap + head.lessons)
