"""What a step does about an error that has grown out of all proportion to the rewards."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tdlambda.compiler.lanes import indicator, within
from tdlambda.compiler.ops import nothing, op
from tdlambda.memory.declarations import Number, State


class Guard(NamedTuple):
    """`n` is the learner's record of numbers."""

    allows: Callable[..., bool]  # (n, steps, δ, limit): whether to go on
    allows_score: Callable[..., bool]  # (squared error)
    report: Callable[..., Any] = nothing  # (n, array, place), when a run ends


@op
def _in_proportion(n: Any, steps: int, delta: Any, limit: Any) -> bool:
    return within(delta, limit)


@op
def _is_finite(error: Any) -> bool:
    return within(error, 1e300)


@op
def _count_steps_survived(n: Any, steps: int, delta: Any, limit: Any) -> bool:
    unbroken = indicator(steps, n.survived)
    n.survived += unbroken * indicator(abs(delta), limit)
    return True


@op
def _report_survival(n: Any, out: Any, place: int) -> None:
    out[place] = n.survived


@op
def _always(*arguments: Any) -> bool:
    return True


# Each comes with the numbers that it keeps.
STOP = Guard(_in_proportion, _is_finite), State()
# For lanes that are separate settings: each notes how many steps it took before diverging, and all go on.
NOTE_EACH_LANE = Guard(_count_steps_survived, _always, _report_survival), State(survived=Number())
IGNORE = Guard(_always, _always), State()
