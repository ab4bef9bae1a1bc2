"""Layers, each with its forward and its backward pass, and the chain that composes them.

A layer gets its own part of the flat weights, which are to be multiplied by `scale`. `y` is its output, with one more
cell after it, `note`, to keep a number for the backward pass. That pass turns the error at the output, `dy`, into the
error at the input, `dx`, which is empty for the first layer. It adds to `gradient`, which may be `weights` itself, so
it reads each weight before it writes there.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.intrinsics import after, window
from tdlambda.compiler.ops import op, subroutine
from tdlambda.compiler.structs import struct
from tdlambda.numerics.arrays import add_scaled, copy, dot, summed

LEAK = 0.01
NORM_EPSILON = 1e-5


@struct
class Linear(NamedTuple):
    """Its weights are an [inputs, outputs] matrix, and then the biases."""

    inputs: int
    outputs: int

    def n_weights(self) -> int:
        return (self.inputs + 1) * self.outputs

    def matrix_shape(self) -> tuple[int, int]:
        return self.inputs, self.outputs

    def first_weights(self, rng: np.random.Generator, sparsity: float) -> np.ndarray:
        """U(±1/√inputs), with the share `sparsity` of each unit's inputs zeroed."""
        matrix = rng.uniform(-1, 1, (self.inputs, self.outputs)) / math.sqrt(self.inputs)
        rank = rng.random(matrix.shape).argsort(axis=0)
        return np.r_[np.where(rank < math.ceil(sparsity * self.inputs), 0, matrix).ravel(), np.zeros(self.outputs)]

    def forward(self, weights: Any, scale: float, x: Any, y: Any, note: Any) -> None:
        _times_matrix(y, x, weights, scale)

    def backward(self, weights: Any, scale: float, x: Any, y: Any, note: Any, dy: Any, dx: Any, gradient: Any) -> None:
        _through_matrix(weights, scale, dy, dx)
        _add_outer_product(gradient, x, dy)


@subroutine
def _times_matrix(y: Any, x: Any, weights: Any, scale: float) -> None:
    """Four rows at a time, so that `y` is read and written a quarter as often."""
    assume_no_overlap()
    n, width = len(x), len(y)
    copy(y, window(weights, n * width, width))
    for i in range(0, n - 3, 4):
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        for j in range(width):
            at = i * width + j
            y[j] += (a * weights[np.uintp(at)] + b * weights[np.uintp(at + width)]) + (
                c * weights[np.uintp(at + 2 * width)] + d * weights[np.uintp(at + 3 * width)]
            )
    for i in range(n - n % 4, n):
        add_scaled(y, 0, x[i], window(weights, i * width, width))
    for j in range(width):
        y[j] *= scale


@subroutine
def _through_matrix(weights: Any, scale: float, dy: Any, dx: Any) -> None:
    assume_no_overlap()
    for i in range(len(dx)):
        dx[i] = dot(weights, i * len(dy), dy) * scale


@subroutine
def _add_outer_product(gradient: Any, x: Any, dy: Any) -> None:
    assume_no_overlap()
    for i in range(len(x)):
        if x[i] != 0:
            add_scaled(gradient, i * len(dy), x[i], dy)
    add_scaled(gradient, len(x) * len(dy), 1.0, dy)


@op
def _no_weights(layer: Any) -> int:
    return 0


def _none_at_first(layer: Any, rng: np.random.Generator, sparsity: float) -> np.ndarray:
    return np.zeros(0)


@struct
class LayerNorm(NamedTuple):
    """With no learned scale or shift. Its note is 1/deviation."""

    outputs: int

    n_weights, first_weights = _no_weights, _none_at_first  # type: ignore[misc]

    def forward(self, weights: Any, scale: float, x: Any, y: Any, note: Any) -> None:
        _normalise(x, y, note)

    def backward(self, weights: Any, scale: float, x: Any, y: Any, note: Any, dy: Any, dx: Any, gradient: Any) -> None:
        _through_norm(y, note[0], dy, dx)


@subroutine
def _normalise(x: Any, y: Any, note: Any) -> None:
    assume_no_overlap()
    mean = summed(x, False) / len(x)
    for j in range(len(y)):
        y[j] = x[j] - mean
    spread = note[0] = 1 / math.sqrt(dot(y, 0, y) / len(y) + NORM_EPSILON)
    for j in range(len(y)):
        y[j] *= spread


@subroutine
def _through_norm(y: Any, spread: float, dy: Any, dx: Any) -> None:
    assume_no_overlap()
    mean, slope = summed(dy, False) / len(dy), dot(y, 0, dy) / len(dy)
    for i in range(len(dx)):
        dx[i] = spread * (dy[i] - mean - slope * y[i])


@struct
class LeakyReLU(NamedTuple):
    outputs: int

    n_weights, first_weights = _no_weights, _none_at_first  # type: ignore[misc]

    def forward(self, weights: Any, scale: float, x: Any, y: Any, note: Any) -> None:
        for j in range(len(y)):
            y[j] = max(x[j], LEAK * x[j])

    def backward(self, weights: Any, scale: float, x: Any, y: Any, note: Any, dy: Any, dx: Any, gradient: Any) -> None:
        for i in range(len(dx)):
            dx[i] = dy[i] * (1.0 if x[i] > 0 else LEAK)


@op
def room_for(width: int) -> int:
    """On a tape: so many numbers and a note, in whole cache lines."""
    return (width + 8) & ~7


@struct
class Chain(NamedTuple):
    """A layer, and the chain of those after it. A tape holds the input, of `width`, and then each layer's output."""

    layer: Any
    rest: Any

    def forward(self, weights: Any, scale: float, tape: Any, width: int) -> None:
        layer, later = self.layer, after(tape, room_for(width))
        layer.forward(
            weights, scale, window(tape, 0, width), window(later, 0, layer.outputs), after(later, layer.outputs)
        )
        self.rest.forward(after(weights, layer.n_weights()), scale, later, layer.outputs)

    def backward(self, weights: Any, scale: float, tape: Any, width: int, errors: Any, dx: Any, gradient: Any) -> None:
        """`errors` is laid out as the tape is, and holds the error at the last output."""
        layer, own = self.layer, self.layer.n_weights()
        later, later_errors = after(tape, room_for(width)), after(errors, room_for(width))
        x, y, dy = window(tape, 0, width), window(later, 0, layer.outputs), window(later_errors, 0, layer.outputs)
        self.rest.backward(after(weights, own), scale, later, layer.outputs, later_errors, dy, after(gradient, own))
        layer.backward(weights, scale, x, y, after(later, layer.outputs), dy, dx, gradient)


@struct
class _End(NamedTuple):
    def forward(self, weights: Any, scale: float, tape: Any, width: int) -> None:
        pass

    def backward(self, weights: Any, scale: float, tape: Any, width: int, errors: Any, dx: Any, gradient: Any) -> None:
        pass


def chain_of(layers: Sequence[Any]) -> Any:
    return Chain(layers[0], chain_of(layers[1:])) if layers else _End()
