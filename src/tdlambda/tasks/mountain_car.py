"""Mountain car (Sutton and Barto, 2018, example 10.1)."""

import math
from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features import Tiles
from tdlambda.tasks.base import Spaces
from tdlambda.tasks.canvas import AGENT, GOAL, INK, PALE, Canvas
from tdlambda.tasks.simulation import Simulation


@op
def _reset(rng: Any) -> tuple[float, float]:
    return rng.uniform(-0.6, -0.4), 0.0


@op
def _step(state: Any, action: int, rng: Any, p: Any) -> tuple[Any, float, bool]:
    position, velocity = state
    velocity = min(max(velocity + 0.001 * (action - 1) - 0.0025 * math.cos(3 * position), -0.07), 0.07)
    position = min(position + velocity, 0.5)
    if position <= -1.2:
        position, velocity = -1.2, 0.0
    return (position, velocity), p.last_reward if position == 0.5 else -1.0, position == 0.5


class MountainCar(Simulation, stored_as="MountainCar"):
    """Rock an underpowered car up a hill, at a cost of 1 a step."""

    last_reward: float = -1.0
    max_steps: int | None = 5000

    reset, step = staticmethod(_reset), staticmethod(_step)
    spaces = Spaces(bounds=((-1.2, 0.5), (-0.07, 0.07)), actions=range(3))
    axes, moves = ("position", "velocity"), ("reverse", "coast", "forward")
    epsilon = 0.0

    def __post_init__(self) -> None:
        checks.number("last_reward", self.last_reward)
        super().__post_init__()

    def linear_features(self, seed: int = 0, run: int = 0) -> Tiles:
        return _TILES

    def draw(self, canvas: Canvas, state: Any) -> None:
        def above_road(position: float, height: float) -> tuple[float, float]:
            slope = math.atan(1.2 * math.cos(3 * position))
            return position - height * math.sin(slope), 0.4 * math.sin(3 * position) + height * math.cos(slope)

        canvas.show((-1.25, 0.65), (-0.5, 0.65))
        road = [above_road(-1.4 + k / 40, 0) for k in range(90)]
        canvas.polygon([*road, (1, -1), (-1.5, -1)], PALE)
        canvas.line(road, INK, 2)
        x, y = above_road(0.5, 0)
        canvas.line([(x, y), (x, y + 0.2)], INK, 2)
        canvas.polygon([(x, y + 0.2), (x + 0.11, y + 0.16), (x, y + 0.12)], GOAL)
        canvas.line([above_road(state[0] + ahead, 0.06) for ahead in (-0.055, 0.055)], AGENT, 14)
        for ahead in (-0.03, 0.03):
            canvas.disc(above_road(state[0] + ahead, 0.022), 5, INK)


_TILES = Tiles(MountainCar.spaces.bounds, tilings=8, tiles=8)
