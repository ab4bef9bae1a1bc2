"""How far ahead a prediction looks."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.tables.times import DAY, UNITS

_SPELLINGS = {
    r"ns|nanoseconds?": UNITS["ns"],
    r"us|µs|microseconds?": UNITS["us"],
    r"ms|milliseconds?": UNITS["ms"],
    r"s|secs?|seconds?": UNITS["s"],
    r"m|mins?|minutes?": UNITS["min"],
    r"h|hrs?|hours?": UNITS["h"],
    r"d|days?": DAY,
    r"w|weeks?": 7 * DAY,
}


class Horizon(NamedTuple):
    """One of `rows` and `duration` (in nanoseconds) is 0."""

    label: str
    rows: float
    duration: float


def as_lead(given: Any) -> Horizon:
    lead = as_horizon(given)
    if lead.rows % 1:
        raise ValueError(f"a lead in rows must be a whole number, got {given!r}")
    return lead._replace(duration=float(max(1, round(lead.duration))) if lead.duration else 0.0)


def as_horizon(given: Any) -> Horizon:
    if isinstance(given, datetime.timedelta | np.timedelta64):
        given = pd.tseries.frequencies.to_offset(pd.Timedelta(given)).freqstr
        given = given if given[0].isdigit() or given[0] == "-" else f"1{given}"
    label = str(given).replace(" ", "")
    if match := re.fullmatch(r"(\d*\.?\d+(?:e\d+)?)(\D*)", label):
        size, unit = float(match[1]), match[2]
        if not unit:
            return Horizon(f"{size:.15g}", checks.number("a horizon in rows", size, 1, 1e9), 0.0)
        for spellings, length in _SPELLINGS.items():
            if re.fullmatch(spellings, unit.lower()) and unit != "M":  # that may mean months
                return Horizon(label, 0.0, checks.positive("a horizon", size) * length)
    raise ValueError(
        f"cannot read the horizon {given!r}. Give a number of rows, such as 16, or a time in ms, s, min, h, d or w, "
        "such as 15min"
    )


@op
def discount(rows: float, duration: float, elapsed: Any) -> Any:
    """γ for a step of `elapsed` nanoseconds."""
    return 1 - 1 / rows if rows else np.exp(-elapsed / duration)


@op
def share_of_change(duration: float, elapsed: Any, shortest: Any) -> Any:
    """A value holds until the next row, so a change counts for less when it is more than one step in coming."""
    return np.exp(np.minimum(shortest - elapsed, 0.0) / duration) if duration else 1.0
