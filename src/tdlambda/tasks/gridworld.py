"""An open grid with one rewarding cell."""

from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.tasks.canvas import AGENT, GOAL, WATER, Canvas
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.markov import Model


class Gridworld(Finite, stored_as="Gridworld"):
    """Walk from `start` to `goal`, which pays 1.

    A cell is (column, row from the top), and its state is row·width + column.
    """

    width: int = 10
    height: int = 8
    start: tuple[int, int] = (1, 4)
    goal: tuple[int, int] = (6, 4)
    gamma: Any = 0.95
    max_steps: int | None = 10_000

    moves = ("up", "right", "down", "left")
    steps = ((0, -1), (1, 0), (0, 1), (-1, 0))
    epsilon = 0.1

    def __post_init__(self) -> None:
        last_column, last_row = checks.count("width", self.width) - 1, checks.count("height", self.height) - 1
        for name in ("start", "goal"):
            column, row = getattr(self, name)
            cell = (
                checks.count(f"{name}'s column", column, 0, last_column),
                checks.count(f"{name}'s row", row, 0, last_row),
            )
            self._normalise(name, cell)
        super().__post_init__()

    @property
    def grid(self) -> tuple[tuple[int, int], dict[str, tuple[int, int]]]:
        return (self.height, self.width), {"S": self.start, "G": self.goal}

    def state(self, column: int, row: int) -> int:
        return min(max(row, 0), self.height - 1) * self.width + min(max(column, 0), self.width - 1)

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.cells(self.width, self.height, self.width * self.height)
        canvas.cell(*self.start, WATER, "S")
        canvas.cell(*self.goal, GOAL, "G")
        row, column = divmod(state, self.width)
        canvas.disc((column, -row), max(0.3 * canvas.scale, 2), AGENT)

    def _tabulate(self) -> Model:
        def outcomes(state: int, action: int) -> Any:
            (row, column), (right, down) = divmod(state, self.width), self.steps[action]
            arrival = self.state(column + right, row + down)
            return [(1, arrival, arrival == self.state(*self.goal), arrival == self.state(*self.goal))]

        return Model.tabulate(outcomes, 4, np.arange(self.width * self.height) == self.state(*self.start))
