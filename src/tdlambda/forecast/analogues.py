"""The moments of a target's recent past that were most like now. What followed them is a forecast.

It needs no period, so it serves strokes that drift, levels that trip a pump, and holidays that look like Sundays.
"""

import math
from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op, summing_op
from tdlambda.forecast.records import clipped, record, vector

_BLOCK, _BLOCKS = 32, 64  # neighbouring rows are much the same moment, so a block of lags gives one analogue
MEMORY = _BLOCK * _BLOCKS
# Each likeness compares the level less a moving average (0 for none), over so many rows, and so many times squares
# an analogue's nearness to get its weight.
_AVERAGES, _SPANS, _SQUARINGS = (0, 3, 2), (3.0, 20.0, 200.0), (1, 2, 3)
LIKENESSES = len(_SPANS)
DIFFERENCES = 3  # the present is set against its analogues in two deviations, and last in its level
_LARGEST_KEY = np.iinfo(np.int32).max
_FLOOR, _LIMIT = np.float32(1e-12), 1e12  # float32 must neither go subnormal nor overflow

LIKENESS = record(
    "mean variance",
    # Row t is at [t % _BLOCK, -(t // _BLOCK) % _BLOCKS] and again _BLOCKS on, so that all blocks are searched at once.
    past=vector(_BLOCK, 2 * _BLOCKS, of=np.float32),
    distances=vector(_BLOCK, _BLOCKS, of=np.float32),  # [i, b] is that of the lag 1 + i + b * _BLOCK
    keys=vector(_BLOCKS, of=np.int32),
    weights=vector(_BLOCKS), places=vector(_BLOCKS, of=np.uint64), differences=vector(DIFFERENCES, _BLOCKS),
)  # fmt: skip
ANALOGUES = record("unit", rows=int, states=vector(MEMORY, DIFFERENCES))
RECALLED = record("mean spread", differences=vector(DIFFERENCES), outcomes=vector(_BLOCKS), first=int, total=float)


@deferred_subroutine
def find_analogues(analogues: Any, likenesses: Any, signal: Any) -> None:
    t = analogues.rows
    analogues.unit, analogues.rows = analogues.unit or abs(signal.change), t + 1
    state = signal.deviations[1], signal.deviations[3], signal.level
    for k in range(LIKENESSES):
        likeness, seen = likenesses[k], signal.level - (signal.means[_AVERAGES[k]] if _AVERAGES[k] else 0.0)
        _compare(likeness, t, clipped(seen / analogues.unit, -_LIMIT, _LIMIT) if analogues.unit else 0.0, _SPANS[k])
        _weigh(likeness, t, _SQUARINGS[k])
        for b in range(_BLOCKS):
            for d in range(DIFFERENCES):
                likeness.differences[d, b] = state[d] - analogues.states[likeness.places[b], d]
    for d in range(DIFFERENCES):
        analogues.states[t % MEMORY, d] = state[d]


@deferred_subroutine
def _compare(likeness: Any, t: int, value: float, span: float) -> None:
    """Each lag's distance is a moving average of the squared difference from the row that far back."""
    likeness.mean += (value - likeness.mean) / (t + 1)
    likeness.variance += ((value - likeness.mean) ** 2 - likeness.variance) / (t + 1)
    distances = likeness.distances
    if t == 0:
        distances[:] = np.inf
    elif t <= MEMORY:  # a new lag starts as far as two rows taken by chance
        distances[(t - 1) % _BLOCK, (t - 1) // _BLOCK] = 2 * likeness.variance
    now, rate, keep = np.float32(value), np.float32(1 / span), np.float32(1 - 1 / span)
    keys = likeness.keys
    keys[:] = _LARGEST_KEY
    for i in range(_BLOCK):
        then = t - 1 - i
        past, row = likeness.past[then % _BLOCK, -(then // _BLOCK) % _BLOCKS :], distances[i]
        for b in range(_BLOCKS):
            row[b] = distance = keep * row[b] + rate * ((now - past[b]) * (now - past[b]) + _FLOOR)
            # Positive floats sort as their bits do, so one minimum finds both a block's least distance and its lag.
            keys[b] = min(keys[b], np.int32(np.float32(distance).view(np.int32) & -_BLOCK | i))
    place = -(t // _BLOCK) % _BLOCKS
    likeness.past[t % _BLOCK, place] = likeness.past[t % _BLOCK, place + _BLOCKS] = now


@op
def _weigh(likeness: Any, t: int, squarings: int) -> None:
    keys, weights, least = likeness.keys, likeness.weights, _LARGEST_KEY
    for b in range(_BLOCKS):
        least = min(least, keys[b])
    best = np.int32(least).view(np.float32)
    for b in range(_BLOCKS):
        weights[b] = max(best / np.int32(keys[b]).view(np.float32), 1e-30) if b * _BLOCK < t else 0.0
        likeness.places[b] = (t - 1 - keys[b] % _BLOCK - b * _BLOCK) % MEMORY
    for _ in range(squarings):
        for b in range(_BLOCKS):
            weights[b] *= weights[b]


@summing_op
def recall(recalled: Any, likeness: Any, outcomes: np.ndarray, rows: float) -> None:
    """The mean and the spread of what followed the analogues that are at least `rows` old.

    `outcomes` has what followed each row, at its number modulo MEMORY.
    """
    first = int(min((rows - 1) // _BLOCK, _BLOCKS))
    first += first < _BLOCKS and 1 + likeness.keys[first] % _BLOCK + first * _BLOCK < rows
    weights, followed = likeness.weights[first:], recalled.outcomes[first:]
    for b in range(first, _BLOCKS):
        recalled.outcomes[b] = outcomes[likeness.places[b]]
    total = mean = square = 0.0
    for b in range(len(weights)):
        total += weights[b]
        mean += weights[b] * followed[b]
    share = 1 / total if total > 0 else 0.0
    mean *= share
    for b in range(len(weights)):
        square += weights[b] * (followed[b] - mean) ** 2
    recalled.mean, recalled.spread, recalled.first, recalled.total = mean, math.sqrt(share * square), first, total
    for d in range(DIFFERENCES):
        differences, difference = likeness.differences[d, first:], 0.0
        for b in range(len(weights)):
            difference += weights[b] * differences[b]
        recalled.differences[d] = share * difference


@summing_op
def share_beyond(recalled: Any, likeness: Any, margin: float, sign: float) -> float:
    """Of the analogues just recalled, those whose outcome passed the margin."""
    passed = 0.0
    for b in range(recalled.first, _BLOCKS):
        passed += likeness.weights[b] * (sign * (recalled.outcomes[b] - margin) > 0)
    return passed / recalled.total if recalled.total > 0 else 0.0
