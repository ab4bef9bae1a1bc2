"""Tasks defined by plain `reset` and `step` functions, the users' own and the built-in ones alike."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.intrinsics import to_fixed_tuple
from tdlambda.compiler.ops import guarded_op, op
from tdlambda.compiler.user_code import adopt
from tdlambda.core import checks
from tdlambda.core.pieces import added_later, numeric_record
from tdlambda.tasks.base import Dynamics, Spaces, Task

_PROBES, _PROBING_STEPS = 200, 20_000  # the states at which a function of true values is asked, and from how many


class Simulation(Task):
    """Subclasses have `reset(rng, p) -> state` and `step(state, action, rng, p) -> state, reward, terminated`.

    `p` holds the task's numeric settings by name, and may be left out of both.
    """

    def compile(self) -> tuple[Dynamics, Any]:
        spaces = self.spaces
        reset, step = (adopt(getattr(self, name)) for name in ("reset", "step"))
        dynamics = _dynamics(reset, step, len(spaces.bounds), len(spaces.action_bounds or ()))
        return dynamics, numeric_record(self.constants())

    def first_state(self, rng: np.random.Generator) -> Any:
        """`reset`, uncompiled."""
        return self._call("reset", rng)

    def advance(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, float, bool]:
        """`step`, uncompiled."""
        return self._call("step", state, action, rng)

    def _call(self, name: str, *arguments: Any) -> Any:
        function = getattr(self, name)
        return function(*(*arguments, self._record)[: _arity(function)])

    @functools.cached_property
    def _record(self) -> Any:
        return numeric_record(self.constants())[0]


@functools.cache
def _arity(function: Callable[..., Any]) -> int:
    return len(inspect.signature(function).parameters)


@functools.cache
def _dynamics(reset: Any, step: Any, dimensions: int, action_dimensions: int) -> Dynamics:
    """With no dimensions, a state or an action is one whole number; otherwise it is a tuple of floats."""
    reset_takes_p, step_takes_p = _arity(reset) > 1, _arity(step) > 3
    wrap = op if step.__module__.startswith("tdlambda.") else guarded_op
    load_state, load_action, store = _loader(dimensions), _loader(action_dimensions), _storer(dimensions)

    @wrap
    def compiled_reset(p: Any, rng: Any, out: np.ndarray) -> None:
        if reset_takes_p:
            store(out, reset(rng, p[0]))
        else:
            store(out, reset(rng))

    @wrap
    def compiled_step(p: Any, rng: Any, obs: np.ndarray, action: np.ndarray, out: np.ndarray) -> Any:
        if step_takes_p:
            state, reward, terminated = step(load_state(obs), load_action(action), rng, p[0])
        else:
            state, reward, terminated = step(load_state(obs), load_action(action), rng)
        store(out, state)
        return float(reward), bool(terminated), False, 1.0

    return Dynamics(compiled_reset, compiled_step)


@op
def _whole_number(row: np.ndarray) -> int:
    return int(row[0])


@op
def _store_number(out: np.ndarray, state: int) -> None:
    out[0] = state


@functools.cache
def _loader(n: int) -> Callable[..., Any]:
    return op(lambda row: to_fixed_tuple(row, n)) if n else _whole_number


@functools.cache
def _storer(n: int) -> Callable[..., Any]:
    @op
    def store(out: np.ndarray, state: Any) -> None:
        if len(state) != n:
            raise ValueError("the task's state must have one number for each pair of bounds")
        for i in range(n):
            out[i] = state[i]

    return store if n else _store_number


class CustomTask(Simulation, stored_as="CustomTask"):
    """Your own task: `reset(rng) -> state` and `step(state, action, rng) -> (state, reward, terminated)`.

    A state is a tuple of floats, with `bounds` for each, or a number in range(n_states). An action is a number
    in range(n_actions), or a tuple within `action_bounds`; with neither it is a prediction task. `rng` has
    random(), uniform(low, high), integers(high) and normal(loc, scale). A last argument `p`, if the functions
    take one, has the entries of `params` as attributes. A prediction task is scored against the returns that come,
    unless it gives `true_values` for its `gamma`: a function of the state (and `p`), or a table by state.
    """

    reset: Callable[..., Any] = field(kw_only=False)
    step: Callable[..., Any] = field(kw_only=False)
    bounds: Any = None
    n_states: int | None = None
    n_actions: int | None = None
    action_bounds: Any = None
    params: dict[str, float] = field(default_factory=dict)
    gamma: Any = 0.99
    max_steps: int | None = 10_000
    true_values: Any = added_later()

    ends_in_failure = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, takes in (("reset", ("rng",)), ("step", ("state", "action", "rng"))):
            if _arity(adopt(getattr(self, name))) - len(takes) not in (0, 1):
                raise TypeError(f"{name} must take ({', '.join(takes)}), and optionally p")
        if (self.bounds is None) == (self.n_states is None):
            raise ValueError("give either bounds, one (low, high) for each number of a state, or n_states")
        if self.n_actions is not None and self.action_bounds is not None:
            raise ValueError("give n_actions or action_bounds, not both")
        for name in ("n_states", "n_actions"):
            if getattr(self, name) is not None:
                checks.count(name, getattr(self, name))
        if self.bounds is not None:
            self._normalise("bounds", checks.bounds(self.bounds, finite=False))
        if self.action_bounds is not None:
            self._normalise("action_bounds", checks.bounds(self.action_bounds))
        self._normalise("params", {name: checks.number(name, value) for name, value in self.params.items()})
        if self.true_values is not None and self.spaces.controlled:
            raise ValueError("true_values are for a prediction task, which has no actions")
        if not (self.true_values is None or callable(self.true_values)):
            self._normalise("true_values", checks.array("true_values", self.true_values, 1))
            if len(self.true_values) != self.n_states:
                raise ValueError("true_values must be a function of the state, or have an entry for each of n_states")

    def constants(self) -> dict[str, Any]:
        return self.params

    def sorted_settings(self, given: dict[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in given.items() if name not in self._setting_names}
        for name in own:
            checks.choice("CustomTask setting", name, [*self.params, *self._setting_names])
        return {"params": self.params | own} | {name: given[name] for name in given.keys() - own.keys()}

    @property
    def knows_true_values(self) -> bool:
        return self.true_values is not None

    def truth(self, gamma: Any) -> np.ndarray:
        if not (gamma is self.gamma or callable(self.gamma) or np.array_equal(gamma, self.gamma)):
            raise ValueError(f"the task's true_values are for its own gamma, {self.gamma}, and not for {gamma}")
        return self._truth

    @functools.cached_property
    def _truth(self) -> np.ndarray:
        """Numbered states count equally, and others as often as they are visited."""
        states = range(self.n_states) if self.n_states else self._visited()
        values = (
            [self._call("true_values", state) for state in states] if callable(self.true_values) else self.true_values
        )
        return np.c_[checks.array("true_values", values, 1), np.full(len(states), 1 / len(states)), states]

    def _visited(self) -> list[Any]:
        rng, states, ended, length = np.random.default_rng(0), [], True, 0
        for _ in range(_PROBING_STEPS):
            if ended or length == self.max_steps:
                state, length = self.first_state(rng), 0
            states.append(state := tuple(state))
            (state, _, ended), length = self.advance(state, 0, rng), length + 1
        return [states[k] for k in rng.choice(len(states), _PROBES, replace=False)]

    @property
    def spaces(self) -> Spaces:
        return Spaces(
            states=range(self.n_states) if self.n_states else None,
            bounds=self.bounds or (),
            actions=range(self.n_actions) if self.n_actions else None,
            action_bounds=self.action_bounds,
        )
