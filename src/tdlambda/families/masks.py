"""Which actions may be taken. Without masks every question has a constant answer, and so compiles to nothing."""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import after, window
from tdlambda.compiler.structs import struct
from tdlambda.numerics.arrays import copy, fill

# The masks of S and of S', and that of a look-up between steps.
NOW, NEXT, LOOK_UP = range(3)


@struct
class _Every(NamedTuple):
    def allows(self, action: int) -> bool:
        return True

    def count(self, actions: int) -> int:
        return actions

    def nth(self, k: int) -> int:
        """The allowed action that has k others before it."""
        return k

    def restrict(self, chances: np.ndarray) -> bool:
        """Share a policy's chances among the allowed actions. False if it gives these none."""
        return True


@struct
class _Some(NamedTuple):
    flags: np.ndarray  # of which at least one is set

    def allows(self, action: int) -> bool:
        return self.flags[np.uintp(action)] != 0

    def count(self, actions: int) -> int:
        allowed = 0
        for action in range(actions):
            allowed += self.allows(action)
        return allowed

    def nth(self, k: int) -> int:
        for action in range(len(self.flags)):
            k -= self.allows(action)
            if k < 0:
                return action
        return 0

    def restrict(self, chances: np.ndarray) -> bool:
        total = 0.0
        for action in range(len(chances)):
            total += chances[action] * self.allows(action)
        for action in range(len(chances)):
            chances[action] *= self.allows(action) / total
        return total > 0


@struct
class NoMasks(NamedTuple):
    def of(self, state: int) -> Any:
        return _Every()

    def move_on(self, row: Any) -> bool:
        """S' becomes S, and `row` ends with the next mask. True if that is unusable, and so allows every action."""
        return False

    def columns(self) -> int:
        """How many columns of a table of transitions hold the masks of S and S'."""
        return 0

    def take(self, columns: np.ndarray) -> None:
        pass


@struct
class Masks(NamedTuple):
    rows: np.ndarray

    def of(self, state: int) -> Any:
        return _Some(self.rows[state])

    def move_on(self, row: Any) -> bool:
        mask = after(row, len(row) - self.rows.shape[1])
        copy(self.rows[NOW], self.rows[NEXT])
        copy(self.rows[NEXT], mask)
        ones = zeros = 0
        for action in range(len(mask)):
            ones, zeros = ones + (mask[action] == 1), zeros + (mask[action] == 0)
        unusable = ones == 0 or ones + zeros < len(mask)
        if unusable:
            fill(self.rows[NEXT], 1.0)
        return unusable

    def columns(self) -> int:
        return 2 * self.rows.shape[1]

    def take(self, columns: np.ndarray) -> None:
        actions = self.rows.shape[1]
        copy(self.rows[NOW], window(columns, 0, actions))
        copy(self.rows[NEXT], window(columns, actions, actions))


def new_masks(actions: int) -> Masks:
    return Masks(np.ones((LOOK_UP + 1, actions)))
