"""Kinds of action. Compiled code knows an action by its number, from 0, or as a row of floats within bounds."""

import functools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlambda.core import checks
from tdlambda.core.pieces import Piece

MOST_ACTIONS = 10**6


class Actions(Piece):
    @property
    def numbers(self) -> range:
        """What error messages and a target policy's table call them; empty if they are continuous."""
        return range(0)

    @property
    def bounds(self) -> tuple[tuple[float, float], ...] | None:
        return None

    def member(self, chosen: Any) -> Any:
        """The action, as its space has it, for its number or its row."""
        raise NotImplementedError

    def coded(self, name: str, actions: Any) -> Any:
        """One action or many as their `numbers`, or as rows."""
        return actions

    def flags(self, name: str, mask: Any) -> np.ndarray:
        """One mask or many, as a flag for each action. What they allow is checked by `allowed`."""
        return np.asarray(mask)

    def allowed(self, name: str, mask: Any, rows: tuple[int, ...] = (), unread: Any = False) -> np.ndarray:
        """`flags`, checked. The rows that are `unread` need not allow anything."""
        if not self.numbers:
            raise ValueError(f"{name} is for discrete actions, and these are continuous")
        flags, shape = self.flags(name, mask), (*rows, len(self.numbers))
        if flags.shape != shape or flags.dtype.kind not in "biuf":
            raise ValueError(f"{name} must have a flag for each action, in the shape {shape}; got {mask!r:.80}")
        allowed = flags == 1
        if np.count_nonzero(allowed) != np.count_nonzero(flags):
            raise ValueError(f"{name} must hold 1 for each allowed action and 0 for the others; got {mask!r:.80}")
        if not (some := allowed.any(axis=-1)).all():
            if len(empty := np.flatnonzero(~some & ~np.asarray(unread, bool))):
                raise ValueError(f"{f'row {empty[0]} of ' * len(rows)}{name} allows no action")
            allowed |= ~some[..., None]
        return allowed


class NumberedActions(Actions, stored_as="NumberedActions"):
    n: int
    start: int = 0

    def __post_init__(self) -> None:
        self._normalise("n", checks.count("n_actions", self.n, high=MOST_ACTIONS))
        self._normalise("start", checks.count("first_action", self.start, low=-(2**31)))

    @property
    def numbers(self) -> range:
        return range(self.start, self.start + self.n)

    def member(self, chosen: Any) -> int:
        return int(chosen) + self.start


class _Arrays(Actions):
    shape: tuple[int, ...]
    dtype: str

    def __post_init__(self) -> None:
        self._normalise("shape", tuple(self.shape))

    def _rows(self, name: str, actions: Any) -> np.ndarray:
        """With each action flat."""
        array = np.asarray(actions)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} must be arrays of numbers, got {actions!r:.80}")
        leading = array.ndim - len(self.shape)
        return array.reshape(*array.shape[:leading], -1) if array.shape[leading:] == self.shape else array


class BoxActions(_Arrays, stored_as="BoxActions"):
    """Whole numbers are rounded from continuous ones."""

    limits: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalise("limits", checks.bounds(self.limits, finite=False))

    @property
    def bounds(self) -> tuple[tuple[float, float], ...]:
        return self.limits

    def member(self, chosen: Any) -> np.ndarray:
        return (np.rint(chosen) if self._is_whole else chosen).astype(self.dtype).reshape(self.shape)

    def coded(self, name: str, actions: Any) -> np.ndarray:
        return self._rows(name, actions)

    def in_levels(self, levels: int) -> "JointActions":
        """So many evenly spaced values of each dimension, its bounds among them."""
        low, high = np.transpose(self.limits)
        if not np.all(high - low < 1e30):
            raise ValueError("action_levels needs bounded actions")
        counts = np.minimum(levels, high - low + 1) if self._is_whole else np.full(len(low), levels)
        return JointActions(shape=self.shape, dtype=self.dtype, low=low, high=high, counts=counts.astype(int))

    @functools.cached_property
    def _is_whole(self) -> bool:
        return np.dtype(self.dtype).kind != "f"


class JointActions(_Arrays, stored_as="JointActions"):
    """Every combination of `counts` values from `low` to `high` is one action. The last dimension varies fastest."""

    low: Any
    high: Any
    counts: Any
    binary: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("low", "high", "counts"):
            self._normalise(name, tuple(np.ravel(getattr(self, name)).tolist()))
        checks.count("the number of combinations of the actions' values", math.prod(self.counts), high=MOST_ACTIONS)

    @property
    def numbers(self) -> range:
        return range(math.prod(self.counts))

    def member(self, chosen: Any) -> np.ndarray:
        return self._members[int(chosen)].reshape(self.shape).copy()

    def coded(self, name: str, actions: Any) -> np.ndarray:
        rows = self._rows(name, actions)
        if rows.shape[-1:] != (len(self.counts),):
            raise ValueError(f"{name} must have the shape {self.shape}, got {actions!r:.80}")
        places = [abs(rows[..., d, None] - values).argmin(axis=-1) for d, values in enumerate(self._values)]
        numbers = np.ravel_multi_index(places, self.counts)
        if not np.allclose(self._members[numbers], rows, rtol=1e-6, atol=1e-9):
            raise ValueError(f"{name} must be among the actions, from {self.low} to {self.high}; got {actions!r:.80}")
        return np.asarray(numbers)

    def flags(self, name: str, mask: Any) -> np.ndarray:
        """Masks of whole combinations, or of each dimension's values: as Gymnasium has them, or joined end to end."""
        if isinstance(mask, tuple):
            mask = np.hstack([np.hstack(part) if isinstance(part, tuple) else part for part in mask])
        elif self.binary and np.shape(mask)[-len(self.shape) :] == self.shape:  # 0 or 1 for only that, 2 for either
            rows = self._rows(name, mask)
            mask = np.stack([rows != 1, rows != 0], axis=-1).reshape(*rows.shape[:-1], -1)
        elif np.shape(mask)[-1:] == (len(self.numbers),) != (sum(self.counts),):
            return np.asarray(mask)
        flags = np.asarray(mask)
        if flags.shape[-1:] != (sum(self.counts),):
            return flags
        parts = np.split(flags, np.cumsum(self.counts)[:-1], axis=-1)
        return functools.reduce(lambda a, b: (a[..., None] * b[..., None, :]).reshape(*a.shape[:-1], -1), parts)

    @functools.cached_property
    def _values(self) -> list[np.ndarray]:
        spread = (np.linspace(*ends) for ends in zip(self.low, self.high, self.counts, strict=True))
        return [
            (values if np.dtype(self.dtype).kind == "f" else np.rint(values)).astype(self.dtype) for values in spread
        ]

    @functools.cached_property
    def _members(self) -> np.ndarray:
        places = np.unravel_index(np.arange(len(self.numbers)), self.counts)
        return np.stack([values[place] for values, place in zip(self._values, places, strict=True)], axis=1)


def actions_of(space: Any) -> Actions:
    """From a Gymnasium space."""
    if isinstance(space, Actions):
        return space
    if isinstance(space, spaces.Discrete):
        return NumberedActions(n=int(space.n), start=int(space.start))
    if not isinstance(space, (spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)):
        raise TypeError(
            f"the action space must be Discrete, MultiDiscrete, MultiBinary or Box, got {space}; "
            "give the environment one of these with gymnasium.wrappers.TransformAction"
        )
    form: dict[str, Any] = {"shape": space.shape, "dtype": np.dtype(space.dtype).name}
    if isinstance(space, spaces.Box):
        if np.any(space.low == space.high):
            raise ValueError(
                f"an action of {space} is fixed; leave it out, and add it in a gymnasium.wrappers.TransformAction"
            )
        return BoxActions(limits=space, **form)
    if isinstance(space, spaces.MultiBinary):
        ones = np.ones(space.shape, int)
        return JointActions(low=ones - 1, high=ones, counts=ones + 1, binary=True, **form)
    start, counts = space.start.astype(int), space.nvec.astype(int)
    return JointActions(low=start, high=start + counts - 1, counts=counts, **form)
