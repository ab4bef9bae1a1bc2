"""The algorithm, features and exploration that `train` uses when it is given none."""

from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.engine.settings import as_features
from tdlambda.families.exploration import Schedule
from tdlambda.features import Indices
from tdlambda.features.base import Features, StateFeatures
from tdlambda.networks import MLP
from tdlambda.tasks import Task


def algorithm_for(task: Task) -> str:
    if task.spaces.controlled:
        return "stream-ac" if task.spaces.action_bounds else "true-online-sarsa"
    return "gtd" if task.off_policy or task.lam else "true-online-td"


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
        )
    if spaces.states:
        ends = (np.array([state], features.obs_dtype) for state in (spaces.states[0], spaces.states[-1]))
        if any(map(features.complaint, ends)):
            raise ValueError(
                f"{features!r} does not cover the states of {task.name}, {spaces.states[0]} to {spaces.states[-1]}"
            )
    elif isinstance(features, (StateFeatures, Indices)) and len(spaces.categories) < spaces.width:
        raise ValueError(f"{task.name} has continuous observations, which {features!r} cannot take; use td.Tiles")


def epsilon_for(task: Task, features: Features, episodes: int | None, steps: int | None) -> float | Schedule:
    """Zero weights already try every action of a linear agent; a network needs far more chance."""
    if features.linear and task.epsilon is not None:
        return task.epsilon
    start, end, share = (0.1, 0.0, 0.5) if features.linear else (1.0, 0.01, 0.1)
    if steps:
        return Schedule(start, end, steps=max(1, round(share * steps)))
    return Schedule(start, end, episodes=max(1, round(share * (episodes or 0))))
