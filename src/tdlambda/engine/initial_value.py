"""Values that start anywhere, whatever the features: the weights learn their distance from that constant."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from tdlambda.compiler.ops import op
from tdlambda.memory.declarations import State, Unstored


class Origin(NamedTuple):
    """`n` is the learner's record of numbers."""

    reward: Callable[..., Any]  # (n, reward, γ'): the reward with which the distances have the values' own δ
    worth: Callable[..., Any]  # (n, a learned value): the value in the rewards' own units


def origin_at(initial_value: float | None, unit: Callable[..., Any]) -> tuple[Origin, State]:
    """The compiled functions, and the numbers that they read."""
    if not initial_value:
        return _at_zero(unit), State()
    return _elsewhere(unit), State(initial_value=Unstored(start=initial_value))


@functools.cache
def _at_zero(unit: Callable[..., Any]) -> Origin:
    @op
    def as_it_is(n: Any, reward: Any, gamma_next: Any) -> Any:
        return reward

    @op
    def in_units(n: Any, value: Any) -> Any:
        return value * unit(n)

    return Origin(as_it_is, in_units)


@functools.cache
def _elsewhere(unit: Callable[..., Any]) -> Origin:
    @op
    def shifted(n: Any, reward: Any, gamma_next: Any) -> Any:
        return reward + (gamma_next - 1) * n.initial_value

    @op
    def from_origin(n: Any, value: Any) -> Any:
        return n.initial_value + value * unit(n)

    return Origin(shifted, from_origin)
