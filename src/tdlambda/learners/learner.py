"""What `Predictor`, `Agent` and `Horde` share: their state, its stored form, and their errors."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self, cast

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.ops import F
from tdlambda.core import status
from tdlambda.core.errors import DivergenceError
from tdlambda.engine.assembly import Engine
from tdlambda.engine.settings import Settings
from tdlambda.engine.snapshot import restore, snapshot
from tdlambda.features.base import Features
from tdlambda.memory.declarations import Number, Trace, Weights, named
from tdlambda.memory.stored import Arrays, inside, under
from tdlambda.storage import checkpoint


def exclusive(method: F) -> F:
    """Compiled code releases the GIL, so threads that share a learner must take turns."""

    @functools.wraps(method)
    def locked(self: "Learner", *arguments: Any, **keywords: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **keywords)

    return cast(F, locked)


class Learner:
    stored_as: ClassVar[str]  # its kind in a checkpoint

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, threading.RLock()
        self._bookmark: dict[str, np.ndarray] = {}  # where `train` left off, in the middle of an episode
        self._live_bookmark: Callable[[], dict[str, np.ndarray]] | None = None  # gives it while `train` is under way

    @property
    def _settings(self) -> Settings:
        return self._engine.settings

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        """The constructor's, without the first weights."""
        return {"algorithm": self.algorithm, "features": self.features, "gamma": self.gamma}

    @property
    def algorithm(self) -> Algorithm:
        return self._settings.algorithm

    @property
    def features(self) -> Features:
        return self._settings.features

    @property
    def gamma(self) -> Any:
        return self._settings.gamma

    @property
    def alpha(self) -> float:
        """The step size in use, which is chosen from the features if the algorithm leaves it out."""
        return float(self._engine.number("alpha").flat[0])

    @property
    def steps(self) -> int:
        """How many transitions it has learned from."""
        return int(self._engine.state.clock["steps"][0])

    @property
    def weights(self) -> np.ndarray:
        """A copy of w."""
        return self._vector("w")

    @property
    def second_weights(self) -> np.ndarray:
        """A copy of the second weight vector: v of the gradient methods, or an actor's θ."""
        if len(names := named(self._engine.declared, Weights)) < 2:
            raise AttributeError(f"{type(self.algorithm).__name__} has only one weight vector")
        return self._vector(names[1])

    @property
    def trace(self) -> np.ndarray:
        """A copy of z; zeros between episodes, and for a forward view."""
        names = named(self.algorithm.declared, Trace)
        return self._vector(names[0]) if names else np.zeros_like(self.weights)

    @property
    @exclusive
    def state(self) -> dict[str, Any]:
        """A copy of each vector and number that the rule declares, by name; an optimizer's are "w.NAME"."""
        engine = self._engine
        vectors = {name: self._vector(name) for name in engine.vector_names}
        return vectors | {
            name: self._arranged_number(engine.number(f"rule.{name}")) for name in named(engine.declared, Number)
        }

    @exclusive
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, atomically, for `td.load`."""
        checkpoint.write(path, self.stored_as, self._constructor_keywords, self._snapshot())

    @exclusive
    def copy(self) -> Self:
        return self._copy_with()

    def _copy_with(self, **settings: Any) -> Self:
        return _restored(type(self), self._constructor_keywords | settings, self._snapshot())

    @exclusive
    def end_episode(self) -> None:
        """Give up the episode under way: clear the traces, and drop a forward view's pending updates."""
        self._bookmark = {}
        self._engine.end_episode()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), self._constructor_keywords, self._snapshot())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.algorithm!r} on {self.features!r}, {self.steps:,} steps>"

    @exclusive
    def _vector(self, name: str) -> np.ndarray:
        with np.errstate(all="ignore"):
            vector = self._arranged(self._engine.vector(name))
        if not np.isfinite(vector).all():
            raise self._divergence()
        return vector

    def _arranged(self, vector: np.ndarray) -> np.ndarray:
        return vector.reshape(self._settings.weight_shape)

    def _arranged_number(self, number: np.ndarray) -> Any:
        return number.item()

    def _snapshot(self) -> dict[str, np.ndarray]:
        bookmark = self._live_bookmark() if self._live_bookmark else self._bookmark
        return snapshot(self._engine) | {"trail": self._engine.state.trail.mark} | inside("run", bookmark)

    def _restore(self, saved: Arrays) -> None:
        restore(self._engine, saved)
        self._engine.state.trail.mark[...] = saved.get("trail", 0)
        self._bookmark = {name: array.copy() for name, array in under("run", saved).items()}

    def _refuse(self, outcome: int, observations: dict[str, Any], values: dict[str, Any], where: str = "") -> NoReturn:
        """Raise the error for a compiled loop's status. Bad observations come first, as they can cause the rest."""
        self.features.raise_pending(self._engine.state.features)
        for name, obs in observations.items():
            if complaint := self.features.complaint(obs):
                raise ValueError(f"{where}{name} {complaint}")
        if outcome == status.DIVERGED:
            raise self._divergence()
        name, problem = status.REFUSALS[outcome]
        if outcome in (status.BAD_ACTION, status.BAD_NEXT_ACTION):
            problem += f" (allowed: {self._settings.action_bounds or self._settings.actions})"
        shown = f" = {values[name]}" if values.get(name) is not None else ""
        raise ValueError(f"{where}{name}{shown} {problem}")

    def _divergence(self) -> DivergenceError:
        alpha, norm = self.alpha, self.features.squared_norm
        if not self.features.linear:
            advice = (
                f"The gradients exploded: try alpha <= {alpha / 10:.3g}, or a Stream method, which bounds its step."
            )
        elif norm and alpha > 1 / norm:
            advice = f"Try alpha <= 1/{norm:g} = {1 / norm:.3g}: each update moves the value {norm:g} times alpha."
        else:
            advice = (
                f"Try alpha <= {alpha / 4:.3g}, or leave alpha out."
                if self.algorithm.alpha
                else f"Try alpha <= {alpha / 4:.3g}."
            )
        if self.algorithm.traits.rho and len(named(self._engine.declared, Weights)) == 1:
            advice += " Off-policy, or with a varying lam, some methods diverge at any alpha; td.GTD and td.GQ do not."
        return DivergenceError(f"{self.algorithm!r} diverged at step {self.steps:,}. {advice}", self.steps)


def _restored(kind: Any, arguments: dict[str, Any], saved: Arrays) -> Any:
    learner = kind(**arguments)
    learner._restore(saved)
    return learner
