"""What a column's numbers mean: codes for "missing", angles that go round, and the bounds that it keeps to."""

import math
import re
from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.records import clipped, record

_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(2, 10) for decimals in range(4)]
_FULL_16_BITS = [size / 10**decimals for size in (32767, 32768, 65535) for decimals in range(3)]
_CODES = np.array([*_NINES, *_FULL_16_BITS, 2**31 - 1, 2**31, 2**32 - 1, 999.25, 6999, 7777, 7999, 8888, 9998], float)
_NEGATIVE_CODES = (-127.0, -777.0, -888.0)
_FILL_VALUES = 1e30  # and above
_ANGLE = re.compile(
    r"(?<![a-z])(w?dir|wd|mwd|hdg|cog|az|deg|degt|yaw|course)(?![a-z])|°(?! ?[cf])|"
    r"direction|winddir|richtung|heading|bearing|azimuth|angle|compass|degrees"
)
_NO_ANGLE = re.compile(r"temp|deg(rees)?.?[cf](?![a-z])|celsius|fahrenheit|volt|current(?!.?dir)|power|speed")
_WRAPS_WITHOUT_A_NAME = 3

READINGS = record(
    "least most "  # of those accepted; the least is the greater until there is one
    "turn "  # a full circle, if the column may be an angle
    "wraps_needed last_jump last_mark "  # before it is taken for one; what tells the last wrap from others
    "codes",  # how many were met
    keeps_codes=bool, is_named=bool,  # as an angle
)  # fmt: skip


def start_readings(readings: Any, name: str, keeps_codes: bool) -> None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    named = bool(_ANGLE.search(words)) and not _NO_ANGLE.search(words)
    readings["turn"] = 2 * math.pi if named and re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", words) else 360.0
    readings["wraps_needed"], readings["keeps_codes"] = 1 if named else _WRAPS_WITHOUT_A_NAME, keeps_codes
    readings["least"], readings["most"], readings["is_named"] = math.inf, -math.inf, named


@deferred_subroutine
def is_code(readings: Any, value: float) -> bool:
    """One of the usual codes, and far from every value so far: a pressure of 999 hPa is none."""
    beyond = max(value - readings.most, readings.least - value)
    far = beyond > max((readings.most - readings.least) / 2, abs(value) / 10) or value < 0 <= readings.least
    switched_on = value == 99 and readings.least == readings.most == 0
    if readings.keeps_codes or switched_on or not far:
        return False
    found = abs(value) >= _FILL_VALUES or value in _NEGATIVE_CODES
    for code in _CODES:
        found |= abs(abs(value) - code) <= 1e-7 * code  # as near as a float32 comes
    return found


@deferred_subroutine
def unwound(readings: Any, value: float, before: float) -> float:
    """An angle takes the short way round from the value before."""
    turn = readings.turn
    if not -turn / 2 <= value <= 1.001 * turn:
        readings.turn = 0.0
    elif turn and readings.wraps_needed:
        _count_wrap(readings, value, before)
    if not is_angle(readings):
        return value
    readings.least = min(readings.least, value)
    return value + turn * np.rint((before - value) / turn)


@op
def _count_wrap(readings: Any, value: float, before: float) -> None:
    """Without a name that says so, an angle must cross the join to and fro, closely, and at ever other values."""
    jump, mark = (value - before) / readings.turn, value * before + readings.turn
    if readings.is_named:
        wraps = 0.75 < abs(jump) <= 1
    else:
        wraps = 0.9 < abs(jump) <= 1 and jump * readings.last_jump <= 0 and mark != readings.last_mark
    if wraps:
        readings.wraps_needed, readings.last_jump, readings.last_mark = readings.wraps_needed - 1, jump, mark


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


@op
def is_out_of_reach(readings: Any, level: float, sign: float) -> bool:
    """Whether passing the level means passing a bound at which the signal has stood. A first frost is not ruled out."""
    bound = bounded(readings, sign * math.inf)
    return sign * bound <= sign * level and bound == (readings.most if sign > 0 else readings.least)
