"""A video of a trained agent."""

import contextlib
import copy
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium

from tdlambda.core.files import atomic_path
from tdlambda.report.video_files import FrameSink, format_of
from tdlambda.tasks import GymTask, Task, as_task
from tdlambda.tasks.gym_env import TaskEnv
from tdlambda.training.evaluation import evaluate

_ENDLESS_FRAMES = 1000
_MODE = "rgb_array"


def record(learner: Any, task: Any, path: str | os.PathLike[str], *, seed: int = 0, greedy: bool = True) -> None:
    """Play one episode without learning, as `evaluate` does, and write it to `path`, a .gif or an .mp4.

    `learner` is an agent or the path of its checkpoint. A GIF stops at 1,000 frames, and so does any video of a task
    that has no limit of steps.

        td.record(result.learner, "mountain-car", "car.gif")
    """
    task, kind = as_task(task), format_of(path)
    _check_destination(Path(path))
    with _drawn(task) as env, tempfile.TemporaryDirectory() as folder:
        limits = [limit for limit in (task.max_steps, env.spec and env.spec.max_episode_steps) if limit]
        steps = min(min(limits, default=_ENDLESS_FRAMES - 1), kind.most_frames - 1)  # the reset has a frame too
        video = Path(folder, f"video{Path(path).suffix.lower()}")  # an encoder goes by the suffix, which a draft lacks
        with kind.writing(video, env.metadata.get("render_fps") or 30) as add_frame:
            filmed = _Filmed(gymnasium.wrappers.TimeLimit(env, int(steps)), add_frame)
            masking = task.action_mask if isinstance(task, GymTask) else None
            evaluate(
                learner, GymTask(filmed, action_mask=masking), episodes=1, seed=seed, max_steps=steps, greedy=greedy
            )
        with atomic_path(path) as draft:
            shutil.copyfile(video, draft)


def check_recordable(task: Any, path: str | os.PathLike[str]) -> None:
    """Raise now what `record` would raise about the task or the path, so that no training is done in vain."""
    task = as_task(task)
    format_of(path)
    _check_destination(Path(path))
    with _drawn(task) as env:
        if _is_given(task):  # a reset would change the environment that is about to be trained on
            try:
                env = copy.deepcopy(env)
            except Exception:  # whatever a user's object raises; it is then tried only when it is recorded
                return
        env.reset(seed=0)
        _frame(env)


class _Filmed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Hands over a frame after each reset and each step, so that none has to be kept."""

    def __init__(self, env: gymnasium.Env[Any, Any], add_frame: FrameSink) -> None:
        super().__init__(env)
        self._add_frame = add_frame

    def reset(self, **keywords: Any) -> Any:
        return self._filmed(self.env.reset, **keywords)

    def step(self, action: Any) -> Any:
        return self._filmed(self.env.step, action)

    def _filmed(self, event: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        outcome = event(*arguments, **keywords)
        self._add_frame(_frame(self.env))
        return outcome


def _is_given(task: Task) -> bool:
    """Whether the task is the user's own environment, which is neither made again nor closed."""
    return isinstance(task, GymTask) and isinstance(task.env, gymnasium.Env)


@contextlib.contextmanager
def _drawn(task: Any) -> Iterator[gymnasium.Env[Any, Any]]:
    """The task as an environment that gives pictures."""
    if not task.spaces.controlled:
        raise ValueError(f"{task.name} is a prediction task, so there is no agent to record")
    with contextlib.ExitStack() as made:
        env = task.env if _is_given(task) else made.enter_context(_make(task))
        if _MODE not in env.metadata.get("render_modes", ()):
            raise ValueError(f"cannot record {task.name}: it has no {_MODE!r} among the render_modes of its metadata")
        if env.render_mode != _MODE:
            raise ValueError(f"cannot record {task.name}: make it with render_mode={_MODE!r}")
        yield env


def _make(task: Task) -> gymnasium.Env[Any, Any]:
    if not isinstance(task, GymTask):
        return TaskEnv(task, _MODE)
    # Gymnasium's checker warns of frames of floats and of a missing frame rate, both of which a video can take.
    unchecked = {"disable_env_checker": True} if task.registration else {}
    try:
        return task.replace(options=task.options | unchecked | {"render_mode": _MODE}).make()
    except TypeError:  # a function that takes no render_mode may set it itself
        return task.make()


def _frame(env: gymnasium.Env[Any, Any]) -> Any:
    try:
        frame: Any = env.render()
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise ImportError(f"cannot draw the environment: {error}") from error
    if (shape := getattr(frame, "shape", ()))[2:] not in ((3,), (4,)):
        raise ValueError(f"render() must give an array of [rows, columns, 3], got {shape or type(frame).__name__}")
    return frame


def _check_destination(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise ValueError(f"cannot write the video to {path}, which is a folder")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write the video to {path}: {folder} is not a folder that can be written to")
