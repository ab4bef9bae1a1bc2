"""What every kind of prediction does: from its experts to one forecast of its target's change."""

import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.experts import consult_experts
from tdlambda.forecast.mixing import blended, credibility, share_after_jumps
from tdlambda.forecast.readings import bounded, wound

# The t-statistics at which trust begins: on what may be a random walk, and after one lesson that overlaps no other.
_WALKS_DOUBT, _FIRST_DOUBT = 5.0, 6.0
_DWARFING_JUMP = 4.0  # in usual outcomes
_AFFORDABLE_LOSS = 0.03  # of no change's error at a jump, for distrusting a jump that proves real


@op
def keep_time(head: Any, position: Any) -> None:
    head.queue.clock = position.passed if head.duration else position.rows
    head.reach = head.rows or (max(1.0, head.duration / position.step) if position.step else 1.0)
    head.length = head.duration or head.rows * position.step


@deferred_subroutine
def forecast(model: Any, p: int, age: float, learning: bool) -> Any:
    """Drafts this row's lesson, and returns it. What followed a row is known once it is `age` rows old.

    It goes from the target's reversion towards the blend of all the experts, as far as the blend's record bears out.
    """
    head = model.heads[p]
    target, signal, lesson = model.targets[head.target], model.signals[head.target], model.lessons[p, head.queue.free]
    consult_experts(model, p, lesson, age, learning)
    experts, levels, base = lesson.experts, target.levels, head.reversion
    independent = (1 + head.lessons) / head.overlap
    doubt = _WALKS_DOUBT * target.reversion.walk + _FIRST_DOUBT / math.sqrt(independent)
    lesson.blend, trust = blended(head.blend, experts), credibility(head.record, doubt, independent)
    lesson.change = lesson.trusted = base + trust * (lesson.blend - base)
    # The first jump is taken to last, unless the signal has had a spike.
    lesson.jump = levels.jump if levels.wary and levels.jump**2 > _DWARFING_JUMP**2 * head.mean_square else 0.0
    undone = share_after_jumps(head.jump_record, 1.0 if signal.fooled else 0.0)
    if lesson.jump:
        lesson.change *= undone
    lesson.values, lesson.present, lesson.belief = levels.values, signal.present, target.reversion.belief
    lesson.change += signal.doubt * max(0.0, 1 - undone - math.sqrt(_AFFORDABLE_LOSS * max(1.0, head.reach / 2)))
    return lesson


@op
def shown(signal: Any, lesson: Any) -> float:
    """Keeps the lesson's forecast within the column's bounds, and returns it as a value of the column."""
    value = bounded(signal.readings, signal.value + lesson.change)
    lesson.change = value - signal.value
    return wound(signal.readings, value)
