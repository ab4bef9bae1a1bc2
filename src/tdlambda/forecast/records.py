"""What the compiled stages of a forecast share."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def record(floats: str, **others: Any) -> np.dtype:
    """A record of the floats named in `floats`, and of fields with the given types. All start at zero."""
    return np.dtype([*((name, np.float64) for name in floats.split()), *others.items()], align=True)


def vector(*shape: int, of: Any = np.float64) -> Any:
    return of, shape


@op
def scattered(count: float) -> float:
    """Numbers from 0 to 1 that spread evenly as the count goes up, and have no period for a signal to share."""
    return count * _GOLDEN_RATIO % 1


@op
def faded(value: float, rate: float) -> float:
    """value * rate, short of the subnormal numbers that would slow a long flat stretch."""
    return value * rate if abs(value) > 1e-280 else 0.0


@op
def clipped(value: float, low: float, high: float) -> float:
    return min(value, high) if value > low else low


@op
def averaged(mean: float, value: float, rows: float) -> float:
    """A moving average over so many rows, once it has taken in `value`."""
    return mean + (value - mean) / rows if abs(value - mean) > 1e-280 else value
