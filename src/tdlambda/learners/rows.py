"""The one way in for many transitions: checking their columns, and cutting them into slices of matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.core.pacing import Pace
from tdlambda.features.base import Features, as_array


def numbers(name: str, value: Any) -> np.ndarray:
    array = as_array(value)
    if array.dtype.kind == "O":  # None marks a next action that does not exist
        array = np.asarray(np.where(np.equal(array, None), np.nan, array).tolist())  # type: ignore[call-overload]
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numeric, got {value!r:.80}")
    return array


def column(name: str, value: Any, *shapes: tuple[int, ...]) -> np.ndarray:
    """`value` as numbers, in one of these shapes."""
    array = numbers(name, value)
    if array.shape not in shapes:
        allowed = " or ".join(f"have shape {shape}" if shape else "be one number" for shape in dict.fromkeys(shapes))
        raise ValueError(f"{name} must {allowed}, got shape {array.shape}")
    return array


class Observations:
    """Both ends of `n` transitions, as the user gave them. `counted_by` names the argument that n comes from."""

    def __init__(self, features: Features, obs: Any, next_obs: Any, n: int, counted_by: str) -> None:
        for name, batch in (("obs", obs), ("next_obs", next_obs)):
            if checks.length(name, batch) != n:
                raise ValueError(f"{name} has {len(batch)} rows, but {counted_by} has {n}")
        self._features, self._n = features, n
        self._obs, self._next_obs = _positional(obs), _positional(next_obs)

    @property
    def chained(self) -> bool:
        """Whether they are `stream[:-1]` and `stream[1:]`."""
        obs, next_obs = self._obs, self._next_obs
        if not (isinstance(obs, np.ndarray) and isinstance(next_obs, np.ndarray)):
            return False
        alike = (obs.shape, obs.strides, obs.dtype) == (next_obs.shape, next_obs.strides, next_obs.dtype)
        return alike and next_obs.ctypes.data - obs.ctypes.data == obs.strides[0]

    def slices(self, terminated: Any, most: int, pace: Pace) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Up to `most` rows at a time, or one where rows differ in length or some are not observations."""
        features, start = self._features, 0
        most = min(most, max(1, 2**20 // (features.obs_width or 128)))  # so that converting them stays cheap
        while start < self._n:
            part = slice(start, min(self._n, start + min(pace.next(), most)))
            try:
                matrices = features.as_rows(self._obs[part]), features.as_rows(self._next_obs[part])
            except (TypeError, ValueError):
                yield from self._one_by_one(part, np.broadcast_to(numbers("terminated", terminated), self._n))
            else:
                yield part, *matrices
            start = part.stop

    def _one_by_one(self, part: slice, terminated: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for t in range(part.start, part.stop):
            first = self._features.as_row(self._obs[t], f"row {t}: obs")
            second = first if terminated[t] else self._features.as_row(self._next_obs[t], f"row {t}: next_obs")
            yield slice(t, t + 1), first[None], second[None]


def _positional(batch: Any) -> Any:
    """pandas objects and tensors as arrays, which index by position."""
    return batch if isinstance(batch, (list, tuple)) else as_array(batch)
