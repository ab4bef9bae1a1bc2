"""A network at one input, in the place of a feature vector."""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.structs import struct
from tdlambda.features.base import SPARE_SLOT

_RULES_SLOT = SPARE_SLOT + 1
SLOTS = _RULES_SLOT + 1


@struct
class Point(NamedTuple):
    """Its methods are those of `Sparse`. Each slot keeps the activations of its latest forward pass.

    `net` has so many `outputs`; `forward(slot, weights, scale, row)`, and then `output(slot, j)`; and `seed(j, share)`
    for each output, and then `backward(slot, weights, scale, gradient)`, which adds the gradient of that mixture.
    """

    row: np.ndarray
    net: Any
    slot: int
    output: int

    def at(self, output: int) -> Any:
        return Point(self.row, self.net, self.slot, output)

    def twin(self, row: np.ndarray) -> Any:
        return Point(row, self.net, SPARE_SLOT, 0)

    def aside(self) -> Any:
        """The same point, for a rule to evaluate without disturbing the step's own activations."""
        return Point(self.row, self.net, _RULES_SLOT, self.output)

    def evaluate(self, store: Any, k: int, out: np.ndarray) -> None:
        self.net.forward(self.slot, store.rows[k], store.scales[k], self.row)
        for output in range(len(out)):
            out[output] = self.net.output(self.slot, output)

    def value_in(self, store: Any, k: int) -> Any:
        self.net.forward(self.slot, store.rows[k], store.scales[k], self.row)
        return self.net.output(self.slot, self.output)

    def value_with(self, other: Any, store: Any) -> tuple[float, float]:
        return self.value_in(store, 0), other.value_in(store, 0)

    def add_gradient(self, store: Any, weights: int, k: int, amount: float) -> None:
        """To vector k. The slot must have been run with the vector `weights`, or with what that is a copy of."""
        for output in range(self.net.outputs):
            self.net.seed(output, amount / store.scales[k] if output == self.output else 0.0)
        self.net.backward(self.slot, store.rows[weights], store.scales[weights], store.rows[k])

    def add_gradients(self, store: Any, weights: int, k: int, amount: float, shares: np.ndarray) -> None:
        for output in range(self.net.outputs):
            self.net.seed(output, amount / store.scales[k] * shares[output])
        self.net.backward(self.slot, store.rows[weights], store.scales[weights], store.rows[k])
