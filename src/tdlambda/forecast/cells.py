"""Python's values and times, to and from the numbers that a forecast works on."""

import datetime
import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from tdlambda.tables.times import NO_TIME, SECOND, Clock


def shown_times(times: np.ndarray, clock: Clock | None) -> Any:
    """Dates, seconds or row numbers."""
    if clock in ("local", "utc"):
        return pd.to_datetime(times, unit="ns", utc=clock == "utc")
    return times / SECOND if clock else times


def is_number(value: Any) -> bool:
    return value is None or value is pd.NA or isinstance(value, numbers.Number | np.bool_)


def as_float(name: str, value: Any) -> float:
    try:
        number = math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError):
        raise TypeError(f"column {name!r} must hold a number or None, got {value!r:.80}") from None
    return math.nan if math.isinf(number) else number


def instant(time: Any) -> tuple[Clock | None, int]:
    if time is None:
        return None, 0
    clock: Clock
    try:
        if isinstance(time, datetime.timedelta | np.timedelta64):
            clock, nanoseconds = "elapsed", pd.Timedelta(time).value
        elif isinstance(time, numbers.Real):
            clock, nanoseconds = "utc" if float(time) > 1e8 else "elapsed", pd.Timedelta(seconds=float(time)).value
        else:
            stamp = pd.Timestamp(datetime.datetime.fromisoformat(time) if isinstance(time, str) else time)
            clock, nanoseconds = "utc" if stamp.tzinfo else "local", stamp.value
    except (ValueError, OverflowError, TypeError):
        nanoseconds = NO_TIME
    if nanoseconds == NO_TIME:
        raise ValueError(f"time must be a datetime, ISO 8601 text, a timedelta or a number of seconds, got {time!r}")
    return clock, nanoseconds
