"""A multilayer perceptron."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.core.pieces import added_later
from tdlambda.features.base import Encoding
from tdlambda.networks.base import Inputs, as_point
from tdlambda.networks.erdos_renyi import erdos_renyi_weights
from tdlambda.networks.layered import LayeredNetwork
from tdlambda.networks.layers import LayerNorm, LeakyReLU, Linear

STARTS = ("per-unit", "erdos-renyi")


class MLP(LayeredNetwork, stored_as="MLP"):
    """Hidden layers of Linear, LayerNorm (with no learned scale or shift) and LeakyReLU(0.01), then Linear.

    `train` fills in `inputs`. With `one_hot`, the observation is a state number in range(inputs). Weights
    start as U(±1/√fan_in), with the share `sparsity` of each unit's inputs zeroed: by default 0.9 for the
    Stream methods, and 0 for the others. With `start="erdos-renyi"` it is a share of all the layers together,
    by default 0.95, and narrow layers keep more than wide ones. The flat weight vector holds, layer by layer, a
    [fan_in, fan_out] matrix and then the biases.
    """

    inputs: int | None = field(default=None, kw_only=False)
    hidden: tuple[int, ...] = (128, 128)
    sparsity: float | None = None
    one_hot: bool = False
    standardise: bool = True
    start: str | None = added_later()

    def __post_init__(self) -> None:
        if self.inputs is not None:
            checks.count("inputs", self.inputs)
        widths = np.atleast_1d(self.hidden).tolist()
        self._normalise("hidden", tuple(checks.count("a hidden layer's width", n, 2) for n in widths))
        if self.sparsity is not None:
            checks.fraction("sparsity", self.sparsity)
        if self.start is not None:
            checks.choice("start", self.start, STARTS)

    def suited(self, streaming: bool, bounded: bool) -> "MLP":
        """A layer that starts at zero has huge first gradients, which only a bounded step can take."""
        usual = 0.95 if self.start == "erdos-renyi" else 0.9 if streaming and bounded else 0.0
        return self.replace(sparsity=usual) if self.sparsity is None else self

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> "MLP":
        if self.inputs is not None:
            return self
        return self.replace(inputs=states or math.prod(shape), one_hot=states is not None)

    @property
    def size(self) -> int:
        if self.inputs is None:
            raise ValueError("outside train, say how many inputs the network has, as in td.MLP(4)")
        return int(self.inputs)

    @property
    def obs_width(self) -> int:
        return 1 if self.one_hot else self.size

    def complaint(self, obs: np.ndarray) -> str | None:
        if self.one_hot and obs[0] not in range(self.size):
            return f"is state {obs[0]:g}, out of range: states run from 0 to {self.size - 1}"
        return super().complaint(obs)

    def layers(self, outputs: int) -> list[Any]:
        layers, inputs = list[Any](), self.size
        for width in self.hidden:
            layers += [Linear(inputs, width), LayerNorm(width), LeakyReLU(width)]
            inputs = width
        return [*layers, Linear(inputs, outputs)]

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        if self.start == "erdos-renyi":
            return erdos_renyi_weights(self.layers(outputs), self.sparsity or 0.0, rng)
        return super().first_weights(outputs, rng)

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        encoding, data = super().compile(outputs)
        return Encoding(_one_hot, as_point) if self.one_hot else encoding, data

    def scaler(self, data: Inputs) -> tuple[np.ndarray, np.ndarray] | None:
        return None if self.one_hot else super().scaler(data)


@op
def _one_hot(data: Inputs, obs: np.ndarray, slot: int) -> bool:
    row, found = data.rows[slot], False
    for i in range(len(row)):
        row[i] = obs[0] == i
        found |= obs[0] == i
    return found
