"""A compiled network: any list of layers."""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import window
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import subroutine
from tdlambda.compiler.structs import struct
from tdlambda.networks.base import Network
from tdlambda.networks.layers import chain_of, room_for
from tdlambda.networks.point import SLOTS
from tdlambda.numerics.arrays import copy


class LayeredNetwork(Network):
    """A subclass gives `layers`. The flat weight vector holds each layer's weights in turn."""

    def layers(self, outputs: int) -> list[Any]:
        raise NotImplementedError

    def weight_shape(self, outputs: int) -> tuple[int, ...]:
        return (sum(layer.n_weights() for layer in self.layers(outputs)),)

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        sparsity = getattr(self, "sparsity", None) or 0.0
        return np.concatenate([layer.first_weights(rng, sparsity) for layer in self.layers(outputs)])

    def silenced(self, weights: np.ndarray, outputs: int) -> np.ndarray:
        last = self.layers(outputs)[-1].n_weights()
        return np.r_[weights[: len(weights) - last], np.zeros(last)]

    def net(self, outputs: int) -> "_Net":
        layers = self.layers(outputs)
        length = sum(map(room_for, (self.size, *(layer.outputs for layer in layers))))
        return _Net(chain_of(layers), allocate((SLOTS + 1, length)), self.size, outputs)


@struct
class _Net(NamedTuple):
    chain: Any
    tapes: np.ndarray  # one for each slot, and last one for the errors
    inputs: int
    outputs: int

    def forward(self, slot: int, weights: np.ndarray, scale: float, row: np.ndarray) -> None:
        copy(self.tapes[slot], row)
        _forward(self.chain, weights, scale, self.tapes[slot], self.inputs)

    def output(self, slot: int, j: int) -> Any:
        return self.tapes[slot, np.uintp(self.tapes.shape[1] - room_for(self.outputs) + j)]

    def seed(self, j: int, share: float) -> None:
        self.tapes[SLOTS, np.uintp(self.tapes.shape[1] - room_for(self.outputs) + j)] = share

    def backward(self, slot: int, weights: np.ndarray, scale: float, gradient: np.ndarray) -> None:
        _backward(self.chain, weights, scale, self.tapes[slot], self.inputs, self.tapes[SLOTS], gradient)


@subroutine
def _forward(chain: Any, weights: Any, scale: float, tape: Any, width: int) -> None:
    chain.forward(weights, scale, tape, width)


@subroutine
def _backward(chain: Any, weights: Any, scale: float, tape: Any, width: int, errors: Any, gradient: Any) -> None:
    chain.backward(weights, scale, tape, width, errors, window(errors, 0, 0), gradient)
