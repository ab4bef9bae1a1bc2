"""Tasks: the built-in ones, the user's own, and Gymnasium's."""

import functools
from typing import Any

import gymnasium

from tdlambda.core import checks
from tdlambda.core.pieces import kinds_of
from tdlambda.tasks.access_control import AccessControl as AccessControl
from tdlambda.tasks.base import Task as Task
from tdlambda.tasks.cart_pole import CartPole as CartPole
from tdlambda.tasks.chains import Boyan as Boyan
from tdlambda.tasks.chains import RandomWalk as RandomWalk
from tdlambda.tasks.chains import RandomWalk1000 as RandomWalk1000
from tdlambda.tasks.counterexamples import Baird as Baird
from tdlambda.tasks.counterexamples import Collision as Collision
from tdlambda.tasks.counterexamples import Yu as Yu
from tdlambda.tasks.finite import FiniteTask as FiniteTask
from tdlambda.tasks.gridworld import Gridworld as Gridworld
from tdlambda.tasks.gym_task import GymTask as GymTask
from tdlambda.tasks.mountain_car import MountainCar as MountainCar
from tdlambda.tasks.puddle_world import PuddleWorld as PuddleWorld
from tdlambda.tasks.simulation import CustomTask as CustomTask

_OF_USERS = (CustomTask, FiniteTask, GymTask)  # which have no name, since they are made from the user's own parts
TASKS: dict[str, type[Task]] = {name: kind for name, kind in kinds_of(Task).items() if kind not in _OF_USERS}


def as_task(task: Any) -> Task:
    """A task from a built-in name, a Gymnasium id, a Gymnasium environment, or itself."""
    if isinstance(task, Task):
        return task
    if isinstance(task, (gymnasium.Env, gymnasium.vector.VectorEnv)):
        return GymTask(task)
    if not isinstance(task, str):
        raise TypeError(f"a task is a built-in name, a task object, a Gymnasium id or an environment, got {task!r}")
    if task in TASKS:
        return _built_in(task)
    if task not in gymnasium.registry and ":" not in task:
        ids = [name for name in gymnasium.registry if "/" not in name]
        checks.choice("task", task, [*TASKS, *ids], shown=f"{', '.join(TASKS)}, or a Gymnasium id")
    return GymTask(task)


@functools.cache
def _built_in(name: str) -> Task:
    """One instance a name, so that its tables are built once."""
    return TASKS[name]()
