"""Learners that `train` and `evaluate` are to work on, from objects and from checkpoints."""

import json
import os
from typing import Any

from tdlambda.core.pieces import describe
from tdlambda.learners.loading import load
from tdlambda.learners.online import OnlineLearner


def copy_or_load(source: Any) -> OnlineLearner:
    if isinstance(source, str) and not os.path.exists(source):
        raise ValueError(f"there is no checkpoint {source!r}; an algorithm is given as an object, such as td.Sarsa()")
    learner = load(source) if isinstance(source, (str, os.PathLike)) else source
    if not isinstance(learner, OnlineLearner):
        raise TypeError(f"expected a Predictor, an Agent or the path of one's checkpoint, got {learner!r}")
    return learner.copy() if learner is source else learner


def load_like(path: os.PathLike[str], like: OnlineLearner) -> OnlineLearner:
    """A checkpoint that was made with the same own code as `like`."""
    settings = like._constructor_keywords
    return load(path, **{name: value for name, value in settings.items() if '"code":' in json.dumps(describe(value))})
