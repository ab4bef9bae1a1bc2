"""Vectors held in full, for dense features, networks and methods without a trace."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.lanes import allocate, floats, within
from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.memory.stored import fill_from
from tdlambda.numerics.arrays import add_scaled, copy, dot, fill, summed

_SMALLEST_SCALE = 1e-50


@struct
class DenseStore(NamedTuple):
    """Vector k is scales[k] * rows[k], which makes decay O(1). Per-weight arithmetic leaves every scale at 1."""

    rows: np.ndarray
    scales: np.ndarray

    def value(self, k: int, x: Any) -> Any:
        """Vector k · x, or a network's output with those weights."""
        return x.value_in(self, k)

    def scale(self, k: int, rate: Any) -> None:
        scale = self.scales[k] * rate
        if not (within(_SMALLEST_SCALE, abs(scale)) and within(scale, 1 / _SMALLEST_SCALE)):
            _multiply(self.rows[k], scale)
            scale = 1.0
        self.scales[k] = scale

    def add_features(self, k: int, amount: Any, x: Any) -> None:
        x.add_to(self.rows[k], amount / self.scales[k])

    def add_vector(self, k: int, amount: Any, other: int) -> None:
        add_scaled(self.rows[k], 0, amount * self.scales[other] / self.scales[k], self.rows[other])

    def product(self, k: int, other: int) -> Any:
        return self.scales[k] * self.scales[other] * dot(self.rows[k], 0, self.rows[other])

    def replace(self, k: int, x: Any, level: Any) -> None:
        """Set the entries of the active features to `level`."""
        entries, stored = self.rows[k], level / self.scales[k]
        for j in range(len(x.row)):
            i, value = x.entry(j)
            if value != 0:
                entries[np.uintp(i)] = stored

    def assign(self, k: int, other: int) -> None:
        copy(self.rows[k], self.rows[other])
        self.scales[k] = self.scales[other]

    def l1_norm(self, k: int) -> Any:
        return summed(self.rows[k], True) * abs(self.scales[k])

    def reset(self, k: int, start: Any) -> None:
        fill(self.rows[k], start)
        self.scales[k] = 1.0

    def part(self, b: int) -> Any:
        """Store b of a stack."""
        return DenseStore(self.rows[b], self.scales[b])

    # From Python, with any stacking axis first and the lanes last.

    def read(self, k: int) -> np.ndarray:
        return floats(self.rows)[..., k, :, :] * floats(self.scales)[..., k, None, :]

    def write(self, k: int, values: Any) -> None:
        """Only before the first step."""
        floats(self.rows)[..., k, :, :] = values

    def snapshot(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        return {
            f"vectors/{name}/{part}": array
            for k, name in enumerate(names)
            for part, array in (
                ("entries", floats(self.rows)[..., k, :, :]),
                ("scale", floats(self.scales)[..., k, None, :]),
            )
        }

    def restore(self, names: Sequence[str], saved: Any) -> None:
        fill_from(saved, self.snapshot(names))


def dense_store(size: int, vectors: int, stack: tuple[int, ...], lanes: bool) -> DenseStore:
    scales = allocate((*stack, vectors), lanes)
    floats(scales)[...] = 1
    return DenseStore(allocate((*stack, vectors, size), lanes), scales)


@op
def _multiply(values: np.ndarray, scale: Any) -> None:
    for i in range(len(values)):
        scaled = values[i] * scale
        values[i] = 0.0 if within(scaled, 1e-200) else scaled  # arithmetic on subnormals is slow
