"""Puddle world (Sutton, 1996)."""

import math
from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features import Tiles
from tdlambda.tasks.base import Spaces
from tdlambda.tasks.canvas import AGENT, GOAL, PALE, WATER, Canvas
from tdlambda.tasks.simulation import Simulation

_MOVES = ((0.0, 0.05), (0.05, 0.0), (0.0, -0.05), (-0.05, 0.0))


@op
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@op
def _reset(rng: Any, p: Any) -> tuple[float, float]:
    while p.anywhere:
        x, y = rng.random(), rng.random()
        if x + y <= 1.9:
            return x, y
    return 0.0, 1.0


@op
def _step(state: Any, action: int, rng: Any) -> tuple[Any, float, bool]:
    x = _clip(state[0] + rng.normal(_MOVES[action][0], 0.01), 0.0, 1.0)
    y = _clip(state[1] + rng.normal(_MOVES[action][1], 0.01), 0.0, 1.0)
    to_first = (x - _clip(x, 0.1, 0.45)) ** 2 + (y - 0.75) ** 2
    to_second = (x - 0.45) ** 2 + (y - _clip(y, 0.4, 0.8)) ** 2
    depth = max(0.0, 0.1 - math.sqrt(min(to_first, to_second)))
    return (x, y), -1 - 400 * depth, x + y > 1.9


class PuddleWorld(Simulation, stored_as="PuddleWorld"):
    """Cross a noisy square to its top right, round two puddles. `start` is "top-left" or "uniform"."""

    start: str = "top-left"
    max_steps: int | None = 5000

    reset, step = staticmethod(_reset), staticmethod(_step)
    spaces = Spaces(bounds=((0.0, 1.0), (0.0, 1.0)), actions=range(4))
    axes, moves = ("x", "y"), ("up", "right", "down", "left")
    epsilon = 0.0
    frames_per_second = 10

    def __post_init__(self) -> None:
        checks.choice("start", self.start, ("top-left", "uniform"))
        super().__post_init__()

    def constants(self) -> dict[str, Any]:
        return {"anywhere": self.start == "uniform"}

    def linear_features(self, seed: int = 0, run: int = 0) -> Tiles:
        return _TILES

    def draw(self, canvas: Canvas, state: Any) -> None:
        canvas.show((0, 1), (0, 1))
        canvas.box((0, 0), (1, 1), PALE)
        for ends in ([(0.1, 0.75), (0.45, 0.75)], [(0.45, 0.4), (0.45, 0.8)]):
            canvas.line(ends, WATER, 0.2 * canvas.scale)
            for end in ends:
                canvas.disc(end, 0.1 * canvas.scale, WATER)
        canvas.polygon([(0.9, 1), (1, 1), (1, 0.9)], GOAL)
        canvas.disc(state, 6, AGENT)


_TILES = Tiles(PuddleWorld.spaces.bounds, tilings=5, tiles=5)
