"""Following the sinusoids that `spectrum` finds in a target, and keeping the history that it searches."""

import cmath
from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.records import record, vector
from tdlambda.forecast.signals import ANOMALIES, follow_anomaly

LINES, SAMPLES = 16, 4096
STRIDES = (1, 64)  # a history's sample is the mean of so many rows
PROBES = 8
FIRST_SEARCH = 24

# Times are in nanoseconds since the target's first row, or in rows.
HISTORY = record("time_total level_total", values=int, times=vector(SAMPLES), levels=vector(SAMPLES))
CYCLES = record(
    "time step gap "  # of the phasors; the usual step; the one that `turns` was worked out for
    "persistence rate residual",  # of the noise from row to row; how fast the phasors learn; the last anomaly
    lines=int, search_at=int, anomalies=ANOMALIES,
    frequencies=vector(LINES), usual_gains=vector(LINES), phasors=vector(LINES, of=complex),
    turns=vector(LINES, of=complex), gains=vector(LINES, of=complex),
)  # fmt: skip


@op
def keep_history(histories: Any, time: float, level: float) -> None:
    for k in range(len(STRIDES)):
        history, stride = histories[k], STRIDES[k]
        history.time_total += time
        history.level_total += level
        history.values += 1
        if history.values % stride == 0:
            place = (history.values // stride - 1) % SAMPLES
            history.times[place], history.levels[place] = history.time_total / stride, history.level_total / stride
            history.time_total = history.level_total = 0.0


@deferred_subroutine
def follow_cycles(cycles: Any, signal: Any, time: float) -> None:
    """The cycles are Σ Re(phasor). Each phasor turns with time, and learns from the error that is new at this row."""
    if not cycles.lines:
        return
    if time - cycles.time != cycles.gap:
        _set_gap(cycles, time - cycles.time)
    cycles.time, phasors, anomaly = time, cycles.phasors, signal.level
    for k in range(cycles.lines):
        phasors[k] *= cycles.turns[k]
        anomaly -= phasors[k].real
    follow_anomaly(cycles.anomalies, anomaly)
    if signal.present:
        error = anomaly - cycles.persistence * cycles.residual - (1 - cycles.persistence) * cycles.anomalies.means[-1]
        for k in range(cycles.lines):
            phasors[k] += error * cycles.gains[k]
            anomaly -= error * cycles.gains[k].real
    cycles.residual = anomaly


@op
def _set_gap(cycles: Any, gap: float) -> None:
    cycles.gap = gap
    for k in range(cycles.lines):
        cycles.turns[k] = cmath.rect(1.0, cycles.frequencies[k] * gap)
        gradient = 1 - cycles.persistence * cycles.turns[k]
        cycles.gains[k] = 2 * cycles.rate / max(cycles.usual_gains[k], gradient.real**2 + gradient.imag**2) * gradient


@op
def cycles_change(cycles: Any, response: np.ndarray) -> float:
    """`response` is what a phasor of 1 at each frequency adds to the change in question."""
    change = 0.0
    for k in range(cycles.lines):
        change += (cycles.phasors[k] * response[k]).real
    return change
