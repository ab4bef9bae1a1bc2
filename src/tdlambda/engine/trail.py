"""Where the user's last transition arrived, to tell whether the next one starts there.

A trace must not run on across a gap. `mark` holds that observation, after a first number that is 0 until there is one.
"""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import after, window
from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.features import Indices
from tdlambda.features.base import Features
from tdlambda.numerics.arrays import copy


@struct
class _OfRows(NamedTuple):
    mark: np.ndarray

    def same(self, one: np.ndarray, other: np.ndarray) -> bool:
        differ = False
        for i in range(len(self.mark) - 1):
            differ |= (one[i] < other[i]) | (one[i] > other[i])  # a number that no feature reads may be NaN
        return not differ

    def is_at(self, obs: np.ndarray) -> bool:
        return self.mark[0] == 0 or self.same(after(self.mark, 1), obs)

    def move_to(self, obs: np.ndarray) -> None:
        self.mark[0] = 1
        copy(after(self.mark, 1), window(obs, 0, len(self.mark) - 1))


@struct
class _OfIndices(NamedTuple):
    """Lists of any length, in any order, are known by a digest."""

    mark: np.ndarray

    def same(self, one: np.ndarray, other: np.ndarray) -> bool:
        return _digest(one) == _digest(other)

    def is_at(self, obs: np.ndarray) -> bool:
        return self.mark[0] == 0 or self.mark[1] == _digest(obs)

    def move_to(self, obs: np.ndarray) -> None:
        self.mark[0], self.mark[1] = 1, _digest(obs)


@op
def _digest(indices: np.ndarray) -> float:
    total = 0
    for j in range(len(indices)):
        bits = (indices[j] + 1) * 0x5851F42D4C957F2D
        total += bits ^ (bits >> 29)
    return float(total & (2**52 - 1))


def trail_for(features: Features) -> Any:
    return _OfIndices(np.zeros(2)) if isinstance(features, Indices) else _OfRows(np.zeros(1 + features.least_width))
