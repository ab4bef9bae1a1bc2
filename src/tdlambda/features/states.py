"""Features of numbered states."""

from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features.base import MAX_WEIGHTS, Coded, Encoding, StateFeatures, coded, constant, dense_view, sparse_view
from tdlambda.numerics.arrays import copy


class OneHot(StateFeatures, stored_as="OneHot"):
    """A table: one feature for each of `n` states, numbered from `start`."""

    n: int = field(kw_only=False)
    start: int = 0

    sparse = always_binary = True

    def __post_init__(self) -> None:
        checks.count("n", self.n, high=MAX_WEIGHTS)
        checks.count("start", self.start, low=-(2**61))

    @property
    def states(self) -> range:
        return range(self.start, self.start + self.n)

    @property
    def size(self) -> int:
        return int(self.n)

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_one_hot, sparse_view(1)), coded(self, int(self.start), 1)


class Aggregation(StateFeatures, stored_as="Aggregation"):
    """`n` states that share weights: in `groups` runs of neighbours, or by a list of each state's group."""

    n: int = field(kw_only=False)
    groups: Any = field(kw_only=False)

    sparse = always_binary = True

    def __post_init__(self) -> None:
        checks.count("n", self.n, high=MAX_WEIGHTS)
        if np.ndim(self.groups) == 0:
            checks.count("groups", self.groups, high=self.n)
        elif len(self.groups) != self.n:
            raise ValueError(f"groups lists {len(self.groups)} states, but n is {self.n}")
        else:
            self._normalise("groups", tuple(checks.count("a group", g, 0, self.n) for g in self.groups))

    @property
    def states(self) -> range:
        return range(self.n)

    @property
    def size(self) -> int:
        return max(self.groups) + 1 if isinstance(self.groups, tuple) else int(self.groups)

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        group = self.groups if isinstance(self.groups, tuple) else np.arange(self.n) * self.groups // self.n
        return Encoding(_look_up, sparse_view(1)), coded(self, constant(group, np.int64)[:, None], 1)


class Table(StateFeatures, stored_as="Table"):
    """Row s of `matrix` is the feature vector of state s."""

    matrix: Any = field(kw_only=False)

    def __post_init__(self) -> None:
        self._normalise("matrix", checks.array("matrix", self.matrix, 2))

    @property
    def states(self) -> range:
        return range(len(self.matrix))

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def squared_norm(self) -> float:
        return float(np.square(self.matrix).sum(axis=1).max()) or 1.0

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_look_up, dense_view), coded(self, self.matrix, self.size)


@op
def _one_hot(data: Coded, obs: np.ndarray, slot: int) -> bool:
    index = obs[0] - data.tables
    inside = 0 <= index < data.block
    data.rows[slot, 0] = index if inside else 0
    return inside


@op
def _look_up(data: Coded, obs: np.ndarray, slot: int) -> bool:
    if not 0 <= obs[0] < len(data.tables):
        return False
    copy(data.rows[slot], data.tables[obs[0]])
    return True
