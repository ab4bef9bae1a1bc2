"""`TARGET>LEVEL+L`: the chance that a value within the lead passes a level.

The extreme value within the lead is forecast like any other, and its errors so far give a chance even for a level that
has never been passed. That is blended with how often the level has been passed: overall, from the same side of it,
and after the analogues.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.compiler.structs import struct
from tdlambda.forecast.analogues import LIKENESSES, MEMORY, share_beyond
from tdlambda.forecast.cycles import PROBES, cycles_change
from tdlambda.forecast.horizons import Horizon
from tdlambda.forecast.lessons import blends_keep, learn, teaches
from tdlambda.forecast.mixing import BLEND, blended, learn_blend
from tdlambda.forecast.prediction import forecast, keep_time
from tdlambda.forecast.readings import is_out_of_reach, wound
from tdlambda.forecast.records import averaged, clipped, faded, record, vector
from tdlambda.forecast.reversion import reversion_over
from tdlambda.forecast.scoring import score_chance
from tdlambda.forecast.seasons import extreme_change
from tdlambda.forecast.signals import is_plausible
from tdlambda.forecast.spreads import SPREAD_DRAFT, expected_spread, learn_spread
from tdlambda.forecast.waiting import has_due, join, leave
from tdlambda.numerics.arrays import fill

_FORECAST, _AS_NOW, _OVERALL, _SAME_SIDE, _ANALOGUES = range(5)
_EXPERTS = _ANALOGUES + LIKENESSES
_EDGES, _EDGES_A_UNIT = 97, 8.0  # evenly spaced in asinh(error / spread), about 0
_ERRORS = np.sinh((np.arange(_EDGES) - _EDGES // 2) / _EDGES_A_UNIT)
FIRST_TAIL = (1 - np.tanh(0.7 * _ERRORS)) / 2  # a logistic error whose mean size is 1
_PRIOR_LESSONS, _PRIOR_PASSINGS = 5.0, 0.5
LINGERING_STEPS = 1.5  # a value that holds for longer is within the lead from its own row

CHANCE = record(
    "level sign held",  # 1 for above and -1 for below; the last value, times the sign
    head=int, implied_by=vector(2, of=np.int64),  # the columns of a shorter lead and of a further level, or its own
    tail=vector(_EDGES),  # the share of errors past each edge
    rates=vector(3), counts=vector(3),  # of passing: from the near side, from the far side, and overall
    blend=BLEND,
)  # fmt: skip
CHANCE_DRAFT = record("start chance", spread=SPREAD_DRAFT, experts=vector(_EXPERTS))


@struct
class Chances(NamedTuple):
    records: np.ndarray  # each comes after those that imply it
    drafts: np.ndarray  # [chance, place in its queue]


def response(frequencies: np.ndarray, step: float, horizon: Horizon) -> np.ndarray:
    """As for a value, at some moments spread over the lead."""
    return np.exp(1j * np.outer(np.linspace(step, horizon.duration or horizon.rows * step, PROBES), frequencies)) - 1


@deferred_subroutine
def step_chance(model: Any, c: int, learning: bool) -> None:
    chance, p = model.chances.records[c], model.chances.records[c].head
    head = model.heads[p]
    target, signal, queue = model.targets[head.target], model.signals[head.target], head.queue
    keep_time(head, target.position)
    _take_in(chance, head, target.position, signal)
    rows = _look_ahead(model, p, chance.sign)
    lesson, draft = forecast(model, p, float(rows), learning), model.chances.drafts[c, queue.free]
    spread = expected_spread(model.spreads[p], draft.spread, head, target, signal, lesson)

    draft.start = wound(signal.readings, signal.value)
    experts = draft.experts
    beyond = chance.held > chance.sign * chance.level
    margin = chance.level - draft.start
    experts[_AS_NOW], experts[_OVERALL] = beyond, chance.rates[2]
    experts[_FORECAST] = (
        _tail_at(chance.tail, chance.sign * (margin - lesson.change) / spread) if spread > 0 else experts[_AS_NOW]
    )
    experts[_SAME_SIDE] = chance.rates[int(beyond)] if chance.counts[int(beyond)] else experts[_AS_NOW]
    for k in range(LIKENESSES):
        experts[_ANALOGUES + k] = share_beyond(head.recalled[k], model.likenesses[head.target, k], margin, chance.sign)
    if is_out_of_reach(signal.readings, chance.level, chance.sign):
        fill(experts, 0.0)
    model.latest[head.column] = clipped(blended(chance.blend, experts), 0.0, 1.0)
    draft.chance = model.latest[head.column] = max(
        model.latest[head.column], model.latest[chance.implied_by[0]], model.latest[chance.implied_by[1]]
    )

    join(queue, -math.inf, 0.0)
    while has_due(queue):
        _settle(model, c, leave(queue), learning)


@op
def _take_in(chance: Any, head: Any, position: Any, signal: Any) -> None:
    """A value that may be a spike has still passed the level. One that holds for more than a step counts again."""
    queue, before = head.queue, chance.held
    counts = signal.waiting and is_plausible(signal, signal.suspect)
    chance.held = chance.sign * wound(signal.readings, signal.suspect if counts else signal.value)
    lingered = head.duration > 0 and position.elapsed > LINGERING_STEPS * position.shortest
    for k in range(queue.size):
        within = queue.due[k] >= queue.clock
        queue.outcomes[k] = max(queue.outcomes[k], chance.held if within else before, before if lingered else -math.inf)


@op
def _look_ahead(model: Any, p: int, sign: float) -> int:
    """The extremes that the cycles expect, and that followed a past row. Returns the lead in rows."""
    head = model.heads[p]
    target, rows, extreme = model.targets[head.target], int(head.reach + 0.5), -math.inf
    if rows < min(MEMORY, target.position.rows):
        then = (target.position.rows - 1 - rows) % MEMORY
        for later in range(then + 1, then + rows + 1, 1 + rows // 128):
            extreme = max(extreme, sign * target.recent[later % MEMORY])
        model.sequels[p, then] = sign * extreme - target.recent[then]
    extreme = -math.inf
    for probe in range(PROBES):
        extreme = max(extreme, sign * cycles_change(target.cycles, head.responses[probe]))
    head.cycles_change = sign * extreme
    soonest = reversion_over(target.reversion, 1.0, 1.0, 0.0)
    latest = reversion_over(target.reversion, 1.0, float(rows), 0.0)
    noise = target.reversion.belief * target.levels.roughness[-1]  # whose peak grows slowly with the rows
    head.reversion = sign * (max(sign * soonest, sign * latest) + noise * math.sqrt(math.log(rows)))
    for season in range(model.profiles.shape[1]):
        profile = model.profiles[head.target, season]
        if profile.entered:
            head.seasons_changes[season] = extreme_change(profile, season, head.length, sign)
    return rows


@op
def _tail_at(tail: np.ndarray, error: float) -> float:
    place = clipped(math.asinh(error) * _EDGES_A_UNIT + _EDGES // 2, 0.0, _EDGES - 1.001)
    edge = int(place)
    return tail[edge] + (place - edge) * (tail[edge + 1] - tail[edge])


@op
def _settle(model: Any, c: int, place: int, learning: bool) -> None:
    chance, draft = model.chances.records[c], model.chances.drafts[c, place]
    p = chance.head
    head, lesson = model.heads[p], model.lessons[p, place]
    signal, extreme = model.signals[head.target], head.queue.outcomes[place]
    passed = 1.0 if extreme > chance.sign * chance.level else 0.0
    if lesson.present:
        score_chance(model.scores[p], draft.chance, draft.experts[_AS_NOW], passed)
    if not (learning and teaches(model, head, lesson)):
        return
    width = signal.high - signal.low  # an absurd shift is not learned from
    outcome = clipped(chance.sign * extreme - draft.start, -2 * width, 2 * width)
    learn(model, p, lesson, outcome)
    learn_spread(model.spreads[p], draft.spread, head, outcome - lesson.change)
    # Only the forecast can see a first passing come, so the others must earn their weight as if it had seen one.
    for k in range(_FORECAST + 1, _EXPERTS):
        chance.blend.products[k, k] += _PRIOR_PASSINGS * head.overlap * (1 - blends_keep(head))
    learn_blend(chance.blend, draft.experts, passed, 1.0, blends_keep(head))
    for side in (int(draft.experts[_AS_NOW]), 2):
        chance.counts[side] += 1
        chance.rates[side] = averaged(chance.rates[side], passed, min(chance.counts[side], head.memory))
    if draft.spread.spread > 0:
        error = chance.sign * (outcome - lesson.change) / draft.spread.spread
        rate = 1 / min(_PRIOR_LESSONS + head.overlap + head.lessons / 2, head.memory)
        for k in range(_EDGES):
            chance.tail[k] = faded(chance.tail[k], 1 - rate) + rate * (error > _ERRORS[k])
