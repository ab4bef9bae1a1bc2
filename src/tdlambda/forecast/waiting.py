"""Forecasts that wait for their outcomes. Of more than fit, an even sample waits, since they overlap anyway."""

from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.forecast.records import record, scattered, vector

MOST_WAITING = 256

# A ring. The place after its last entry is always free, and is where the present row's forecast is drafted.
QUEUE = record(
    "clock delay admitted",  # in rows or in nanoseconds: now; how long a forecast waits; when the last one joined
    passed_over=int, turns=int,  # the rows since then; the times that one has been let in or put off after such rows
    size=int, oldest=int, free=int, length=int,
    due=vector(MOST_WAITING), outcomes=vector(MOST_WAITING), weights=vector(MOST_WAITING),
)  # fmt: skip


@op
def join(queue: Any, outcome: float, weight: float) -> None:
    """`outcome` is its outcome so far, and `weight` what the future still counts for in that."""
    too_soon = queue.length > 0 and (queue.clock - queue.admitted) * (queue.size - 2) < queue.delay
    if queue.passed_over and not too_soon:  # a steady stride would miss some phases of a cycle for ever
        queue.turns += 1
        too_soon = queue.length > 0 and scattered(queue.turns) < 0.5
    queue.passed_over = queue.passed_over + 1 if too_soon else 0
    if too_soon:
        return
    place = queue.free
    queue.due[place], queue.outcomes[place], queue.weights[place] = queue.clock + queue.delay, outcome, weight
    queue.free, queue.length, queue.admitted = _after(queue, place), queue.length + 1, queue.clock


@op
def has_due(queue: Any) -> bool:
    return queue.length > 0 and queue.due[queue.oldest] <= queue.clock


@op
def leave(queue: Any) -> int:
    """The place of the oldest, which stays as it is until the next row."""
    place = queue.oldest
    queue.oldest, queue.length = _after(queue, place), queue.length - 1
    return place


@op
def _after(queue: Any, place: int) -> int:
    return place + 1 if place + 1 < queue.size else 0
