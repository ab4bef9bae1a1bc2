"""Step sizes that change: by a schedule or, if they were left out, as the data shows larger features."""

from collections.abc import Callable
from typing import Any

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.lanes import within
from tdlambda.compiler.ops import nothing, op
from tdlambda.families.transition import Transition
from tdlambda.features.base import Features
from tdlambda.memory.declarations import Number, State
from tdlambda.numerics.schedule import Schedule, ramp_of

_LARGEST_NORM = State(largest_norm=Number(start=1.0))
_LEAST_SHARE = 1e-9  # of its start, for a schedule that ends at 0: a dutch trace is kept divided by α


def adaptation(algorithm: Algorithm, features: Features) -> tuple[Callable[..., Any], Any, State]:
    """A compiled function of (data, numbers, clock, transition), its data, and the numbers that it keeps."""
    own_beta = getattr(algorithm, "beta", None) is not None
    if isinstance(algorithm.alpha, Schedule):
        alpha, beta = algorithm.step_sizes(1.0 if features.linear else None)
        ramp = ramp_of(algorithm.alpha.replace(end=max(algorithm.alpha.end, _LEAST_SHARE * alpha)))
        return _schedule_alpha if own_beta else _schedule_both, (ramp, beta / alpha), State()
    if features.linear and features.squared_norm is None and algorithm.step_sizes_follow_norm():
        return _shrink_alpha if own_beta else _shrink_both, None, _LARGEST_NORM
    return nothing, None, State()


@op
def _schedule_alpha(data: Any, n: Any, clock: Any, t: Transition) -> None:
    alpha = data[0].at(clock)
    n.alpha_ratio = n.alpha / alpha
    n.alpha = alpha


@op
def _schedule_both(data: Any, n: Any, clock: Any, t: Transition) -> None:
    _schedule_alpha(data, n, clock, t)
    n.beta = n.alpha * data[1]


@op
def _shrink_alpha(data: None, n: Any, clock: Any, t: Transition) -> None:
    """Keep α in inverse proportion to the largest x·x so far."""
    squared_norm = max(t.x.squared_norm(), t.x_next.squared_norm())
    if not within(squared_norm, n.largest_norm):
        n.alpha *= n.largest_norm / squared_norm
        n.largest_norm = squared_norm


@op
def _shrink_both(data: None, n: Any, clock: Any, t: Transition) -> None:
    before = n.largest_norm
    _shrink_alpha(data, n, clock, t)
    if not within(n.largest_norm, before):
        n.beta *= before / n.largest_norm
