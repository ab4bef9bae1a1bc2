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
LARGEST_STANDARDISED = 10.0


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

    @property
    def has_hidden_units(self) -> bool:
        return True

    def weights_for_run(self, run: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
        """What one weight vector starts from, in the run of this number."""
        return self.first_weights(outputs, rng)

    def silenced(self, weights: np.ndarray, outputs: int) -> np.ndarray:
        """A copy of `weights` with the output layer zeroed, so that every output is exactly 0."""
        raise NotImplementedError

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        data = Inputs(allocate((SPARE_SLOT + 1, self.size)), np.zeros((2 * _KEPT, self.size)), self.net(outputs))
        if not self.standardise:
            return Encoding(_as_given, as_point), data
        return Encoding(_standardised, as_point, _absorb, _keep, _revert), data

    def scaler(self, data: Inputs) -> tuple[np.ndarray, np.ndarray] | None:
        """Each input's mean and deviation as they are now, if the inputs are standardised."""
        if not self.standardise:
            return None
        return data.moments[_MEAN].copy(), np.array([_deviation(*each) for each in data.moments[:_KEPT].T.tolist()])

    def lasting(self, data: Inputs) -> dict[str, np.ndarray]:
        return {"count": data.moments[_COUNT], "mean": data.moments[_MEAN], "squares": data.moments[_SQUARES]}


@op
def as_point(data: Inputs, obs: np.ndarray, slot: int) -> Point:
    return Point(data.rows[slot], data.net, slot, 0)


@op
def _as_given(data: Inputs, obs: np.ndarray, slot: int) -> bool:
    copy(data.rows[slot], obs)
    return all_finite(obs)


@op
def _deviation(count: float, mean: float, squares: float) -> float:
    """The 1e-8 would drown an input whose size is below 1e-3, so there it fades, with that size's fourth power."""
    if count < 2:
        return 1.0
    variance = squares / (count - 1)
    mean_square = mean * mean + variance
    return math.sqrt(variance + min(1e-8, 1e4 * mean_square * mean_square + 1e-60))  # never 0, even in float32


@op
def _standardised(data: Inputs, obs: np.ndarray, slot: int) -> bool:
    for i in range(len(obs)):
        count, mean, squares = data.moments[_COUNT, i], data.moments[_MEAN, i], data.moments[_SQUARES, i]
        distance = (obs[i] - mean) / _deviation(count, mean, squares)
        data.rows[slot, i] = min(max(distance, -LARGEST_STANDARDISED), LARGEST_STANDARDISED)
    return all_finite(obs)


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
