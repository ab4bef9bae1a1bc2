"""The recent steps of an episode, which forward views go back over."""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.structs import struct
from tdlambda.numerics.arrays import copy

_NUMBERS = ("reward", "gamma", "lam", "next_value", "base", "reach")
_STEP = np.dtype([("width", np.int64), ("action", np.int64), *((name, np.float64) for name in _NUMBERS)])
_CURSOR = np.dtype([(name, np.int64) for name in ("oldest", "split", "end")])


@struct
class History(NamedTuple):
    """A ring of the steps from `oldest` up to `end`. Each holds γ, λ and the value of its arrival.

    `split`, `base` and `reach` are the rule's own. The ring's length is a power of two.
    """

    rows: np.ndarray
    steps: np.ndarray
    cursor: np.ndarray

    def pending(self) -> int:
        return self.cursor[0].end - self.cursor[0].oldest

    def has_room(self, width: int) -> bool:
        return self.pending() < len(self.steps) and width <= self.rows.shape[1]

    def step(self, time: int) -> Any:
        return self.steps[np.uintp(time & (len(self.steps) - 1))]

    def x_at(self, time: int, like: Any) -> Any:
        """x at `time`, of the same kind as `like`."""
        step = self.step(time)
        return like.twin(self.rows[np.uintp(time & (len(self.steps) - 1))][: step.width]).at(step.action)

    def append(self, x: Any, action: int) -> Any:
        """Returns the new step, for its numbers to be filled in."""
        time = self.cursor[0].end
        copy(self.rows[np.uintp(time & (len(self.steps) - 1))], x.row)
        step = self.step(time)
        step.width, step.action = len(x.row), action
        self.cursor[0].end = time + 1
        return step

    def clear(self) -> None:
        self.cursor[0].oldest = self.cursor[0].split = self.cursor[0].end

    # From Python.

    def snapshot(self) -> dict[str, np.ndarray]:
        """The pending steps, oldest first."""
        oldest, split, end = self.cursor[0].tolist()
        places = np.arange(oldest, end) % len(self.steps)
        steps, used = self.steps[places], np.arange(self.rows.shape[1]) < self.steps["width"][places, None]
        saved = {"rows": np.where(used, self.rows[places], 0), "split": np.array(split - oldest)}
        return saved | {name: steps[name] for name in _STEP.names or ()}

    def restored(self, saved: Any, width: int = 0) -> "History":
        """A history of the steps in `saved`, with room for one more of `width` entries."""
        count, saved_width = saved["rows"].shape
        width = max(width, saved_width, self.rows.shape[1])
        history = empty_history(self.rows.dtype, width, max(len(self.steps), 1 << count.bit_length()))
        history.rows[:count, :saved_width], history.cursor[0] = saved["rows"], (0, saved["split"], count)
        for name in _STEP.names or ():
            history.steps[name][:count] = saved[name]
        return history


def empty_history(dtype: Any, width: int, length: int = 64) -> History:
    return History(np.zeros((length, width), dtype), np.zeros(length, _STEP), np.zeros(1, _CURSOR))
