"""The masks that an agent is given in the user's own loop."""

import collections
from typing import Any

import numpy as np

from tdlambda.spaces.actions import Actions

_MOST_FLAGS_KEPT = 100_000


class RecentMasks:
    """A transition needs the mask of the state that it leaves, which the user has as a rule given already."""

    def __init__(self, actions: Actions, acts_ahead: bool) -> None:
        self._actions, self._every = actions, np.ones(len(actions.numbers), bool)
        self._acted_under = collections.deque[tuple[bytes, np.ndarray]](maxlen=1 + acts_ahead)  # as Sarsa does
        self.arrived_in: np.ndarray | None = None  # the last transition's next_mask
        self._checked: dict[tuple[Any, ...], np.ndarray] = {}

    def _flags(self, name: str, mask: Any) -> np.ndarray:
        """Checking a mask takes longer than a step, and as a rule the same ones come again."""
        if type(mask) is not np.ndarray:
            return self._actions.allowed(name, mask)
        if (flags := self._checked.get(key := (mask.tobytes(), mask.dtype, mask.shape))) is None:
            if len(self._checked) * len(self._every) > _MOST_FLAGS_KEPT:
                self._checked.clear()
            flags = self._checked[key] = self._actions.allowed(name, mask)
        return flags

    def note_acting(self, row: np.ndarray, mask: Any) -> np.ndarray:
        flags = self._flags("mask", mask)
        self._acted_under.append((row.tobytes(), flags))
        return flags

    def of_one(self, row: np.ndarray, mask: Any, next_mask: Any, terminated: Any, first: bool) -> tuple[Any, Any]:
        """The masks of S and S'."""
        if mask is not None:
            now = self._flags("mask", mask)
        elif self.arrived_in is not None and not first:
            now = self.arrived_in
        else:
            known = [flags for seen, flags in self._acted_under if seen == row.tobytes()]
            now = np.any(known, axis=0) if known else self._every
        return now, self._every if next_mask is None or terminated else self._flags("next_mask", next_mask)

    def note_arriving(self, next_mask: np.ndarray) -> None:
        self.arrived_in = None if next_mask is self._every else next_mask

    def of_many(self, n: int, mask: Any, next_mask: Any, terminated: Any, truncated: Any, first: bool) -> Any:
        """The same, with a row for each of n transitions."""
        later = np.broadcast_to(self._every, (n, len(self._every)))
        if next_mask is not None:
            later = self._actions.allowed("next_mask", next_mask, (n,), unread=terminated)
        if mask is not None:
            return self._actions.allowed("mask", mask, (n,)), later
        ended = np.broadcast_to(np.logical_or(terminated, truncated), n)
        before = self._every if first or self.arrived_in is None else self.arrived_in
        return np.vstack([before, later | ended[:, None]])[:-1], later
