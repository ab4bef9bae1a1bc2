"""What the other columns say of a target's discounted change. Traces spare it from keeping their past rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.compiler.structs import struct
from tdlambda.engine.state import LearnerState
from tdlambda.forecast.learners import LAM, Change, step_true_online, value_of
from tdlambda.forecast.records import clipped, faded, record
from tdlambda.forecast.signals import SPANS
from tdlambda.numerics.arrays import copy, dot

INPUT_SPANS = (1, 3)  # the features of a signal that other targets see
OWN = len(SPANS) + 1  # the target's own features and a constant come first
BEFORE, NOW, BOUNDED_BEFORE, BOUNDED_NOW = range(4)
_STEP_SHARE, _LARGEST_MEAN_SQUARE, _LARGEST_CUMULANT = 0.05, 2.0, 5.0

EVIDENCE = record("trace agreement variance energy")


@struct
class Inputs(NamedTuple):
    places: np.ndarray  # among the signals
    # The rest have an entry for each prediction.
    features: np.ndarray
    evidence: np.ndarray
    learners: LearnerState


@deferred_subroutine
def consult(
    inputs: Inputs, p: int, signals: Any, target: int, t: Change, surprise: float, learning: bool
) -> tuple[float, float]:
    """Two forecasts: by true online TD(λ) on all inputs, and by those that explain the target's own `surprise`."""
    signal, rows, used = signals[target], inputs.features[p], _fill_features(inputs, p, signals, target)
    if not (used and signal.unit > 0):
        return 0.0, 0.0
    now, bounded, size = rows[NOW], rows[BOUNDED_NOW], OWN + used
    # A constant step size is stable only on bounded features and cumulants.
    shrink = 1 / max(1.0, math.sqrt(dot(now, 0, now) / (size * _LARGEST_MEAN_SQUARE)))
    copy(rows[BOUNDED_BEFORE], bounded)
    for i in range(len(now)):
        bounded[i] = shrink * now[i]
    evidence = inputs.evidence[p]
    if learning:
        cumulant = clipped(t.cumulant / signal.unit, -_LARGEST_CUMULANT, _LARGEST_CUMULANT)
        step = Change(cumulant, t.gamma, t.gamma_next)
        step_true_online(inputs.learners, p, rows[BOUNDED_BEFORE], bounded, step, _STEP_SHARE / size)
        _weigh_evidence(evidence, rows[BEFORE, OWN:], surprise / signal.unit, t.gamma)
    from_all, screened = value_of(inputs.learners, p, bounded), _screened(evidence, now[OWN:], 2 * math.log(used) + 4)
    return signal.unit * from_all if abs(from_all) < 1e9 else 0.0, signal.unit * screened


@op
def _fill_features(inputs: Inputs, p: int, signals: Any, target: int) -> int:
    """Returns how many of the other inputs' features are in use."""
    x, place, used = inputs.features[p, NOW], OWN, 0
    copy(inputs.features[p, BEFORE], x)
    copy(x, signals[target].features)
    x[OWN - 1] = 1.0
    for j in inputs.places:
        for k in INPUT_SPANS:
            if j != target and signals[j].unit > 0:  # so that an empty or constant column changes nothing
                x[place] = signals[j].features[k]
                used += 1
            place += 1
    return used


@op
def _weigh_evidence(evidence: Any, before: np.ndarray, delta: float, gamma: float) -> None:
    for j in range(len(before)):
        e = evidence[j]
        e.trace = faded(e.trace, LAM * gamma) + before[j]
        e.agreement += e.trace * delta
        e.variance += (e.trace * delta) ** 2
        e.energy += before[j] ** 2


@op
def _screened(evidence: Any, now: np.ndarray, threshold: float) -> float:
    """The sum of the inputs' one-variable fits to δ, where those are significant."""
    total = 0.0
    for j in range(len(now)):
        e = evidence[j]
        if e.agreement**2 > threshold * e.variance and e.energy > 0:
            total += now[j] * (e.agreement - threshold * e.variance / e.agreement) / e.energy
    return total
