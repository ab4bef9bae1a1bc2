"""The simplest model of a target: each row it goes some share of the way back to one of its averages.

It is fitted to single steps, of which even a short log has many, so it is what a prediction falls back on. The same
fits tell whether the target is anything but a random walk.
"""

import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.levels import USUAL_SPANS
from tdlambda.forecast.records import clipped, faded, record, vector
from tdlambda.forecast.signals import SPANS

_SPANS = (*SPANS[1:], *USUAL_SPANS)
_AVERAGES = len(_SPANS)
_LAST_CHANGE, _DRIFT, _CLUES = range(_AVERAGES, _AVERAGES + 3)
_PRIOR = tuple(0.7 * math.log(span) for span in _SPANS)  # of two averages that fit alike, the slower is less noisy
_MEMORY_ROWS = 3000.0
_CHANCE_GAIN, _CLEAR_GAIN = 4.0, 7.0  # in log likelihood over a random walk
_MANY_CLUES = 1.0  # what the best of them all gains by chance

REVERSION = record(
    "moves squares "  # the changes that were not 0, and the sum of their squares
    "belief "  # that it goes back to an average at all
    "walk",  # 1 while nothing has foretold the next change, falling to 0 as something clearly does
    clues=vector(_CLUES), agreements=vector(_CLUES), energies=vector(_CLUES),
    pulls=vector(_AVERAGES), weights=vector(_AVERAGES),
)  # fmt: skip


@deferred_subroutine
def follow_reversion(r: Any, levels: Any, signal: Any) -> None:
    change, size = signal.change, math.sqrt(signal.squares[0])
    keep, importance = 1 - (change != 0) / _MEMORY_ROWS, 1 / size**2 if size > 0 else 0.0
    r.moves, r.squares = keep * r.moves + (change != 0), keep * r.squares + importance * change**2
    information, strongest = r.moves / r.squares / 2 if r.squares > 0 else 0.0, 0.0
    for k in range(_CLUES):
        r.agreements[k] = faded(r.agreements[k], keep) + importance * r.clues[k] * change
        r.energies[k] = faded(r.energies[k], keep) + importance * r.clues[k] ** 2
        strongest = max(strongest, information * r.agreements[k] ** 2 / (r.energies[k] + 1e-9))
    r.walk = 1 - _belief(strongest - _MANY_CLUES)
    _weigh_averages(r, information)
    for k in range(1, len(SPANS)):
        r.clues[k - 1] = signal.means[k] - signal.level
    for k in range(len(USUAL_SPANS)):
        r.clues[len(SPANS) - 1 + k] = levels.usual[k] - signal.level
    r.clues[_LAST_CHANGE], r.clues[_DRIFT] = change, size


@op
def _weigh_averages(r: Any, information: float) -> None:
    """By their likelihoods. The weights add up to the belief."""
    weights, best, total = r.weights, 0.0, 0.0
    for k in range(_AVERAGES):
        r.pulls[k] = pull = clipped(r.agreements[k] / (r.energies[k] + 1e-9), 0.0, 1.0)
        weights[k] = information * pull * (2 * r.agreements[k] - pull * r.energies[k])
        best = max(best, weights[k])
    for k in range(_AVERAGES):
        weights[k] = math.exp(weights[k] - best + _PRIOR[k]) if weights[k] > best - 12 and best > _CHANCE_GAIN else 0.0
        total += weights[k]
    r.belief = _belief(best)
    for k in range(_AVERAGES if total else 0):
        weights[k] *= r.belief / total


@op
def _belief(gain: float) -> float:
    return clipped((gain - _CHANCE_GAIN) / (_CLEAR_GAIN - _CHANCE_GAIN), 0.0, 1.0)


@op
def reversion_over(r: Any, gamma: float, rows: float, shift: float) -> float:
    """The change that it expects over so many rows, each discounted by `gamma`, with the averages moved by `shift`."""
    change = 0.0
    for k in range(_AVERAGES):
        if r.weights[k]:
            left = gamma * (1 - r.pulls[k]) * (1 - 1 / _SPANS[k])  # of the gap, which the average closes too
            share = r.pulls[k] * (1 - (left**rows if rows < math.inf else 0.0)) / (1 - left)
            change += r.weights[k] * share * (r.clues[k] + shift)
    return change
