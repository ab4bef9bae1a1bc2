"""Putting a learner's module together: the input scaler, the features or network, and the outputs' units."""

import types
from collections.abc import Callable

import numpy as np
from torch import nn

from tdlambda.core.fingerprint import is_users
from tdlambda.engine.assembly import Engine
from tdlambda.export import stages
from tdlambda.export.functions import function_of, unsupported
from tdlambda.export.observations import Exported
from tdlambda.families.actor import Actor
from tdlambda.families.distributions import _units
from tdlambda.memory.declarations import Weights, named
from tdlambda.networks.base import Network


def to_torch(engine: Engine, vector: Callable[[str], np.ndarray], *, critic: bool = False) -> nn.Module:
    """`vector` reads the learner's weights by name.

    An actor's module gives its policy's outputs, unless `critic`.
    """
    settings, features, family = engine.settings, engine.settings.features, engine.settings.algorithm.family
    if is_users(type(features).compile):  # a subclass of ours that computes something else
        raise unsupported(features)
    policy = isinstance(family, Actor) and not critic
    weights = vector(named(engine.declared, Weights)[1 if policy else 0])
    parts = [function_of(features, np.atleast_2d(weights) if features.linear else weights, settings.outputs)]
    if isinstance(features, Network) and (scaler := features.scaler(engine.state.features)):
        parts.insert(0, stages.Standardise(*scaler))
    if not policy:
        if isinstance(family, Actor):
            parts.append(stages.Column(slice(1)))
        parts.append(stages.Rescale(_unit(engine), settings.initial_value or 0.0))
        if not family.acts and weights.ndim == 1:  # a Predictor, not a Horde
            parts.append(stages.Column(0))
    elif settings.action_bounds:
        bounds = np.array(settings.action_bounds, float)
        parts.append(stages.Gaussian(bounds, np.array([_units(pair) for pair in bounds])))
    return Exported(features, parts).eval().requires_grad_(False)


def _unit(engine: Engine) -> float:
    numbers = types.SimpleNamespace(**{name: engine.number(name).flat[0] for name in engine.numbers})
    return float(engine.settings.algorithm.rewards.functions.unit(numbers))
