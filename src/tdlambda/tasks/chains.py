"""On-policy prediction tasks. States are numbered from 0."""

from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.features import Aggregation
from tdlambda.features.base import Features
from tdlambda.tasks.canvas import AGENT, INK, Canvas
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.markov import MAX_STATES, Model


class RandomWalk(Finite, stored_as="RandomWalk"):
    """From the middle of `states`, jump up to `reach` either way; leaving on the left pays -1, on the right +1."""

    states: int = 19
    reach: int = 1

    uniform_error = ordered_states = True

    def __post_init__(self) -> None:
        checks.count("reach", self.reach, high=checks.count("states", self.states, high=MAX_STATES))
        super().__post_init__()

    def _tabulate(self) -> Model:
        jumps = np.r_[-self.reach : 0, 1 : self.reach + 1]

        def outcomes(state: int, action: int) -> Any:
            arrival = (state + jumps).clip(0, self.states - 1)
            reward = np.sign(state + jumps - arrival)
            return np.c_[np.full(len(jumps), 1 / len(jumps)), arrival, reward, reward != 0]

        return Model.tabulate(outcomes, 1, np.arange(self.states) == (self.states - 1) // 2)

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.show((-0.6, 20.6), (-1, 1))
        canvas.line([(0, 0), (20, 0)], INK, 1)
        places = [(x, 0) for x in np.linspace(0, 20, self.states + 2)]
        if self.states <= 25:
            canvas.states(places[1:-1], state, radius=8)
        else:
            canvas.disc(places[state + 1], 8, AGENT)
            canvas.text((places[state + 1][0], 1), str(state))
        canvas.ending(places[0], "-1")
        canvas.ending(places[-1], "+1")


class RandomWalk1000(RandomWalk, stored_as="RandomWalk1000"):
    """The random walk over 1000 states, with jumps of up to 100."""

    states: int = 1000
    reach: int = 100

    uniform_error = False

    @classmethod
    def label(cls) -> str:
        return "random-walk-1000"

    def linear_features(self, seed: int = 0, run: int = 0) -> Features:
        return Aggregation(self.states, min(10, self.states))


class Boyan(Finite, stored_as="Boyan"):
    """Boyan's chain: count down from 12 by one or two. Four features represent its values exactly."""

    uniform_error = True

    def _tabulate(self) -> Model:
        def outcomes(state: int, action: int) -> Any:
            if state < 2:
                return [(1, 0, -2 * state, True)]
            return [(0.5, state - 1, -3, False), (0.5, state - 2, -3, state == 2)]

        return Model.tabulate(outcomes, 1, np.arange(13) == 12)

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray:
        return (1 - abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4).clip(0)

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.show((-0.5, 12.5), (-1, 2))
        places = [(12 - s, s % 2) for s in range(13)]
        for s in range(1, 13):
            for arrival in {s - 1, max(s - 2, 0)}:
                canvas.line([places[s], places[arrival]], INK, 1)
        canvas.states(places, state)
