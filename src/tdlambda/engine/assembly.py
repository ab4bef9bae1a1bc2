"""Putting a learner together: its compiled operations, and its first state."""

import math
import types
from typing import Any

import numpy as np

from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.lanes import WIDTH, allocate, floats
from tdlambda.compiler.ops import nothing, op
from tdlambda.compiler.pinned import pinned
from tdlambda.compiler.structs import Static
from tdlambda.core import checks
from tdlambda.core.pieces import numeric_record
from tdlambda.engine import divergence, signals, step
from tdlambda.engine.initial_value import origin_at
from tdlambda.engine.settings import Settings, fitted_weights
from tdlambda.engine.state import CLOCK, LearnerState
from tdlambda.engine.step_sizes import adaptation
from tdlambda.engine.trail import trail_for
from tdlambda.engine.translating import translated
from tdlambda.features.base import MAX_WEIGHTS
from tdlambda.memory.declarations import (
    VECTORS,
    Array,
    Declaration,
    Number,
    PerWeight,
    RecentSteps,
    Scalars,
    Weights,
    named,
)
from tdlambda.memory.history import empty_history
from tdlambda.memory.rule_state import RuleState
from tdlambda.networks.base import Network

_MOST_BYTES_OF_ARRAYS = 8 * 2**30


class Engine:
    """With `blocks`, it is a stack of so many learners, and with `lanes` each of those is WIDTH learners.

    They share their features and their clock. `step_sizes` is [block, lane, α and β], if these differ among them.
    """

    def __init__(
        self,
        settings: Settings,
        seed: tuple[int, int] = (0, 0),
        *,
        blocks: int | None = None,
        lanes: bool = False,
        step_sizes: np.ndarray | None = None,
        on_divergence: tuple[divergence.Guard, Any] = divergence.STOP,
    ) -> None:
        algorithm, features, family = settings.algorithm, settings.features, settings.algorithm.family
        if not (algorithm.rewards.discounted or np.array_equal(settings.gamma, 1)):
            raise ValueError(f"{type(algorithm).__name__} learns from the average reward, so gamma must be 1")
        algorithm.check_decay(settings.gamma)
        self.settings, self.lanes, self.size = settings, lanes, math.prod(settings.weight_shape)
        checks.count("the number of weights", self.size * (blocks or 1) * (WIDTH if lanes else 1), high=MAX_WEIGHTS)
        requirement = algorithm.requirement(features)
        self.declared, self._constants, self.rule = translated(settings)
        self.vector_names = named(self.declared, *VECTORS)
        self._restarting = [
            name for name in named(self.declared, PerWeight, Number) if self.declared[name].lasts == "episode"
        ]

        encoding, features_data = features.compile(settings.outputs)
        signals_at, signals_data = signals.compile_signals(settings)
        behaviour, policy = family.compile(settings, seed, self.rule.reads_choice)
        (adapt, adapts_data, adapts_numbers), (guard, guards_numbers) = adaptation(algorithm, features), on_divergence
        rewards, check = algorithm.rewards, step.checking(algorithm.traits.rho, algorithm.traits.interest)
        origin, origins_numbers = origin_at(settings.initial_value, rewards.functions.unit)
        forget, history = step.forgetting(self.rule.forget), self._new_history(features_data)
        self.operations = step.Operations(
            encoding=encoding,
            signals_at=signals_at,
            lam_given=family.lam_reader(signals.lam_among_given),
            behaviour=behaviour,
            check=check,
            learn=step.learning(
                check, requirement.check, behaviour, rewards.functions, origin, guard, adapt, self.rule.apply, forget
            ),
            forget=forget,
            is_full=nothing if history is None else _history_is_full,
            worth=origin.worth,
            guard=guard,
        )

        # By their fields in the record.
        self.numbers: dict[str, Declaration] = {**step.NUMBERS, **rewards.numbers, **adapts_numbers, **guards_numbers}
        self.numbers |= origins_numbers
        self.numbers |= {f"rule.{name}": self.declared[name] for name in named(self.declared, Number)}
        rule_state = self._new_rule_state(blocks, lanes, history)
        clock = np.array([(0, 0, True)], CLOCK)
        self.state = LearnerState(
            rule_state, clock, requirement.data, adapts_data, features_data, signals_data, policy, trail_for(features)
        )
        self._start(step_sizes, seed)

    @property
    def state(self) -> LearnerState:
        return self.pinned.value

    @state.setter
    def state(self, state: LearnerState) -> None:
        self.pinned = pinned(state)

    def number(self, field: str) -> np.ndarray:
        """A view, [block, lane]."""
        return floats(self.state.rule.records[field])

    def vector(self, name: str) -> np.ndarray:
        """A copy, with any blocks first and the lanes last."""
        return self.state.rule.store.read(self.vector_names.index(name))

    def array(self, name: str) -> np.ndarray:
        return self.state.rule.arrays[named(self.declared, Array, Scalars).index(name)]

    def start_from(self, weights: Any) -> None:
        """Give w its first values, which are the same in every block and lane."""
        self.start_each_from(fitted_weights(weights, self.settings.weight_shape).reshape(-1, 1))

    def start_each_from(self, weights: np.ndarray) -> None:
        self.state.rule.store.write(0, weights)
        largest = self.number("largest_reward")
        largest[...] = np.maximum(largest, abs(weights).max(axis=-2))

    def make_room(self, width: int = 0) -> None:
        """In the history, for one more step of `width` entries."""
        if history := self.state.rule.history:
            self.set_history(history.restored(history.snapshot(), width))

    def set_history(self, history: Any) -> None:
        self.state = self.state._replace(rule=self.state.rule._replace(history=history))

    def end_episode(self) -> None:
        if not self.state.clock["first"][0]:
            specialise(_forgetting_loop, (self.operations.forget,), self.state.rule)(self.state.rule)
            self.state.clock["first"] = True

    def _new_history(self, features_data: Any) -> Any:
        if not named(self.declared, RecentSteps):
            return None
        rows = features_data.rows
        return empty_history(rows.dtype, rows.shape[1] or self.settings.features.obs_width or 0)

    def _new_rule_state(self, blocks: int | None, lanes: bool, history: Any) -> RuleState:
        stack, count = (blocks,) if blocks else (), blocks or 1
        made = [self.declared[name].make(self.size) for name in named(self.declared, Array)]  # type: ignore[attr-defined]
        checks.count("the bytes of the method's arrays", count * sum(a.nbytes for a in made), 0, _MOST_BYTES_OF_ARRAYS)
        arrays = [array[None] if count == 1 else np.repeat(array[None], count, axis=0) for array in made]
        arrays += [allocate((count, Scalars.length), lanes) for _ in named(self.declared, Scalars)]
        constants = numeric_record(self._constants) if self._constants else None
        if constants is not None:
            constants.flags.writeable = False
        records = allocate((count,), lanes, [*self.numbers, *(f"start.{name}" for name in self._restarting)])
        store = self.rule.lowering.allocate(self.declared, self.size, stack, lanes)
        return RuleState(store, records, constants, tuple(arrays), history, Static(0))

    def _start(self, step_sizes: np.ndarray | None, seed: tuple[int, int]) -> None:
        algorithm, features, store = self.settings.algorithm, self.settings.features, self.state.rule.store
        if step_sizes is None:
            pairs, which = [algorithm.step_sizes((features.squared_norm or 1.0) if features.linear else None)], None
        else:
            distinct, which = np.unique(step_sizes.view(complex).ravel(), return_inverse=True)  # a pair is one number
            pairs = distinct.view(float).reshape(-1, 2).tolist()
        shared = algorithm.settings()
        known = [types.SimpleNamespace(**shared | {"alpha": alpha, "beta": beta}) for alpha, beta in pairs]

        def first_values(name: str, declaration: Declaration) -> Any:
            """One number, or [block, lane]. An optimizer's state starts from that optimizer's settings."""
            if not callable(getattr(declaration, "start", None)):
                return declaration.first_value(None)
            owner = name.removeprefix("rule.").rpartition(".")[0]
            own = algorithm.optimizers()[owner].settings() if owner else None
            values = [declaration.first_value(types.SimpleNamespace(**vars(p) | own) if own else p) for p in known]
            return values[0] if step_sizes is None else np.array(values)[which].reshape(step_sizes.shape[:-1])

        for field, declaration in self.numbers.items():
            if getattr(declaration, "start", 0):
                self.number(field)[...] = first_values(field, declaration)
        for name in self._restarting:
            self.number(f"start.{name}")[...] = first_values(name, self.declared[name])
        for name in named(self.declared, PerWeight):
            values = np.asarray(first_values(name, self.declared[name]))
            store.write(self.vector_names.index(name), values[..., None, :] if values.ndim else values)
        if isinstance(features, Network):
            rng, self.number("largest_reward")[...] = np.random.default_rng(seed), 1.0
            for k in range(len(named(self.declared, Weights))):
                store.write(k, features.weights_for_run(seed[1], self.settings.outputs, rng)[:, None])


@op
def _history_is_full(rule: RuleState, width: int) -> bool:
    return not rule.history.has_room(width)


def _forgetting_loop(forget: Any) -> Any:
    def end_episode(rule: RuleState) -> None:
        forget(rule)

    return end_episode
