"""Step sizes that were left out, on features whose largest x·x only the data can tell."""

from collections.abc import Callable
from typing import Any

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.lanes import within
from tdlambda.compiler.ops import nothing, op
from tdlambda.families.transition import Transition
from tdlambda.features.base import Features
from tdlambda.memory.declarations import Number, State

_LARGEST_NORM = State(largest_norm=Number(start=1.0))


def adaptation(algorithm: Algorithm, features: Features) -> tuple[Callable[..., Any], State]:
    """A compiled function of (numbers, transition), and the numbers that it keeps."""
    if not (features.linear and features.squared_norm is None and algorithm.step_sizes_follow_norm()):
        return nothing, State()
    return _shrink_both if getattr(algorithm, "beta", None) is None else _shrink_alpha, _LARGEST_NORM


@op
def _shrink_alpha(n: Any, t: Transition) -> None:
    """Keep α in inverse proportion to the largest x·x so far."""
    squared_norm = max(t.x.squared_norm(), t.x_next.squared_norm())
    if not within(squared_norm, n.largest_norm):
        n.alpha *= n.largest_norm / squared_norm
        n.largest_norm = squared_norm


@op
def _shrink_both(n: Any, t: Transition) -> None:
    before = n.largest_norm
    _shrink_alpha(n, t)
    if not within(n.largest_norm, before):
        n.beta *= before / n.largest_norm
