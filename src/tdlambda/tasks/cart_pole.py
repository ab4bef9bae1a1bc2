"""Cart-pole (Barto, Sutton and Anderson, 1983), with the constants and Euler step of Gymnasium's."""

import math
from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.features import Tiles
from tdlambda.tasks.base import Spaces
from tdlambda.tasks.canvas import AGENT, INK, PALE, Canvas
from tdlambda.tasks.simulation import Simulation

_GRAVITY, _FORCE, _TICK = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_LENGTH = 0.1, 1.1, 0.5
_FALLEN = math.radians(12)


@op
def _reset(rng: Any) -> tuple[float, ...]:
    return (rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05))


@op
def _step(state: Any, action: int, rng: Any) -> tuple[Any, float, bool]:
    position, velocity, angle, spin = state
    cos, sin = math.cos(angle), math.sin(angle)
    push = ((2 * action - 1) * _FORCE + _POLE_MASS * _HALF_LENGTH * spin**2 * sin) / _TOTAL_MASS
    turn = (_GRAVITY * sin - cos * push) / (_HALF_LENGTH * (4 / 3 - _POLE_MASS * cos**2 / _TOTAL_MASS))
    acceleration = push - _POLE_MASS * _HALF_LENGTH * turn * cos / _TOTAL_MASS
    position, angle = position + _TICK * velocity, angle + _TICK * spin
    state = position, velocity + _TICK * acceleration, angle, spin + _TICK * turn
    return state, 1.0, abs(position) > 2.4 or abs(angle) > _FALLEN


class CartPole(Simulation, stored_as="CartPole"):
    """Balance a pole on a cart, for a reward of 1 a step, with no time limit."""

    gamma: Any = 0.99

    reset, step = staticmethod(_reset), staticmethod(_step)
    spaces = Spaces(bounds=((-4.8, 4.8), (-20.0, 20.0), (-0.42, 0.42), (-20.0, 20.0)), actions=range(2))
    axes, moves = ("position", "velocity", "angle", "spin"), ("left", "right")
    epsilon = 0.1
    ends_in_failure = True
    frames_per_second = round(1 / _TICK)

    def linear_features(self, seed: int = 0, run: int = 0) -> Tiles:
        return _TILES

    def draw(self, canvas: Canvas, state: Any) -> None:
        position, _, angle, _ = state
        canvas.show((-2.7, 2.7), (-0.8, 1.8))
        canvas.box((-2.4, -0.24), (2.4, -0.15), PALE)
        canvas.box((position - 0.3, -0.15), (position + 0.3, 0.15), INK)
        tip = position + 2 * _HALF_LENGTH * math.sin(angle), 0.1 + 2 * _HALF_LENGTH * math.cos(angle)
        canvas.line([(position, 0.1), tip], AGENT, 7)
        canvas.disc((position, 0.1), 4, PALE)


_TILES = Tiles([(-4.8, 4.8), (-3, 3), (-0.25, 0.25), (-3, 3)], tilings=2, tiles=4)
