"""From a column's raw values to features: hold the holes, drop the spikes, then deviations from moving averages."""

import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.readings import READINGS, accept, is_code, unwound
from tdlambda.forecast.records import record, vector

SPANS = (1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 729.0)  # of the moving averages, in rows; the first is the last value
_UNIT_SPAN = 2
_SCALE_ROWS = 1000.0
_RANGE_ROWS = 100  # until then, the range seen so far says little
_FIRST_ROWS, _RECURRENCES = 8, 3
_FAR, _UNTHINKABLE, _ABSURD = 10.0, 100.0, 1e6  # in widths of that range, or in the signal's size
_LARGEST = 1e100  # its square must not overflow

SIGNAL = record(
    "value "  # the last value accepted
    "previous "  # the row before's value, now that this row has told whether to accept it
    "level change unit "  # the value less its start and its absurd shifts; its last step; its usual deviation
    "suspect doubt "  # a value that waits for the next, and how much of its jump a prediction may follow
    "low high age rows spikes "
    "last_spike recurrences",  # how many like it have come in a row
    present=bool, waiting=bool, absurd=bool, false_start=bool,
    fooled=bool, record=bool,  # it has had a spike; the value is well outside the range that it had
    readings=READINGS, means=vector(len(SPANS)), deviations=vector(len(SPANS)),
    squares=vector(len(SPANS)), counts=vector(len(SPANS)), features=vector(len(SPANS)),  # to standardise those
)  # fmt: skip


@deferred_subroutine
def observe(signal: Any, value: float) -> None:
    signal.present, signal.false_start, signal.record, signal.change = abs(value) < _LARGEST, False, False, 0.0
    if signal.present and is_code(signal.readings, value):
        signal.present, value = False, math.nan
        signal.readings.codes += 1
    if signal.present and not signal.rows:
        signal.value = signal.low = signal.high = value
    signal.previous = signal.value
    if signal.present:
        value = unwound(signal.readings, value, signal.value)
        if signal.waiting:
            _judge_suspect(signal, value)
        _admit(signal, value)
        accept(signal.readings, signal.value)
    elif not math.isnan(value):
        signal.spikes += 1
    if signal.present or signal.rows:
        signal.rows += 1
        for k in range(len(SPANS)):
            signal.deviations[k] = deviation(signal.means, k, signal.level, SPANS[k], signal.rows)
            signal.features[k] = standardised(signal, k, signal.deviations[k], signal.change != 0)
        signal.unit = math.sqrt(signal.squares[_UNIT_SPAN])


@op
def _judge_suspect(signal: Any, value: float) -> None:
    suspect, width = signal.suspect, signal.high - signal.low
    signal.waiting, signal.doubt = False, 0.0
    if signal.absurd or signal.age < _RANGE_ROWS:
        real = abs(value - suspect) < abs(value - signal.value)
    else:
        real = not signal.low - width / 4 <= value <= signal.high + width / 4
    if real:
        signal.previous, signal.record = suspect, True
    else:
        signal.spikes += 1
        signal.fooled |= signal.age >= _RANGE_ROWS
        alike = 1 / _FAR < signal.last_spike / suspect < _FAR and suspect * (signal.low + signal.high) >= 0
        signal.last_spike, signal.recurrences = suspect, signal.recurrences + 1 if alike and not signal.absurd else 1
    false_start = real and signal.age == 1 and signal.unit == 0 and 0 < abs(suspect) < abs(signal.value)
    if false_start or (real and signal.absurd):  # the value moves, and the level that is learned from does not
        signal.value, signal.low, signal.high, signal.age = suspect, suspect - width / 2, suspect + width / 2, 0
    elif real or is_plausible(signal, suspect) or signal.recurrences >= _RECURRENCES:
        _widen(signal, suspect)  # so that bursts and pulses become data when they recur
    if false_start:
        signal.false_start, signal.readings.least, signal.readings.most = True, suspect, suspect
        signal.spikes += 1


@op
def _admit(signal: Any, value: float) -> None:
    width, beyond = signal.high - signal.low, max(value - signal.high, signal.low - value)
    size, known = max(width, min(abs(value), abs(signal.value))), signal.age >= _RANGE_ROWS and width > 0
    if beyond > (width if known else size * (_UNTHINKABLE if signal.rows < _FIRST_ROWS else _FAR)):
        signal.suspect, signal.waiting, signal.absurd = value, True, beyond > _ABSURD * size > 0
        if not signal.fooled and is_plausible(signal, value):
            signal.doubt = value - signal.value
        return
    signal.change = value - signal.value
    signal.level += signal.change
    signal.value = value
    signal.age += 1
    signal.record |= beyond > width / 8
    _widen(signal, value)


@op
def is_plausible(signal: Any, value: Any) -> Any:
    size = max(signal.high, 0.0) - min(signal.low, 0.0)
    return size == 0 or abs(value) <= _UNTHINKABLE * size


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


ANOMALY_SPANS = (1.0, 3.0, 27.0, 243.0)
ANOMALIES = record("rows", means=vector(len(ANOMALY_SPANS)), deviations=vector(len(ANOMALY_SPANS)))


@op
def follow_anomaly(anomalies: Any, anomaly: float) -> None:
    """The anomaly is the level less what a cycle expects. Its deviations say how it has been moving."""
    anomalies.rows += 1
    for k in range(len(ANOMALY_SPANS)):
        anomalies.deviations[k] = deviation(anomalies.means, k, anomaly, ANOMALY_SPANS[k], anomalies.rows)
