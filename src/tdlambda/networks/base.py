"""What networks share: turning an observation into their input."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import op
from tdlambda.features.base import SPARE_SLOT, Encoding, Features
from tdlambda.networks.point import Point
from tdlambda.numerics.arrays import all_finite, copy

# The rows of the moments: for each input its count, its mean and its summed squared deviations, and a copy of these.
_COUNT, _MEAN, _SQUARES, _KEPT = range(4)


class Inputs(NamedTuple):
    rows: np.ndarray
    moments: np.ndarray
    net: Any


class Network(Features):
    """`standardise` scales each input by its running mean and variance."""

    standardise: bool | None = None

    linear: ClassVar[bool] = False

    def suited(self, streaming: bool, bounded: bool) -> "Network":
        return self.replace(standardise=streaming) if self.standardise is None else self

    def net(self, outputs: int) -> Any:
        """What a `Point` needs."""
        raise NotImplementedError

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        data = Inputs(allocate((SPARE_SLOT + 1, self.size)), np.zeros((2 * _KEPT, self.size)), self.net(outputs))
        learning = (_absorb, _keep, _revert) if self.standardise else ()
        return Encoding(_standardised, as_point, *learning), data

    def lasting(self, data: Inputs) -> dict[str, np.ndarray]:
        return {"count": data.moments[_COUNT], "mean": data.moments[_MEAN], "squares": data.moments[_SQUARES]}


@op
def as_point(data: Inputs, obs: np.ndarray, slot: int) -> Point:
    return Point(data.rows[slot], data.net, slot, 0)


@op
def _standardised(data: Inputs, obs: np.ndarray, slot: int) -> bool:
    for i in range(len(obs)):
        count, mean, squares = data.moments[_COUNT, i], data.moments[_MEAN, i], data.moments[_SQUARES, i]
        deviation = 1.0 if count < 2 else math.sqrt(squares / (count - 1) + 1e-8)
        data.rows[slot, i] = (obs[i] - mean) / deviation
    return all_finite(data.rows[slot])


@op
def _absorb(data: Inputs, obs: np.ndarray, slot: int) -> None:
    count, mean, squares = data.moments[_COUNT], data.moments[_MEAN], data.moments[_SQUARES]
    for i in range(len(obs)):
        surprise = obs[i] - mean[i]
        count[i] += 1
        mean[i] += surprise / count[i]
        squares[i] += surprise * (obs[i] - mean[i])
    _standardised(data, obs, slot)


@op
def _keep(data: Inputs) -> None:
    for row in range(_KEPT):
        copy(data.moments[_KEPT + row], data.moments[row])


@op
def _revert(data: Inputs) -> None:
    for row in range(_KEPT):
        copy(data.moments[row], data.moments[_KEPT + row])
