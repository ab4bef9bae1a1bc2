"""Any compiled task as a Gymnasium environment, from the same dynamics."""

import dataclasses
import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tdlambda.tasks import as_task
from tdlambda.tasks.canvas import Canvas
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.plain_picture import draw_plainly


class TaskEnv(gymnasium.Env[Any, Any]):
    """`task` is a task or a built-in name, and `settings` change it. A chain has one action.

    A task that has `draw(canvas, state)` makes its own picture, and may give `frames_per_second`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012 (Gymnasium reads it)
    _spec: Any = None
    _state: Any = None

    def __init__(self, task: Any, render_mode: str | None = None, **settings: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(
                f"render_mode must be 'rgb_array' or None, got {render_mode!r}; for a window, wrap the environment in "
                "gymnasium.wrappers.HumanRendering"
            )
        self.task: Any = as_task(task).replace(**settings)
        kinds = self.task.spaces
        self.observation_space = spaces.Discrete(len(kinds.states)) if kinds.states else _box(kinds.bounds)
        actions = self.task.model.probability.shape[1] if isinstance(self.task, Finite) else len(kinds.actions or [0])
        self.action_space = _box(kinds.action_bounds) if kinds.action_bounds else spaces.Discrete(actions)
        fps = getattr(self.task, "frames_per_second", 4 if kinds.states else 30)
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": fps}

    @property
    def spec(self) -> Any:
        """It has the task's limit. One in the registry would add a `TimeLimit`, which `max_steps` could not raise."""
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self.task.max_steps)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self.task.first_state(self.np_random), 0
        self._total, self._action = 0.0, None
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in self.action_space:
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        action = tuple(action) if self.task.spaces.action_bounds else int(action)
        self._state, reward, terminated = self.task.advance(self._state, action, self.np_random)
        self._steps, self._total, self._action = self._steps + 1, self._total + reward, action
        return self._observation(), float(reward), bool(terminated), self._steps == self.task.max_steps, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._state is None:
            raise gymnasium.error.ResetNeeded("there is nothing to draw before the first reset")
        canvas = Canvas()
        getattr(self.task, "draw", functools.partial(draw_plainly, self.task))(canvas, self._observation())
        move = self.task.moves[self._action] if self.task.moves and isinstance(self._action, int) else ""
        canvas.caption(f"step {self._steps:,}", move, f"total reward {self._total:,.6g}")
        return canvas.pixels()

    def _observation(self) -> Any:
        return int(self._state) if self.task.spaces.states else np.array(self._state, np.float64)


def _box(bounds: Any) -> spaces.Box:
    return spaces.Box(*np.array(bounds, np.float64).T, dtype=np.float64)
