"""The distributions of an actor's actions: softmax for discrete ones, Gaussian for continuous ones.

Each has a function that draws an action, and one that differentiates ln π and the entropy by the outputs.
"""

import math
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.families.exploration import best_of, drawn_from, softmax
from tdlambda.families.masks import NOW

SCORE, ENTROPY = 1, 2  # rows of the policy's table


@op
def choose_softmax(store: Any, policy: Any, clock: Any, x: Any, mask: Any, q: Any, out: Any, greedy: bool) -> None:
    x.twin(x.row).evaluate(store, 1, q)
    if greedy:
        out[0] = best_of(q, mask)[0]
    else:
        softmax(q, mask, 1.0, policy.table[SCORE])
        out[0] = drawn_from(policy.table[SCORE], mask, policy.rng)


@op
def softmax_gradients(policy: Any, preferences: np.ndarray, action: np.ndarray) -> None:
    score, slope = policy.table[SCORE], policy.table[ENTROPY]
    softmax(preferences, policy.masks.of(NOW), 1.0, score)
    mean = 0.0
    for a in range(len(score)):
        mean += score[a] * preferences[a]
    for a in range(len(score)):
        slope[a] = score[a] * (mean - preferences[a])
        score[a] = (a == action[0]) - score[a]


@op
def _units(bounds: np.ndarray) -> tuple[float, float]:
    """The centre and half-width of an action's range: the outputs work as if it were ±1."""
    low, high = bounds[0], bounds[1]
    return ((low + high) / 2, (high - low) / 2) if high - low < 1e30 else (min(max(0.0, low), high), 1.0)


@op
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value))) + 1e-8


@op
def choose_gaussian(store: Any, policy: Any, clock: Any, x: Any, mask: Any, q: Any, out: Any, greedy: bool) -> None:
    """The outputs are the means, then what softplus turns into the deviations. Actions are clipped."""
    x.twin(x.row).evaluate(store, 1, q)
    for d in range(len(out)):
        bounds = policy.bounds[d]
        centre, unit = _units(bounds)
        drawn = q[d] if greedy else policy.rng.normal(q[d], _softplus(q[len(out) + d]))
        out[d] = min(max(centre + unit * drawn, bounds[0]), bounds[1])


@op
def _hazard(z: float) -> float:
    """The normal density at z, over the chance of exceeding z."""
    if z > 25:
        return z + 1 / z
    return math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(z / math.sqrt(2))


@op
def gaussian_gradients(policy: Any, outputs: np.ndarray, action: np.ndarray) -> None:
    """An action on a bound stands for the whole tail that was clipped to it (Fujita and Maeda, 2018)."""
    score, slope, n = policy.table[SCORE], policy.table[ENTROPY], len(action)
    for d in range(n):
        bounds = policy.bounds[d]
        centre, unit = _units(bounds)
        deviation, gain = _softplus(outputs[n + d]), 1 / (1 + math.exp(-outputs[n + d]))
        z = ((action[d] - centre) / unit - outputs[d]) / deviation
        by_mean, by_deviation = z, z * z - 1
        if not bounds[0] < action[d] < bounds[1]:
            by_mean = _hazard(z) if action[d] >= bounds[1] else -_hazard(-z)
            by_deviation = z * by_mean
        score[d], score[n + d] = by_mean / deviation, by_deviation / deviation * gain
        slope[d], slope[n + d] = 0.0, gain / deviation
