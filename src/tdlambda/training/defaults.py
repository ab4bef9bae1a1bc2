"""The algorithm, features and exploration that `train` uses when it is given none."""

import math
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.algorithms.gradient import GTD
from tdlambda.algorithms.stream import StreamAC, StreamQ, StreamTD
from tdlambda.algorithms.true_online import TrueOnlineSarsa, TrueOnlineTD
from tdlambda.engine.settings import as_features
from tdlambda.features import Indices, Pairs
from tdlambda.features.base import Features, StateFeatures
from tdlambda.learners.agent import Agent
from tdlambda.learners.online import OnlineLearner
from tdlambda.networks import MLP
from tdlambda.numerics.schedule import Schedule, ramp_of
from tdlambda.tasks import Task
from tdlambda.training.budget import Budget, Counts

_MOST_TILED = 6  # continuous dimensions; past that, tiles share too little between states
_MOST_COMBINATIONS = 100_000  # of the discrete ones
_MOST_PLACES = 256  # of a binary image; a larger one may well have more set cells than pairs can take
_ACTION_LEVELS = 4
_TABLE_LAM = 0.4
_PAIRS_LAM = 0.8
USUAL_STEPS = 100_000


def suits_linear_features(task: Task) -> bool:
    spaces = task.spaces
    if spaces.is_binary_image:
        return math.prod(spaces.shape[:2]) <= _MOST_PLACES
    few = (
        spaces.width - len(spaces.categories) <= _MOST_TILED
        and math.prod(spaces.categories.values()) <= _MOST_COMBINATIONS
    )
    return bool(spaces.states or (few and np.all(np.abs(spaces.bounds) < 1e30)))


def method_for(task: Task, linear: bool) -> tuple[Algorithm, Task]:
    """The algorithm for linear features or for a network, and the task as that is to see it."""
    spaces = task.spaces
    if not spaces.controlled:
        return GTD() if task.off_policy or task.lam else TrueOnlineTD() if linear else StreamTD(), task
    if linear and len(spaces.action_bounds or ()) == 1:  # values keep exploring where an actor learns to stand still
        task = task.with_action_levels(_ACTION_LEVELS)
    if task.spaces.action_bounds:
        return StreamAC(), task
    if not linear:
        return StreamQ(), task
    # A table's values can be exact, so it gains more from bootstrapping than from long, noisy returns.
    is_table = spaces.states and task.epsilon is None  # a task with its own ε has its published settings
    return TrueOnlineSarsa(lam=_TABLE_LAM) if is_table else TrueOnlineSarsa(), task


def lam_for(task: Task, algorithm: Algorithm, features: Any) -> Any:
    """What takes the place of the algorithm's default λ, if anything does."""
    has_default_pairs = features is None and task.spaces.is_binary_image and not algorithm.streaming
    return _PAIRS_LAM if has_default_pairs or isinstance(features, Pairs) else task.lam


def features_for(task: Task, algorithm: Algorithm, features: Any, seed: int, run: int) -> Features:
    """The user's features fitted to the task, or the default ones."""
    if features is None:
        features = MLP() if algorithm.streaming else task.linear_features(seed, run)
    features, spaces = as_features(features), task.spaces
    labels = spaces.states and spaces.states[0] == 0 and not task.ordered_states
    features = features.fitted(spaces.shape or (spaces.width,), len(spaces.states or ()) if labels else None)
    check_fit(task, features)
    return features


def check_fit(task: Task, features: Features) -> None:
    spaces = task.spaces
    if features.obs_width not in (None, spaces.width):
        raise ValueError(
            f"{task.name} has observations of {spaces.width} numbers, but {features!r} takes {features.obs_width}"
            + "; a discrete part is one number here, and one-hot only in a gymnasium.wrappers.FlattenObservation"
            * bool(spaces.categories)
        )
    if spaces.states:
        ends = (np.array([state], features.obs_dtype) for state in (spaces.states[0], spaces.states[-1]))
        if any(map(features.complaint, ends)):
            raise ValueError(
                f"{features!r} does not cover the states of {task.name}, {spaces.states[0]} to {spaces.states[-1]}"
            )
    elif isinstance(features, (StateFeatures, Indices)) and len(spaces.categories) < spaces.width:
        raise ValueError(f"{task.name} has continuous observations, which {features!r} cannot take; use td.Tiles")


def exploring_agent(algorithm: Algorithm, features: Features, task: Task, budget: Budget, settings: Any) -> Agent:
    """With the default ε."""
    if features.linear and task.epsilon is not None:
        return Agent(algorithm, features, epsilon=task.epsilon, **settings)
    agent = Agent(algorithm, features, epsilon=_epsilon(features, budget.episodes, budget.steps), **settings)
    agent._planned = np.array(budget.goal(Counts())) if algorithm.family.explores_by_values else None
    return agent


def still_exploring(learner: OnlineLearner, episodes: int | None, steps: int | None) -> OnlineLearner:
    """The learner, for so much more training. Past the budget that its default ε was made for, ε rises and falls again.

    A run that is still short explores as one of the usual length would. Later, the less that a part adds to the run,
    the less it explores, since a policy needs long stretches without exploration to settle.
    """
    if not isinstance(learner, Agent) or learner._planned is None:
        return learner
    clock, planned = learner._engine.state.clock[0], Counts(*learner._planned.tolist())
    now = Counts(int(clock["steps"]), int(clock["episodes"]))
    goal = Budget(episodes, steps, 1).goal(now)
    if not now.has_reached(planned) and goal.steps <= planned.steps and goal.episodes <= planned.episodes:
        return learner
    done, more = (now.steps, steps) if steps else (now.episodes, episodes or 1)
    of_part, of_usual_run = _epsilon(learner.features, episodes, steps), _epsilon(learner.features, None, USUAL_STEPS)
    start = max(learner.epsilon, of_part.start * (more / (done + more)) ** 2)
    schedules = of_part.replace(start=start, delay=done), of_usual_run
    renewed = learner._copy_with(epsilon=max(schedules, key=lambda schedule: ramp_of(schedule).at(clock)))
    renewed._planned = np.array(goal)
    return renewed


def _epsilon(features: Features, episodes: int | None, steps: int | None) -> Schedule:
    """Zero weights already try every action of a linear agent; a network needs far more chance."""
    start, end, share = (0.1, 0.0, 0.5) if features.linear else (1.0, 0.01, 0.1)
    if isinstance(features, Pairs):  # a game keeps showing new scenes, so some chance stays
        end, share = 0.01, 0.2
    if steps:
        return Schedule(start, end, steps=max(1, round(share * steps)))
    return Schedule(start, end, episodes=max(1, round(share * (episodes or 0))))
