"""A user's own feature map, compiled like the built-in ones."""

import functools
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import guarded_op
from tdlambda.compiler.user_code import adopt
from tdlambda.core import checks
from tdlambda.features.base import MAX_WEIGHTS, Coded, Encoding, Features, coded, dense_view, sparse_view
from tdlambda.numerics.arrays import all_below, all_finite, copy


class CustomFeatures(Features, stored_as="CustomFeatures"):
    """`encode(obs, out)` turns an array of `inputs` numbers into `n` features.

    It fills `out`, which starts as zeros, with the features themselves or, if `active` is given, with that
    many indices of active binary features.
    """

    encode: Callable[..., None] = field(kw_only=False)
    inputs: int
    n: int
    active: int | None = None

    def __post_init__(self) -> None:
        adopt(self.encode)
        checks.count("inputs", self.inputs)
        checks.count("n", self.n, high=MAX_WEIGHTS)
        if self.active is not None:
            checks.count("active", self.active, high=self.n)

    @property
    def sparse(self) -> bool:  # type: ignore[override]
        return self.active is not None

    @property
    def size(self) -> int:
        return int(self.n)

    @property
    def obs_width(self) -> int:
        return self.inputs

    @property
    def squared_norm(self) -> float | None:
        return self.active

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        encoding = Encoding(
            _checked(adopt(self.encode), self.sparse), sparse_view(self.active) if self.active else dense_view
        )
        return encoding, coded(self, np.zeros(self.inputs), self.active or self.n)

    def complaint(self, obs: np.ndarray) -> str | None:
        if complaint := super().complaint(obs):
            return complaint
        out = np.zeros(self.active or self.n, np.int64 if self.sparse else np.float64)
        self.encode(obs.copy(), out)
        bad = out[(out < 0) | (out >= self.n)] if self.sparse else out[~np.isfinite(out)]
        allowed = f"an index from 0 to {self.n - 1}" if self.sparse else "finite"
        return f"{obs} makes {self.encode.__name__} give {bad[0]}, which is not {allowed}" if len(bad) else None


@functools.cache
def _checked(encode: Callable[..., None], sparse: bool) -> Callable[..., bool]:
    @guarded_op
    def checked(data: Coded, obs: np.ndarray, slot: int) -> bool:
        if not all_finite(obs):
            return False
        out = data.rows[slot]
        for i in range(len(out)):
            out[i] = 0
        copy(data.tables, obs)  # the function may change its argument, and obs is the task's state
        encode(data.tables, out)
        return all_below(out, data.block) if sparse else all_finite(out)

    return checked
