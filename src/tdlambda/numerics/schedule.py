"""A setting that changes in a straight line as learning goes on."""

from dataclasses import field
from typing import Any, NamedTuple

from tdlambda.compiler.structs import struct
from tdlambda.core import checks
from tdlambda.core.pieces import Piece, added_later


class Schedule(Piece, stored_as="Schedule"):
    """For ε, α or a temperature: from `start` to `end` over so many `steps` or `episodes`, and then it stays.

    It first waits at `start` for `delay` of these.
    """

    start: float = field(kw_only=False)
    end: float = field(kw_only=False)
    steps: int | None = None
    episodes: int | None = None
    delay: int | None = added_later()

    def __post_init__(self) -> None:
        checks.number("start", self.start, 0)
        checks.number("end", self.end, 0)
        if (self.steps is None) == (self.episodes is None):
            raise ValueError("give a schedule its length, as either steps= or episodes=")
        checks.count("a schedule's length", self.episodes if self.steps is None else self.steps)
        if self.delay is not None:
            checks.count("delay", self.delay, 0)


def checked(name: str, value: Any, high: float = float("inf")) -> float | Schedule:
    """A number from 0 to `high`, or a schedule of such numbers."""
    if not isinstance(value, Schedule):
        return checks.number(name, value, 0, high)
    checks.number(f"each end of {name}'s schedule", max(value.start, value.end), 0, high)
    return value


@struct
class Ramp(NamedTuple):
    """A schedule, or a constant, in compiled code."""

    start: float
    end: float
    length: float
    delay: float
    by_episodes: bool

    def at(self, clock: Any) -> float:
        elapsed = (clock["episodes"] if self.by_episodes else clock["steps"]) - self.delay
        if elapsed >= self.length:
            return self.end
        return self.start + (self.end - self.start) * max(elapsed, 0.0) / self.length


def ramp_of(value: float | Schedule) -> Ramp:
    if not isinstance(value, Schedule):
        return Ramp(value, value, 0.0, 0.0, False)
    length = value.steps or value.episodes or 0
    return Ramp(float(value.start), float(value.end), float(length), float(value.delay or 0), value.steps is None)
