"""Random numbers in compiled code: SplitMix64, whose whole state is one integer."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@op
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * MULTIPLIERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * MULTIPLIERS[1]
    return bits ^ (bits >> np.uint64(31))


@op
def stream(seed: Any, run: Any, number: Any) -> Any:
    """The first state of one of a run's independent streams."""
    return _scramble(_scramble(_scramble(np.uint64(seed) + GOLDEN) + np.uint64(run)) + np.uint64(number))


@struct
class Random(NamedTuple):
    """The part of `numpy.random.Generator` that tasks use, so that their code also runs uncompiled."""

    state: np.ndarray

    def random(self) -> float:
        self.state[0] += GOLDEN
        return np.int64(_scramble(self.state[0]) >> np.uint64(11)) * 2.0**-53

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def integers(self, high: int) -> int:
        return int(self.random() * high)

    def normal(self, loc: float, scale: float) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return loc + scale * radius * math.cos(2 * math.pi * self.random())


def seeded(seed: int, run: int, number: int) -> Random:
    with np.errstate(over="ignore"):
        return Random(np.array([stream(seed, run, number)], np.uint64))
