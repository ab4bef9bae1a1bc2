"""Translating a rule for the cheapest store that can serve it."""

import contextlib
import functools
import hashlib
import numbers
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from tdlambda.compiler.emitter import Runtime, Slip
from tdlambda.compiler.intrinsics import real, whole
from tdlambda.compiler.kernels import is_ours, name_of
from tdlambda.compiler.ops import guarded_op, written_op
from tdlambda.compiler.staging import Stager
from tdlambda.compiler.user_code import explained, refuse_unchecked_access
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
from tdlambda.numerics.arrays import fill
from tdlambda.rules.access import LinearAccess, NetworkAccess
from tdlambda.rules.arguments import DIRECT, Memory, Step
from tdlambda.rules.linear import Lazy, Scaled, ScaledOnSparse
from tdlambda.rules.lowering import Lowering
from tdlambda.rules.per_weight import Full, Live
from tdlambda.rules.slips import Slips
from tdlambda.rules.vectors import StateVector, Unsuited

FeatureKind = Literal["sparse", "dense", "network"]
_CHEAPEST_FIRST: dict[FeatureKind, tuple[type[Lowering], ...]] = {
    "sparse": (Lazy, ScaledOnSparse, Live),
    "dense": (Scaled, Full),
    "network": (Scaled, Full),
}


class RuleSource(NamedTuple):
    """All that decides a rule's compiled code. An optimizer's state and settings are named `WEIGHTS.NAME`."""

    rule: Callable[..., None]
    optimizers: tuple[tuple[str, Callable[..., None]], ...]  # the rule of each weight vector's
    state: tuple[tuple[str, Declaration], ...]
    settings: tuple[str, ...]
    choices: tuple[str, ...]  # what `t.choice` has
    features: FeatureKind
    one_output: bool


class CompiledRule(NamedTuple):
    apply: Callable[..., None]  # (rule state, transition, appraisal, and then DIRECT)
    forget: Callable[..., None]  # (rule state): put back what lasts an episode
    lowering: Lowering  # which allocates the store
    reads_choice: bool
    credited: frozenset[str]  # the weights that it leaves to their optimizer


@functools.cache
def translate(source: RuleSource) -> CompiledRule:
    functions = source.rule, *(rule for _, rule in source.optimizers)
    for function in functions:
        if not is_ours(function):
            refuse_unchecked_access(function)
    for lowering in _CHEAPEST_FIRST[source.features]:
        with contextlib.suppress(Unsuited), explained():
            return _Translation(source, lowering, checked=not is_ours(functions)).compiled()
    raise AssertionError("the last store suits every rule")


class _Translation(Stager):
    """With `checked`, for users' code, nothing that the rule hands to the store is trusted."""

    def __init__(self, source: RuleSource, lowering: type[Lowering], checked: bool) -> None:
        super().__init__(("data", "transition", "appraisal", *DIRECT))
        self.data, self.transition, self.appraisal, *direct = self.arguments
        self.direct = dict(zip(DIRECT, direct, strict=True))
        self.store, self.numbers = self.attribute(self.data, "store"), self.call(self.attribute(self.data, "numbers"))
        self.state, self.optimizers = dict(source.state), dict(source.optimizers)
        self.settings, self.choices, self.reads_choice = source.settings, source.choices, False
        self.vector_names = named(self.state, *VECTORS)
        self.n_vectors = len(self.vector_names)
        self.features_fill_the_weights = source.features == "dense" and source.one_output
        self.access = (NetworkAccess if source.features == "network" else LinearAccess)(self)
        self.slips, self.lowering = Slips(self), lowering(self)
        self.credited: set[str] = set()
        self._source, self._checked = source, checked

    def compiled(self) -> CompiledRule:
        self.walk(self._source.rule, Memory(), Step())
        self.slips.check()
        name = f"rule_{hashlib.sha256(repr(name_of(self._source)).encode()).hexdigest()[:16]}"
        apply = self.as_op(name, "users_rule" if self._checked else __name__, guarded=self._checked)
        return CompiledRule(apply, self._forgetting(), self.lowering, self.reads_choice, frozenset(self.credited))

    def flush(self) -> None:
        self.lowering.flush()
        self.access.end_block()

    def finish(self) -> None:
        self.lowering.end_step()

    def is_held_back(self, value: Runtime) -> bool:
        return self.lowering.is_held_back(value)

    def rebinding(self, name: str, old: Any, new: Any) -> None:
        self.slips.note_rebinding(name, old, new)

    def vector(self, name: str) -> StateVector:
        return StateVector(self.vector_names.index(name), name.rpartition(".")[2])

    def is_weights(self, k: int) -> bool:
        return k < len(named(self.state, Weights))

    def new_scratch(self) -> int:
        self.n_vectors += 1
        return self.n_vectors - 1

    def array(self, name: str) -> Runtime:
        stacked = self.item(self.attribute(self.data, "arrays"), named(self.state, Array, Scalars).index(name))
        return self.item(stacked, self.attribute(self.data, "block"))

    def checked_number(self, value: Any) -> Any:
        if not isinstance(value := self.as_plain(value, "a number"), (Runtime, numbers.Real)):
            raise Slip(f"a number or a vector is needed here, not {type(value).__name__}")
        return self.call(real, value) if self._checked else value

    def checked_action(self, action: Any) -> Any:
        if not self._checked:
            return action
        check = _action_check(f"{self.place}: `at` needs an action from 0 to t.n_actions - 1")
        action = self.call(whole, self.as_plain(action, "a whole number"))
        return self.call(check, action, self.attribute(self.appraisal, "n_actions"))

    def checked_shares(self, shares: Any) -> Any:
        if not self._checked:
            return shares
        copying = _shares_check(f"{self.place}: `mix` needs one share for each of the t.n_actions actions")
        shares = self.as_plain(shares, "a number for each action")
        return self.call(copying, shares, self.attribute(self.appraisal, "n_actions"))

    def _forgetting(self) -> Callable[..., None]:
        lines = ["store, numbers = data.store, data.numbers()"]
        for name, declaration in self.state.items():
            start = f"numbers['start.{name}']" if isinstance(declaration, (PerWeight, Number)) else "0.0"
            if declaration.lasts != "episode":
                continue
            if isinstance(declaration, Number):
                lines.append(f"numbers['rule.{name}'] = {start}")
            elif isinstance(declaration, Scalars):
                lines.append(f"fill(data.arrays[{named(self.state, Array, Scalars).index(name)}][data.block], 0.0)")
            elif isinstance(declaration, RecentSteps):
                lines.append("data.history.clear()")
            else:
                lines.append(self.lowering.clearing(self.vector_names.index(name), start))
        return written_op("def forget(data):\n" + "".join(f"    {line}\n" for line in lines), fill=fill)


@functools.cache
def _action_check(message: str) -> Callable[[int, int], int]:
    @guarded_op
    def check(index: int, limit: int) -> int:
        if not 0 <= index < limit:
            raise IndexError(message)
        return index

    return check


@functools.cache
def _shares_check(message: str) -> Callable[[Any, int], np.ndarray]:
    @guarded_op
    def copied(shares: Any, n: int) -> np.ndarray:
        """A copy, since a pass may read it only after the rule has changed the original."""
        if len(shares) != n:
            raise IndexError(message)
        copy = np.empty(n)
        for action in range(n):
            copy[action] = real(shares[action])
        return copy

    return copied
