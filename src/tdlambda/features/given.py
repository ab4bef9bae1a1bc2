"""Observations that already are features. They are read in place."""

from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features.base import MAX_WEIGHTS, Coded, Encoding, Features, coded
from tdlambda.memory.feature_vectors import Dense, Sparse
from tdlambda.numerics.arrays import all_below


class _Given(Features):
    n: int = field(kw_only=False)

    def __post_init__(self) -> None:
        checks.count("n", self.n, high=MAX_WEIGHTS)

    @property
    def size(self) -> int:
        return int(self.n)


class Vector(_Given, stored_as="Vector"):
    """The observation is the feature vector itself, of `n` numbers."""

    @property
    def obs_width(self) -> int:
        return self.n

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_accept, _as_vector), coded(self)


class Indices(_Given, stored_as="Indices"):
    """The observation lists its active binary features, each in range(n). A repeated index counts twice."""

    sparse = True
    obs_dtype = np.int64

    @property
    def obs_width(self) -> None:
        return None

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_in_range, _as_indices), coded(self)

    def complaint(self, obs: np.ndarray) -> str | None:
        bad = obs[(obs < 0) | (obs >= self.n)]
        return f"has the index {bad[0]}, out of range: indices run from 0 to {self.n - 1}" if len(bad) else None


@op
def _accept(data: Coded, obs: np.ndarray, slot: int) -> bool:
    return True  # NaN and inf show in the value, before anything is learned, at no cost


@op
def _as_vector(data: Coded, obs: np.ndarray, slot: int) -> Dense:
    return Dense(obs, 0)


@op
def _in_range(data: Coded, obs: np.ndarray, slot: int) -> bool:
    return all_below(obs, data.block)


@op
def _as_indices(data: Coded, obs: np.ndarray, slot: int) -> Sparse:
    return Sparse(obs, data.block, 0)
