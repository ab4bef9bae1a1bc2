"""Linear feature vectors in compiled code.

A weight vector holds one block of weights for each action (or other output), and a feature vector points at one block.
"""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.numerics.arrays import add_scaled, dot, two_dots

LISTED = -1


@op
def _each_output(x: Any, store: Any, k: int, out: np.ndarray) -> None:
    for output in range(len(out)):
        out[output] = store.value(k, x.at(output))


@struct
class Sparse(NamedTuple):
    """Binary features, as the indices of the active ones. A repeated index counts twice."""

    row: np.ndarray
    block: int
    offset: int

    def at(self, output: int) -> Any:
        """x(S, a)."""
        return Sparse(self.row, self.block, output * self.block)

    def twin(self, row: np.ndarray) -> Any:
        """A vector of this kind over `row`, to evaluate without disturbing this one."""
        return Sparse(row, self.block, 0)

    def evaluate(self, store: Any, k: int, out: np.ndarray) -> None:
        """out[a] = the value of x(S, a) under the weights k, for every a."""
        _each_output(self, store, k, out)

    def value_with(self, other: Any, store: Any) -> tuple[Any, Any]:
        """w·x and w·other."""
        return store.value(0, self), store.value(0, other)

    def squared_norm(self) -> float:
        return float(len(self.row))

    def entry(self, j: int) -> tuple[int, float]:
        """The place among the weights, and the value, of feature j < len(row).

        Here the value is a constant, so a store's multiplications by it compile to nothing.
        """
        return self.offset + self.row[j], 1.0

    def value_in(self, store: Any, k: int) -> Any:
        """For a dense store, as is `add_to`."""
        entries, total = store.rows[k], 0.0
        for j in range(len(self.row)):
            total += entries[np.uintp(self.offset + self.row[j])]
        return store.scales[k] * total

    def add_to(self, entries: np.ndarray, amount: Any) -> None:
        for j in range(len(self.row)):
            entries[np.uintp(self.offset + self.row[j])] += amount


@struct
class Mixed(NamedTuple):
    """Sparse binary features beside a few real-valued ones; its methods are those of `Sparse`.

    Where `places` has `LISTED`, `row` has the index of an active binary feature. Elsewhere `places` has the index,
    and `row` the value. So all that varies is in one row, which histories and hordes copy as they do any other.
    """

    row: np.ndarray
    places: np.ndarray
    block: int
    offset: int

    def at(self, output: int) -> Any:
        return Mixed(self.row, self.places, self.block, output * self.block)

    def twin(self, row: np.ndarray) -> Any:
        return Mixed(row, self.places, self.block, 0)

    def evaluate(self, store: Any, k: int, out: np.ndarray) -> None:
        _each_output(self, store, k, out)

    def value_with(self, other: Any, store: Any) -> tuple[Any, Any]:
        return store.value(0, self), store.value(0, other)

    def squared_norm(self) -> float:
        total = 0.0
        for j in range(len(self.row)):
            total += self.entry(j)[1] ** 2
        return total

    def entry(self, j: int) -> tuple[int, float]:
        if self.places[j] == LISTED:
            return self.offset + int(self.row[j]), 1.0
        return self.offset + self.places[j], self.row[j]

    def value_in(self, store: Any, k: int) -> Any:
        entries, total = store.rows[k], 0.0
        for j in range(len(self.row)):
            i, value = self.entry(j)
            total += entries[np.uintp(i)] * value
        return store.scales[k] * total

    def add_to(self, entries: np.ndarray, amount: Any) -> None:
        for j in range(len(self.row)):
            i, value = self.entry(j)
            entries[np.uintp(i)] += amount * value


@struct
class Dense(NamedTuple):
    """Real-valued features; its methods are those of `Sparse`."""

    row: np.ndarray
    offset: int

    def at(self, output: int) -> Any:
        return Dense(self.row, output * len(self.row))

    def twin(self, row: np.ndarray) -> Any:
        return Dense(row, 0)

    def evaluate(self, store: Any, k: int, out: np.ndarray) -> None:
        _each_output(self, store, k, out)

    def value_with(self, other: Any, store: Any) -> tuple[Any, Any]:
        first, second = two_dots(store.rows[0], self.offset, self.row, other.row)  # one pass over w serves both
        return store.scales[0] * first, store.scales[0] * second

    def squared_norm(self) -> float:
        return dot(self.row, 0, self.row)

    def entry(self, j: int) -> tuple[int, float]:
        return self.offset + j, self.row[j]

    def value_in(self, store: Any, k: int) -> Any:
        return store.scales[k] * dot(store.rows[k], self.offset, self.row)

    def add_to(self, entries: np.ndarray, amount: Any) -> None:
        add_scaled(entries, self.offset, amount, self.row)
