"""The constant feature."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.features.base import Coded, Encoding, Features, coded, sparse_view


class Bias(Features, stored_as="Bias"):
    """One feature that is always 1, whatever the observation: `td.Vector(4) + td.Bias()`."""

    sparse = always_binary = True

    @property
    def size(self) -> int:
        return 1

    @property
    def obs_width(self) -> None:
        return None

    @property
    def squared_norm(self) -> float:
        return 1.0

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_accept, sparse_view(1)), coded(self, None, 1)

    def complaint(self, obs: np.ndarray) -> None:
        return None


@op
def _accept(data: Coded, obs: np.ndarray, slot: int) -> bool:
    return True  # every slot holds the index 0 from the start
