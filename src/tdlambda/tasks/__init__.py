"""Tasks: the built-in ones, the user's own, and Gymnasium's."""

import functools
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tdlambda.core import checks
from tdlambda.core.pieces import kinds_of
from tdlambda.tasks import gym_registry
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


def as_task(task: Any, /, **settings: Any) -> Task:
    """A task from a built-in name or itself; or from a Gymnasium id, spec or environment, or a function that makes one.

    `settings` are the task's own, or else its `params`, or the arguments that make its environment.
    """
    if isinstance(task, Task):
        return task.replace(**task.sorted_settings(settings)) if settings else task
    if isinstance(task, type) and issubclass(task, Task):
        return task.create(**settings)
    if isinstance(task, (gymnasium.Env, gymnasium.vector.VectorEnv, EnvSpec)) or callable(task):
        return GymTask.made_with(task, settings)
    if not isinstance(task, str):
        raise TypeError(
            "a task is a built-in name, a task object, a Gymnasium id, an environment or a function that makes one, "
            f"got {task!r}"
        )
    if task in TASKS:
        return as_task(_built_in(task), **settings)
    if ":" not in task and gym_registry.registration(task) is None:
        package = gym_registry.package_of(task)
        ids = [name for name in gymnasium.registry if "/" not in name or gym_registry.package_of(name) == package]
        others = f"For an id of another package, install that, and if need be write it as MODULE:{task}"
        checks.choice("task", task, [*TASKS, *ids], shown=f"{', '.join(TASKS)}, or a Gymnasium id. {others}")
    return GymTask.made_with(task, settings)


@functools.cache
def _built_in(name: str) -> Task:
    """One instance a name, so that its tables are built once."""
    return TASKS[name]()
