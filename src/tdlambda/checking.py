"""`td.check`: put your own rule, task or features through the checks that catch the usual mistakes."""

from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.algorithms.stream import StreamAC
from tdlambda.algorithms.td import TD, Sarsa
from tdlambda.engine.settings import check_algorithm
from tdlambda.features import CustomFeatures, Indices, Vector
from tdlambda.learners.agent import Agent
from tdlambda.learners.predictor import Predictor
from tdlambda.networks import MLP
from tdlambda.networks.layered import LayeredNetwork
from tdlambda.networks.layers import Linear
from tdlambda.tasks.simulation import Simulation
from tdlambda.training.training import train

_STEPS, _FEATURES = 400, 12


def check(piece: Any, observations: Any = None) -> None:
    """Raise a ValueError or TypeError that says what is wrong with `piece`, or return if nothing is found.

    Features are tried on `observations`, by default on points of the unit cube.
    """
    if isinstance(piece, Algorithm):
        _check_algorithm(piece)
    elif isinstance(piece, Simulation):
        _check_task(piece)
    elif isinstance(piece, CustomFeatures):
        _check_features(
            piece, np.random.default_rng(0).random((_STEPS, piece.inputs)) if observations is None else observations
        )
    else:
        raise TypeError(f"td.check takes an algorithm, a td.CustomTask or td.CustomFeatures, got {piece!r}")


class _LinearNetwork(LayeredNetwork):
    """A network that must learn just what linear features do, if the last of these is always 1."""

    @property
    def size(self) -> int:
        return _FEATURES - 1

    @property
    def obs_width(self) -> int:
        return self.size

    def layers(self, outputs: int) -> list[Any]:
        return [Linear(self.size, outputs)]

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        return np.zeros(self.weight_shape(outputs))


def _check_algorithm(algorithm: Algorithm) -> None:
    """One stream of binary features, given as indices, as vectors and to a network, must teach it the same."""
    check_algorithm(algorithm)
    rng, traits, outputs = np.random.default_rng(0), algorithm.traits, 2 if algorithm.family.acts else 1
    indices = rng.permuted(np.tile(np.arange(_FEATURES - 1), (_STEPS + 1, 1)), axis=1)[:, :3]
    indices[:, -1] = _FEATURES - 1
    vectors, rewards = np.eye(_FEATURES)[indices].sum(axis=1), rng.normal(size=_STEPS)
    actions, ends = rng.integers(2, size=_STEPS + 1), rng.random(_STEPS) < 0.05
    first = rng.normal(size=(outputs, _FEATURES))
    if traits.networks:  # whose default step sizes would differ
        alpha, beta = algorithm.step_sizes(3.0)
        algorithm = algorithm.replace(alpha=alpha, **{"beta": beta} if "beta" in algorithm.settings() else {})

    def learned(features: Any, obs: np.ndarray, weights: np.ndarray, **changes: Any) -> np.ndarray:
        shared: Any = {"gamma": 0.9 if algorithm.rewards.discounted else 1.0, "weights": weights.ravel()}
        if not algorithm.family.acts:
            predictor = Predictor(algorithm, features, **shared)
            predictor.update_many(obs[:-1], rewards, obs[1:], terminated=ends, **changes)
            return predictor.weights.reshape(weights.shape)
        agent = Agent(algorithm, features, n_actions=2, **shared)
        agent.update_many(obs[:-1], actions[:-1], rewards, obs[1:], actions[1:], terminated=ends)
        return agent.weights.reshape(weights.shape)

    sparse = learned(Indices(_FEATURES), indices, first)
    if (sparse == first).all():
        raise ValueError("the rule never changes the weights m.w, or its changes add up to nothing")
    others = {"dense features": learned(Vector(_FEATURES), vectors, first)}
    if traits.networks:
        others["a network"] = learned(_LinearNetwork(standardise=False), vectors[:, :-1], first.T).T
    for kind, weights in others.items():
        if not np.allclose(sparse, weights, rtol=1e-8, atol=1e-8):
            gap = abs(sparse - weights).max()
            raise ValueError(f"the rule learns weights that differ by {gap:.3g} on sparse features and on {kind}")
    for name in () if algorithm.family.acts else ("rho", "interest"):
        if getattr(traits, name) and (learned(Indices(_FEATURES), indices, first, **{name: 0.5}) == sparse).all():
            raise ValueError(f"the traits say that the rule uses t.{name}, but it makes no difference")


def _check_task(task: Simulation) -> None:
    if _wander(task) != _wander(task):
        raise ValueError("the task differs between runs with one seed; draw every random number from `rng`")
    spaces = task.spaces
    algorithm = StreamAC() if spaces.action_bounds else Sarsa() if spaces.actions else TD()
    train(algorithm, task, steps=_STEPS, features=None if spaces.states or np.isfinite(spaces.bounds).all() else MLP())


def _wander(task: Simulation) -> list[Any]:
    """Act at random, uncompiled, so that a mistake gets Python's own traceback."""
    rng, spaces, path = np.random.default_rng(0), task.spaces, []
    state = _checked_state(task, task.first_state(rng), "reset")
    for _ in range(_STEPS):
        action: Any = int(rng.integers(len(spaces.actions or [0])))
        if spaces.action_bounds:
            action = tuple(rng.uniform(*np.clip(spaces.action_bounds, -1e3, 1e3).T))
        outcome = task.advance(state, action, rng)
        if not isinstance(outcome, tuple) or len(outcome) != 3:
            raise TypeError(f"step must return (state, reward, terminated), got {outcome!r}")
        if np.ndim(outcome[1]) or not np.isfinite(outcome[1]):
            raise ValueError(f"step({state}, {action}) gave the reward {outcome[1]}, which is not a finite number")
        state = (
            _checked_state(task, task.first_state(rng), "reset")
            if outcome[2]
            else _checked_state(task, outcome[0], "step")
        )
        path.append((state, outcome[1]))
    return path


def _checked_state(task: Simulation, state: Any, source: str) -> Any:
    spaces = task.spaces
    if spaces.states:
        if np.ndim(state) or state not in spaces.states:
            raise ValueError(f"{source} gave the state {state!r}, which is not in {spaces.states}")
        return state
    low, high = np.transpose(spaces.bounds)
    if np.shape(state) != low.shape or not np.all((low <= state) & (state <= high)):
        raise ValueError(f"{source} gave the state {state!r}, which is not a tuple within the bounds {spaces.bounds}")
    return tuple(state)


def _check_features(features: CustomFeatures, observations: Any) -> None:
    rows = features.as_rows(observations)
    compiled = features.transform(rows)
    for obs, expected in zip(rows.copy(), compiled, strict=True):
        features.encode(obs.copy(), out := np.zeros_like(expected))
        if not np.allclose(out, expected):
            raise ValueError(
                f"for {obs}, encode gives {out} in Python but {expected} compiled; it must depend on obs alone"
            )
    if len(rows) > 1 and (compiled == compiled[0]).all():
        raise ValueError("every observation gets the same features; write them into `out`, as in `out[0] = ...`")
