"""What a column's numbers mean: codes for "missing", angles that go round, and the bounds that it keeps to."""

import math
import re
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast.records import clipped, record

_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(2, 10) for decimals in range(4)]
_FULL_REGISTERS = [size / 10**shift for size in (32767, 32768, 65535) for shift in range(3)] + [
    2**31 - 1,
    2**31,
    2**32 - 1,
]
_CODES = np.array([*_NINES, *_FULL_REGISTERS, 999.25, 6999, 7777, 7999, 8888, 9998], float)
_FILL_VALUES = 1e30  # and above
_ANGLE = re.compile(
    r"(?<![a-z])(w?dir|wd|mwd|hdg|cog|az|deg|degt|rad|yaw|phase|course)(?![a-z])|°(?! ?[cf])|"
    r"direction|winddir|richtung|heading|bearing|azimuth|angle|compass|degrees"
)
_NO_ANGLE = re.compile(r"temp|deg(rees)?.?[cf](?![a-z])|celsius|fahrenheit")
_WRAPS_WITHOUT_A_NAME = 3

READINGS = record(
    "least most "  # of those accepted; the least is the greater until there is one
    "turn "  # a full circle, if the column may be an angle
    "wraps_needed wrapped_at "  # before it is taken for one; the two values of the last wrap, as their product
    "codes",  # how many were met
    keeps_codes=bool,
)  # fmt: skip


def start_readings(readings: Any, name: str, keeps_codes: bool) -> None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    named = bool(_ANGLE.search(words)) and not _NO_ANGLE.search(words)
    readings["turn"] = 2 * math.pi if named and re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", words) else 360.0
    readings["wraps_needed"], readings["keeps_codes"] = 1 if named else _WRAPS_WITHOUT_A_NAME, keeps_codes
    readings["least"], readings["most"] = math.inf, -math.inf


@subroutine
def is_code(readings: Any, value: float) -> bool:
    """One of the usual codes, and far from every value so far: a pressure of 999 hPa is none."""
    beyond = max(value - readings.most, readings.least - value)
    far = beyond > max((readings.most - readings.least) / 2, abs(value) / 10) or value < 0 <= readings.least
    if readings.keeps_codes or not far:
        return False
    found = abs(value) >= _FILL_VALUES
    for code in _CODES:
        found |= abs(abs(value) - code) <= 1e-7 * code  # as near as a float32 comes
    return found


@subroutine
def unwound(readings: Any, value: float, before: float) -> float:
    """An angle takes the short way round from the value before."""
    turn = readings.turn
    if not -turn / 2 <= value <= 1.001 * turn:
        readings.turn = 0.0
    elif turn and readings.wraps_needed:
        # Without a name that says so, an angle must pass close by the join, and not at the same two values each time.
        gap = turn / 2 if readings.wraps_needed == 1 and not readings.wrapped_at else 0.9 * turn
        if turn >= abs(value - before) > gap and value * before + turn != readings.wrapped_at:
            readings.wraps_needed, readings.wrapped_at = readings.wraps_needed - 1, value * before + turn
    if not is_angle(readings):
        return value
    readings.least = min(readings.least, value)
    return value + turn * np.rint((before - value) / turn)


@op
def is_angle(readings: Any) -> bool:
    return readings.turn > 0 and readings.wraps_needed == 0


@op
def accept(readings: Any, value: float) -> None:
    value = wound(readings, value)
    readings.least, readings.most = min(readings.least, value), max(readings.most, value)


@op
def wound(readings: Any, value: float) -> float:
    """An angle as the column writes it: from 0, or around 0."""
    if not is_angle(readings):
        return value
    start = -readings.turn / 2 if readings.least < 0 else 0.0
    return start + (value - start) % readings.turn


@op
def bounded(readings: Any, value: float) -> float:
    """What has never been negative, or has topped out at 1 or 100, is not forecast beyond that."""
    if is_angle(readings):
        return value
    ceiling = readings.most if readings.least >= 0 and readings.most in (1.0, 100.0) else math.inf
    return clipped(value, 0.0 if readings.least >= 0 else -math.inf, ceiling)
