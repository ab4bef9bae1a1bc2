"""Learning from a forecast whose outcome is in."""

from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast import layout as at
from tdlambda.forecast.learners import learn_outcome
from tdlambda.forecast.mixing import keep_jump_record, keep_record, learn_blend
from tdlambda.forecast.records import averaged, scattered

_MEMORY_LESSONS, _MEMORY_OVERLAPS, _SCALE_LESSONS = 3000.0, 50.0, 1000.0
_LEAST_ERROR = 1e-4  # in the target's usual deviations
_PRACTICE, _ENOUGH_OVERLAP, _LEAST_SAMPLE = 10_000.0, 2.0, 0.25
_FIRST_LESSONS = 100.0
_STUCK_ROWS = 1000.0


@op
def teaches(model: Any, head: Any, lesson: Any) -> bool:
    """Not if the target has had no value since, or has long been stuck."""
    levels = model.targets[head.target].levels
    moves = model.signals[head.target].unit > 0 and levels.still < _STUCK_ROWS + 2 * head.reach
    return moves and levels.values > lesson.values


@deferred_subroutine
def learn(model: Any, p: int, lesson: Any, outcome: float) -> None:
    head = model.heads[p]
    least, x = _LEAST_ERROR * model.signals[head.target].unit, lesson.features
    # Lessons that overlap teach much the same, so a practised learner takes a sample.
    sample = max(_PRACTICE / (1 + head.lessons), _ENOUGH_OVERLAP / head.overlap, _LEAST_SAMPLE)
    if scattered(head.lessons) < sample:
        learn_outcome(model.small, p, head.small, x, outcome, least, model.work)
        learn_outcome(model.large, p, head.large, x, outcome, least, model.work)

    head.lessons += 1
    head.overlap = max(1.0, head.queue.length * (head.rows + head.duration) / head.queue.delay)
    head.memory = max(_MEMORY_LESSONS, _MEMORY_OVERLAPS * head.overlap)
    lessons, keep = min(head.lessons, _SCALE_LESSONS), 1 - 1 / head.memory
    latest_quarter = min(lessons, 1 + lessons / 4)
    head.mean_square_error = averaged(head.mean_square_error, (outcome - lesson.blend) ** 2, latest_quarter)
    importance = 1 / (head.mean_square_error + least**2)
    learn_blend(head.blend, lesson.experts, outcome, importance, blends_keep(head))
    head.mean_square = averaged(head.mean_square, outcome**2, lessons)
    importance, base = 1 / (head.mean_square + least**2), lesson.experts[at.E_BASE]
    # The blend's first wins over "no change" say little once the reversion has been taken up.
    if lesson.belief < 1 and head.lessons < _FIRST_LESSONS + head.overlap:
        outdated = model.targets[head.target].reversion.belief ** 2
        keep, importance = keep * (1 - outdated / 2), importance * (1 - outdated)
    keep_record(head.record, lesson.blend - base, outcome - base, importance, keep, head.overlap)
    if lesson.jump:
        keep_jump_record(head.jump_record, lesson.trusted, outcome, lesson.jump)


@op
def blends_keep(head: Any) -> float:
    """A blend forgets its first lessons fastest, since its experts were then learning too."""
    return 1 - 1 / min(head.memory, 10 + head.overlap + head.lessons)
