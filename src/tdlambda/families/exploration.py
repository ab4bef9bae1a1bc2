"""How actions are drawn from their values: ε-greedy, or by a softmax."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import select
from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.numerics.schedule import Ramp, ramp_of


@op
def best_of(q: np.ndarray, mask: Any) -> tuple[int, int]:
    """The first greedy action, and how many tie with it, itself included."""
    best, first, ties = q[mask.nth(0)], 0, 0
    for action in range(1, len(q)):  # with no branch on a value, which could not be predicted
        best = select(mask.allows(action) & (q[action] > best), q[action], best)
    for action in range(len(q)):
        ties += mask.allows(action) & (q[action] == best)
        first += ties == 0
    return (first, ties) if ties else (mask.nth(0), 1)  # NaN equals nothing


@op
def any_greedy(q: np.ndarray, mask: Any, rng: Any) -> int:
    action, ties = best_of(q, mask)
    if ties > 1:
        best = q[action]
        for _ in range(rng.integers(ties)):
            action += 1
            while q[action] != best or not mask.allows(action):
                action += 1
    return action


@op
def epsilon_greedy(q: np.ndarray, mask: Any, epsilon: float, out: np.ndarray) -> None:
    first, ties = best_of(q, mask)
    anyone, greedy = epsilon / mask.count(len(q)), (1 - epsilon) / ties
    for action in range(len(q)):
        out[action] = anyone + greedy * (q[action] == q[first]) if mask.allows(action) else 0.0


@op
def softmax(q: np.ndarray, mask: Any, temperature: float, out: np.ndarray) -> None:
    highest, total = q[best_of(q, mask)[0]], 0.0
    for action in range(len(out)):
        out[action] = math.exp((q[action] - highest) / temperature) if mask.allows(action) else 0.0
        total += out[action]
    for action in range(len(out)):
        out[action] /= total


@op
def drawn_from(chances: np.ndarray, mask: Any, rng: Any) -> int:
    last, action, left = mask.nth(mask.count(len(chances)) - 1), 0, rng.random() - chances[0]
    while (left >= 0 or not mask.allows(action)) and action < last:
        action += 1
        left -= chances[action]
    return action


@struct
class EpsilonGreedy(NamedTuple):
    epsilon: Ramp

    def chances(self, q: np.ndarray, mask: Any, clock: Any, out: np.ndarray) -> None:
        epsilon_greedy(q, mask, self.epsilon.at(clock), out)

    def explore(self, q: np.ndarray, mask: Any, clock: Any, rng: Any, scratch: np.ndarray) -> int:
        """An action, or -1 to take a greedy one."""
        epsilon = self.epsilon.at(clock)
        if epsilon > 0 and rng.random() < epsilon:
            return mask.nth(rng.integers(mask.count(len(q))))
        return -1


@struct
class Softmax(NamedTuple):
    temperature: Ramp

    def chances(self, q: np.ndarray, mask: Any, clock: Any, out: np.ndarray) -> None:
        softmax(q, mask, max(self.temperature.at(clock), 1e-300), out)

    def explore(self, q: np.ndarray, mask: Any, clock: Any, rng: Any, scratch: np.ndarray) -> int:
        self.chances(q, mask, clock, scratch)
        return drawn_from(scratch, mask, rng)


def exploration_of(settings: Any) -> EpsilonGreedy | Softmax:
    if settings.temperature is None:
        return EpsilonGreedy(ramp_of(settings.epsilon))
    return Softmax(ramp_of(settings.temperature))
