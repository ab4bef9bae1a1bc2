"""From a column's raw values to features: hold the holes, drop the spikes, then deviations from moving averages."""

import math
from typing import Any

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast.records import record, vector

SPANS = (1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 729.0)  # of the moving averages, in rows; the first is the last value
_UNIT_SPAN = 2
_SCALE_ROWS = 1000.0
_RANGE_ROWS = 100  # until then, the range seen so far says little
_LASTING_ROWS = 8
_ABSURD, _UNTHINKABLE = 10.0, 100.0  # in widths of that range
_LARGEST = 1e100  # its square must not overflow

SIGNAL = record(
    "value "  # the last value accepted
    "previous "  # the row before's value, now that this row has told whether to accept it
    "level change unit "  # the value less its start and its absurd shifts; its last step; its usual deviation
    "suspect doubt "  # a value that waits for the next, and how much of its jump a prediction may follow
    "low high old_low old_high age rows spikes",
    present=bool, waiting=bool, absurd=bool, shifted=bool, false_start=bool, fooled=bool,
    means=vector(len(SPANS)), squares=vector(len(SPANS)), counts=vector(len(SPANS)), features=vector(len(SPANS)),
)  # fmt: skip


@subroutine
def observe(signal: Any, value: float) -> None:
    signal.present, signal.false_start, signal.change = abs(value) < _LARGEST, False, 0.0
    if signal.present and not signal.rows:
        signal.value = signal.low = signal.high = value
    signal.previous = signal.value
    if signal.present:
        if signal.waiting:
            _judge_suspect(signal, value)
        _admit(signal, value)
    elif not math.isnan(value):
        signal.spikes += 1
    if signal.present or signal.rows:
        signal.rows += 1
        for k in range(len(SPANS)):
            away = deviation(signal.means, k, signal.level, SPANS[k], signal.rows)
            signal.features[k] = standardised(signal, k, away, signal.change != 0)
        signal.unit = math.sqrt(signal.squares[_UNIT_SPAN])


@op
def _judge_suspect(signal: Any, value: float) -> None:
    suspect, width = signal.suspect, signal.high - signal.low
    signal.waiting, signal.doubt = False, 0.0
    if signal.absurd:
        real = abs(value - suspect) < abs(value - signal.value)
    else:
        real = not signal.low - width / 4 <= value <= signal.high + width / 4
    if real:
        signal.previous = suspect
    else:
        signal.spikes += 1
        signal.fooled |= signal.age >= _RANGE_ROWS
    if signal.absurd and real:  # a shift: the value moves, and the level that is learned from does not
        if signal.age >= _LASTING_ROWS:
            signal.old_low, signal.old_high, signal.shifted = signal.low, signal.high, True
        signal.false_start = signal.age == 1 and signal.unit == 0 and abs(suspect) < abs(signal.value)
        signal.spikes += signal.false_start
        signal.value, signal.low, signal.high, signal.age = suspect, suspect - width / 2, suspect + width / 2, 0
    elif not signal.absurd or width == 0:  # so that bursts and pulses become data when they recur
        _widen(signal, suspect)


@op
def _admit(signal: Any, value: float) -> None:
    width, beyond = signal.high - signal.low, max(value - signal.high, signal.low - value)
    known = signal.age >= _RANGE_ROWS and width > 0
    yardstick = width if known else max(width, min(abs(value), abs(signal.value)))
    signal.absurd = beyond > (_UNTHINKABLE if signal.rows < _LASTING_ROWS else _ABSURD) * yardstick
    if signal.absurd or (known and beyond > width):
        signal.suspect, signal.waiting = value, True
        if not signal.fooled and (beyond < _UNTHINKABLE * yardstick or yardstick == 0):
            signal.doubt = value - signal.value
        return
    signal.change = value - signal.value
    signal.level += signal.change
    signal.value = value
    signal.age += 1
    _widen(signal, value)
    if signal.shifted and signal.age >= _LASTING_ROWS:  # the shift lasted, so the way back is no surprise
        signal.shifted = False
        _widen(signal, signal.old_low)
        _widen(signal, signal.old_high)


@op
def _widen(signal: Any, value: float) -> None:
    signal.low, signal.high = min(signal.low, value), max(signal.high, value)


@op
def deviation(means: Any, k: int, value: float, span: float, rows: float) -> float:
    """`value` less moving average k, which then takes it in. It is a plain mean until `span` rows have passed."""
    away = value - means[k]
    if abs(away) < 1 / _LARGEST:
        return 0.0
    means[k] += away / min(span, rows)
    return away if rows > 1 else 0.0


@op
def standardised(scales: Any, k: int, value: float, moved: bool) -> float:
    """`value` over its running RMS. That forgets only while the signal moves, so an outage does not shrink it."""
    square = value * value
    if (moved and scales.counts[k] > 0) or square > scales.squares[k]:
        scales.counts[k] += 1
        scales.squares[k] += (square - scales.squares[k]) / min(_SCALE_ROWS, scales.counts[k])
    return value / math.sqrt(scales.squares[k]) if scales.squares[k] > 0 else 0.0
