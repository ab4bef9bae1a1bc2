"""The picture of a task that has none of its own: its state's cell on a board, or a gauge for each of its numbers."""

import math
from typing import Any

from tdlambda.tasks.base import Task
from tdlambda.tasks.canvas import AGENT, PALE, Canvas

_MOST_GAUGES = 12


def draw_plainly(task: Task, canvas: Canvas, state: Any) -> None:
    if task.spaces.states:
        _draw_board(canvas, len(task.spaces.states), state)
    else:
        _draw_gauges(canvas, task.spaces.bounds, state)


def _draw_board(canvas: Canvas, states: int, state: int) -> None:
    columns = states if states <= 8 else math.ceil(math.sqrt(states))
    canvas.cells(columns, math.ceil(states / columns), states)
    canvas.cell(state % columns, state // columns, AGENT, str(state))


def _draw_gauges(canvas: Canvas, bounds: Any, state: Any) -> None:
    shown = min(len(bounds), _MOST_GAUGES)
    canvas.show((-2, 20), (0.5 - shown, 0.5))
    for d, ((low, high), value) in enumerate(zip(bounds[:shown], state, strict=False)):
        canvas.text((-0.6, -d), f"[{d}]", anchor="rm")
        canvas.line([(0, -d), (16, -d)], PALE, 6)
        canvas.text((16.6, -d), f"{value:.4g}", anchor="lm")
        # A gauge with an open end squeezes the whole line of numbers in.
        share = (value - low) / (high - low) if high - low < 1e30 else 0.5 + math.atan(value) / math.pi
        if not math.isnan(share):
            canvas.disc((16 * min(max(share, 0), 1), -d), 7, AGENT)
