"""Prediction tasks that tell the stable methods from the others."""

from typing import Any

import numpy as np

from tdlambda.tasks.canvas import INK, Canvas
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.markov import Model


class Baird(Finite, stored_as="Baird"):
    """Baird's counterexample: off-policy TD diverges although the true values, all 0, can be represented."""

    gamma: Any = 0.99

    continuing = True
    first_weights = (1, 1, 1, 1, 1, 1, 10, 1)
    moves = ("dashed", "solid")

    def _tabulate(self) -> Model:
        def outcomes(state: int, solid: int) -> Any:
            return [(1, 6, 0, False)] if solid else [(1 / 6, upper, 0, False) for upper in range(6)]

        return Model.tabulate(outcomes, 2, [1 / 7] * 7, target=[[0, 1]] * 7, behaviour=[[6 / 7, 1 / 7]] * 7)

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray:
        return np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.show((-0.5, 5.5), (-0.5, 2.5))
        places = [*((upper, 2.0) for upper in range(6)), (2.5, 0.0)]
        for place in places[:6]:
            canvas.line([place, places[6]], INK, 1)
        canvas.states(places, state, radius=20)


class Yu(Finite, stored_as="Yu"):
    """Yu's counterexample: on-policy TD(λ) diverges when λ is 0 in one state and 1 in the other."""

    gamma: Any = 0.95

    continuing = True
    first_weights = (1, 1)
    lam = (0.0, 1.0)

    def _tabulate(self) -> Model:
        return Model.tabulate(lambda state, action: [(1, 1 - state, 0, False)], 1, [1, 0])

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray:
        return np.array([[3, 1], [1, 1]])

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.show((-2, 2), (-1, 1))
        canvas.line([(np.cos(angle), np.sin(angle) / 2) for angle in np.linspace(0, 2 * np.pi)], INK, 1)
        canvas.states([(-1, 0), (1, 0)], state, radius=24)


class Collision(Finite, stored_as="Collision"):
    """Collision (Ghiassian and Sutton, 2021): predict the crash of driving on, from a driver who turns away."""

    gamma: Any = 0.9

    random_features = True
    moves = ("forward", "turn away")

    def _tabulate(self) -> Model:
        def outcomes(state: int, turn: int) -> Any:
            return [(1, state, 1 - turn, True)] if turn or state == 7 else [(1, state + 1, 0, False)]

        behaviour = [[1, 0]] * 4 + [[0.5, 0.5]] * 4
        return Model.tabulate(outcomes, 2, [0.25] * 4 + [0] * 4, target=[[1, 0]] * 8, behaviour=behaviour)

    def feature_matrix(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permuted([[1, 1, 1, 0, 0, 0]] * 8, axis=1)

    def draw(self, canvas: Canvas, state: int) -> None:
        canvas.show((-0.5, 8.5), (-2, 2))
        canvas.line([(0, 0), (8, 0)], INK, 1)
        for turning in range(4, 8):
            canvas.line([(turning, 0), (turning, -1.2), (4, -1.2)], INK, 1)
        canvas.text((5.5, -1.5), "turn away")
        canvas.states([(s, 0) for s in range(8)], state)
        canvas.ending((8, 0), "+1")
