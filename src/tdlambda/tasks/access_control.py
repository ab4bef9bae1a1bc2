"""The access-control queue (Sutton and Barto, 2018, example 10.2)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.tasks.canvas import AGENT, GOAL, PALE, Canvas
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.markov import Model, Outcome


class AccessControl(Finite, stored_as="AccessControl"):
    """Accept or reject customers who pay 1, 2, 4 or 8. The state is 4·(free servers) + log2(payment)."""

    servers: int = 10
    release: float = 0.06
    gamma: Any = 0.99  # for methods that discount

    continuing = True
    moves = ("reject", "accept")
    epsilon = 0.1

    def __post_init__(self) -> None:
        checks.count("servers", self.servers, high=200)
        checks.fraction("release", self.release)
        super().__post_init__()

    def _outcomes(self, state: int, accept: int) -> Iterator[Outcome]:
        free, priority = divmod(state, 4)
        served = int(accept and free > 0)
        busy = self.servers - free + served
        for freed in range(busy + 1):
            chance = math.comb(busy, freed) * self.release**freed * (1 - self.release) ** (busy - freed)
            for following in range(4):
                yield chance / 4, 4 * (free - served + freed) + following, served * 2**priority, False

    def _tabulate(self) -> Model:
        return Model.tabulate(self._outcomes, 2, np.r_[np.zeros(4 * self.servers), [0.25] * 4])

    def draw(self, canvas: Canvas, state: int) -> None:
        free, priority = divmod(state, 4)
        columns = 5 if self.servers <= 20 else 20
        rows = math.ceil(self.servers / columns)
        canvas.show((-0.6 * columns, columns), (-rows, 1))
        for server in range(self.servers):
            canvas.cell(server % columns, server // columns, PALE if server >= self.servers - free else GOAL)
        canvas.text(((columns - 1) / 2, 0.5 + columns / 15), f"{free} of {self.servers} servers free")
        customer = -0.35 * columns, (1 - rows) / 2
        canvas.disc(customer, 32, AGENT)
        canvas.text(customer, f"pays {2**priority}")
