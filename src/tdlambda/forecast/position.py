"""Where a log, or one of its signals, stands in rows and in time."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.forecast.records import record
from tdlambda.numerics.arrays import copy

_STEP_ROWS = 100.0

POSITION = record(
    "elapsed "  # nanoseconds since the row before; 0 if the clock stood or went back
    "passed "  # the sum of those
    "shortest step steps",  # the shortest above 0, and the usual one as a running geometric mean
    rows=int, time=np.int64, earliest=np.int64, latest=np.int64, repeats=int,
)  # fmt: skip


@op
def advance(position: Any, time: int) -> None:
    if not position.rows:
        position.time = position.earliest = position.latest = time
    position.elapsed = elapsed = max(0.0, float(time - position.time))
    if elapsed:
        position.passed += elapsed
        position.steps += 1
        position.shortest, usual = min(position.shortest or elapsed, elapsed), position.step or elapsed
        position.step = (
            usual if elapsed == usual else usual * (elapsed / usual) ** (1 / min(position.steps, _STEP_ROWS))
        )
    position.repeats = position.repeats + 1 if time == position.time else 1
    position.time, position.earliest, position.latest = time, min(time, position.earliest), max(time, position.latest)
    position.rows += 1


@op
def advance_log(position: Any, anchor: np.ndarray, time: int, values: np.ndarray) -> None:
    """`anchor` keeps the values of the first of the `repeats` rows at the present time."""
    advance(position, time)
    if position.repeats == 1:
        copy(anchor, values)
