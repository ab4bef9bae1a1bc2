"""A learner's settings, checked."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.core import checks
from tdlambda.core.pieces import is_torch_module
from tdlambda.features.base import Features
from tdlambda.networks import TorchModule


class Settings(NamedTuple):
    """A predictor has no actions."""

    algorithm: Algorithm
    features: Features
    gamma: Any
    interest: Any = 1.0
    actions: Any = ()  # a range
    action_bounds: Any = None
    epsilon: Any = 0.0
    temperature: Any = None  # of a softmax, in place of ε
    initial_value: float | None = None

    @property
    def outputs(self) -> int:
        return 2 * len(self.action_bounds) if self.action_bounds else len(self.actions) or 1

    @property
    def action_width(self) -> int:
        return len(self.action_bounds or [0])

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return self.features.weight_shape(self.outputs)


def check_algorithm(algorithm: Any) -> None:
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"expected an algorithm with its settings, such as td.TrueOnlineTD(), got {algorithm!r}")


def matched(algorithm: Algorithm, features: Any) -> Features:
    """`features`, if `algorithm` can work with them, with what they left open filled in."""
    check_algorithm(algorithm)
    features = as_features(features)
    if not (features.linear or algorithm.traits.networks):
        raise ValueError(
            f"{algorithm!r} holds for linear values only; with a network use {algorithm.family.for_networks}"
        )
    return features.suited(algorithm.streaming, algorithm.chosen_optimizer.bounded)


def as_features(features: Any) -> Features:
    if is_torch_module(features):
        return TorchModule(features)
    if not isinstance(features, Features):
        raise TypeError(f"expected features, such as td.OneHot(n), td.Vector(n) or td.Tiles(bounds), got {features!r}")
    return features


def fitted_weights(weights: Any, shape: tuple[int, ...]) -> np.ndarray:
    """From one number, one row for all, or every weight."""
    given = checks.array("weights", weights, (0, 1, 2))
    if given.shape not in ((), shape, shape[-1:], (math.prod(shape),)):
        raise ValueError(f"weights must be one number or have shape {shape}, got {given.shape}")
    return given.reshape(shape) if given.size == math.prod(shape) else np.broadcast_to(given, shape)
