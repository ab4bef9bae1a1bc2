"""The Fourier basis (Konidaris, Osentoski and Thomas, 2011)."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features.base import Coded, Encoding, Features, Limits, coded, constant, dense_view
from tdlambda.numerics.arrays import all_finite

_MOST_FEATURES = 10_000_000


class Fourier(Features, stored_as="Fourier"):
    """cos(π c·s) for every c in {0, ..., order}^dimensions, with s scaled by `bounds` and clipped to [0, 1].

    The last dimension's coefficient varies fastest.
    """

    bounds: Any = field(kw_only=False)
    order: int = 3

    can_be_binary = False

    def __post_init__(self) -> None:
        self._normalise("bounds", checks.bounds(self.bounds))
        self._normalise("order", checks.count("order", self.order))
        if self.size > _MOST_FEATURES:
            raise ValueError(f"(order + 1)^dimensions is over {_MOST_FEATURES:,}; use td.Tiles or td.MLP")

    @property
    def size(self) -> int:
        return int((self.order + 1) ** len(self.bounds))

    @property
    def obs_width(self) -> int:
        return len(self.bounds)

    @property
    def squared_norm(self) -> float:
        return float(self.size)

    @property
    def limits(self) -> Limits:
        return self.bounds

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        tables = constant(self.bounds), self.order, np.zeros(self.size)
        return Encoding(_encode, dense_view), coded(self, tables, self.size)


@op
def _encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
    """Raising a coefficient by one rotates (cos, sin), so a dimension needs only one cosine."""
    if not all_finite(obs):
        return False
    (bounds, order, sines), cosines = data.tables, data.rows[slot]
    cosines[0], sines[0], known = 1.0, 0.0, 1
    for d in range(len(obs) - 1, -1, -1):
        angle = math.pi * min(max((obs[d] - bounds[d, 0]) / (bounds[d, 1] - bounds[d, 0]), 0.0), 1.0)
        step_cos, step_sin, cos, sin = math.cos(angle), math.sin(angle), 1.0, 0.0
        for coefficient in range(1, order + 1):
            cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
            for i in range(known):
                new = np.uintp(coefficient * known + i)
                cosines[new], sines[new] = (cosines[i] * cos - sines[i] * sin, sines[i] * cos + cosines[i] * sin)
        known *= order + 1
    return True
