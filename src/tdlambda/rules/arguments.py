"""The two arguments of every update rule: the memory `m` that it changes, and the step `t` that it reads."""

import dataclasses
import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from tdlambda.compiler.emitter import Runtime, Slip
from tdlambda.compiler.ops import op
from tdlambda.compiler.staged import Group, Inline, Method, Staged
from tdlambda.memory.declarations import Array, Number, RecentSteps, Scalars, Trace, Weights, named
from tdlambda.memory.feature_vectors import Dense
from tdlambda.rules.vectors import FeatureVector, Outdated, StateVector

_DECLARING = "Declare it, as in `state = td.State({}=td.PerWeight())`"


def _unknown(owner: str, name: str, known: Iterable[str], advice: str = "") -> Slip:
    nearest = difflib.get_close_matches(name, known := list(known), n=1)
    hint = f" Did you mean {owner}.{nearest[0]}?" if nearest else ""
    return Slip(f"{owner} has no `{name}`.{hint} It has: {', '.join(known) or 'nothing'}. {advice}".rstrip())


@dataclasses.dataclass(frozen=True)
class Memory(Staged):
    """A rule's declared state by name, and its numeric settings as `m.p`.

    `m.w` and `m.v` are its first two weight vectors, and `m.trace(k)` its traces in order, from `m.z`.
    """

    prefix: str = ""  # an optimizer sees only its own part

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def describe(self) -> str:
        return "m"

    def attribute(self, stager: Any, name: str) -> Any:
        if name == "p":
            return NumericSettings(self.prefix)
        if name == "trace" and not self.prefix:
            return Method(self, Memory._trace)
        if name == "credit" and not self.prefix:
            return Method(self, Memory._credit)
        if name == "as_vector" and stager.in_own_code:
            return Method(self, Memory._as_vector)
        name = self._declared(stager, name)
        declaration = stager.state[name]
        if isinstance(declaration, Number):
            return stager.attribute(stager.numbers, f"rule.{name}")
        if isinstance(declaration, (Array, RecentSteps)) and not stager.in_own_code:
            raise Slip(f"m.{name} belongs to the built-in rule, and cannot be used by another")
        if isinstance(declaration, RecentSteps):
            return stager.attribute(stager.data, "history")
        return stager.array(name) if isinstance(declaration, (Array, Scalars)) else stager.vector(name)

    def set_attribute(self, stager: Any, name: str, value: Any) -> None:
        name = self._declared(stager, name)
        if isinstance(stager.state[name], Number):
            stager.set_attribute(stager.numbers, f"rule.{name}", stager.checked_number(value))
            return
        if name not in stager.vector_names:
            raise Slip(f"m.{name} cannot be replaced; set its entries")
        vector = stager.vector(name)
        if isinstance(value, StateVector) and value == vector:  # the end of `m.z *= ...`
            return
        vector.assign(stager, value)
        stager.slips.note_assigned(vector)
        # NumPy would leave an earlier name with the old values, but a rule's author may well expect the new.
        slip = f"m.{name} was taken before `m.{name} = ...`. For the new values use m.{name}, and for the old a .copy()"
        stager.rewrite_variables(lambda other: Outdated(slip) if other == vector else other)

    def _declared(self, stager: Any, name: str) -> str:
        own = {key[len(self.prefix) :]: key for key in stager.state if key.startswith(self.prefix)}
        own = {name: key for name, key in own.items() if "." not in name}
        if name == "v" and not self.prefix and name not in own:
            if len(weights := named(stager.state, Weights)) < 2:
                raise Slip("m.v needs a second weight vector; ask for it with `traits = td.Traits(weights=2)`")
            return weights[1]
        if name not in own and self.prefix and name in ("w", "z"):
            raise Slip(f"an optimizer's m has only its own state; use the argument `{name}`")
        if name not in own:
            raise _unknown("m", name, [*own, "p"], _DECLARING.format(name))
        return own[name]

    def _trace(self, stager: Any, k: Any) -> Any:
        traces = tuple(stager.vector(name) for name in named(stager.state, Trace) if "." not in name)
        problem = f"m.trace(k) needs k from 0 to {len(traces) - 1}; ask for more with `traits = td.Traits(traces=...)`"
        if isinstance(k, Runtime):
            return stager.pick(traces, k, problem)
        if not isinstance(k, int) or not 0 <= k < len(traces):
            raise Slip(problem)
        return traces[k]

    def _credit(
        self,
        stager: Any,
        w: Any,
        alpha: Any,
        delta: Any,
        z: Any,
        gradient: Any = None,
        *,
        importance: Any = 1.0,
        lam: Any = None,
    ) -> Inline:
        if not (isinstance(w, StateVector) and w.name in stager.optimizers):
            raise Slip("m.credit takes weights, α, δ and a trace, as in `m.credit(m.w, t.alpha, t.delta, m.z)`")
        stager.credited.add(w.name)
        gradient = Step().attribute(stager, "x") if gradient is None else gradient
        step = CreditedStep(stager.checked_number(importance), None if lam is None else stager.checked_number(lam))
        return Inline(stager.optimizers[w.name], (Memory(f"{w.name}."), step, w, alpha, delta, z, gradient))

    def _as_vector(self, stager: Any, array: Runtime) -> FeatureVector:
        return FeatureVector(stager.call(Dense, array, 0), taken="as an array")


@dataclasses.dataclass(frozen=True)
class NumericSettings(Staged):
    prefix: str

    def describe(self) -> str:
        return "m.p"

    def attribute(self, stager: Any, name: str) -> Any:
        if self.prefix + name in stager.settings:
            return stager.attribute(stager.item(stager.attribute(stager.data, "settings"), 0), self.prefix + name)
        if name in ("alpha", "beta", "lam"):
            raise Slip(f"`{name}` can vary, so it comes with the step: use t.{name}")
        own = (key[len(self.prefix) :] for key in stager.settings if key.startswith(self.prefix))
        raise _unknown(
            "m.p",
            name,
            (key for key in own if "." not in key),
            "A setting is there if it is a number, and annotated, as in `width: float = 0.1`",
        )


_HOLDERS = {
    "appraisal": ("action", "n_actions", "value", "next_value", "lam", "rho"),
    "transition": ("lam_next", "interest"),
    "numbers": ("alpha", "alpha_ratio", "beta", "gamma", "old_rho", "old_value"),
}
_HOLDER_OF = {name: holder for holder, names in _HOLDERS.items() for name in names}
DIRECT = ("reward", "delta", "gamma_next", "first", "last")  # which the compiled rule takes as arguments


@dataclasses.dataclass(frozen=True)
class Step(Staged):
    """One transition. Values come from the weights before the update; `next` marks the state arrived in.

    Attributes:
        x: x(S) or x(S, A); for a network, the gradient there, at the weights that the step began with.
        x_next: x(S'), x(S', A'), or under a target policy x(S', the greedy action).
        next_value: Under a target policy, its expectation; 0 at termination.
        next_expected: With action values, Σ π(a|S') q(S', a) for the target policy π; 0 at termination.
        alpha_ratio: Under a schedule, the previous step's α over this one's; otherwise 1. A dutch trace has α inside
            it, so one that is kept divided by α is multiplied by this.
        old_rho: The previous step's ρ; 0 on an episode's first step.
        old_value: This state's value before the previous update; 0 on an episode's first step.
        last: Whether the episode was terminated or truncated.
        choice: For control, how the action was chosen; see `ActionChoice`.

    The others are `action`, `n_actions`, `reward`, `value`, `delta`, `alpha`, `beta`, `gamma`, `gamma_next`, `lam`,
    `lam_next`, `rho`, `interest` and `first`.
    """

    _names: ClassVar[tuple[str, ...]] = ("x", "x_next", *DIRECT, *_HOLDER_OF, "choice")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def describe(self) -> str:
        return "t"

    def attribute(self, stager: Any, name: str) -> Any:
        if name in ("x", "x_next"):
            return FeatureVector(name)
        if name == "choice":
            return ActionChoice()
        if name == "next_expected" and "next_pi" in stager.choices:
            stager.reads_choice = True
            return stager.attribute(stager.appraisal, name)
        if name in DIRECT:
            return stager.direct[name]
        if name not in _HOLDER_OF:
            raise _unknown("t", name, self._names)
        return stager.attribute(getattr(stager, _HOLDER_OF[name]), name)

    def set_attribute(self, stager: Any, name: str, value: Any) -> None:
        raise Slip(f"t.{name} cannot be changed; give the new value a name of its own")


@dataclasses.dataclass(frozen=True)
class CreditedStep(Step):
    """The step as an optimizer sees it.

    Attributes:
        gamma_lam: γλ, for statistics that fade as the trace does but outlive it. No cut, ratio or episode's end
            lowers it. A first state has no γ and λ, so there it takes the next state's, even if that is terminal.
        importance: The factor, such as ρ, by which the rule has multiplied the gradient.
    """

    importance: Any = 1.0
    own_lam: Any = None  # where the credited trace does not fade by t.lam

    _names = (*Step._names, "gamma_lam", "importance")

    def attribute(self, stager: Any, name: str) -> Any:
        if name == "importance":
            return self.importance
        if name != "gamma_lam":
            return super().attribute(stager, name)
        gammas = self.attribute(stager, "gamma"), stager.attribute(stager.transition, "gamma_next")
        lams = (self.attribute(stager, lam) if self.own_lam is None else self.own_lam for lam in ("lam", "lam_next"))
        return stager.call(_gamma_lam, self.attribute(stager, "first"), *gammas, *lams)


@op
def _gamma_lam(first: bool, gamma: float, gamma_next: float, lam: float, lam_next: float) -> float:
    return gamma_next * lam_next if first else gamma * lam


@dataclasses.dataclass(frozen=True)
class ActionChoice(Staged):
    """`t.choice`. Used as a number, it is the number of actions.

    With action values, for the target policy π: `pi` is π(A|S), `best` is max q(S, ·), `next_pi` is π(·|S'),
    and `next_lams` is λ(S', ·).

    With an actor: `x` is its own features or gradient, and `score` and `entropy` are the derivatives of ln π(A|S)
    and of the entropy by its outputs.
    """

    def describe(self) -> str:
        return "t.choice"

    def as_plain(self, stager: Any) -> Any:
        return stager.attribute(stager.appraisal, "n_actions")

    def attribute(self, stager: Any, name: str) -> Any:
        if name not in stager.choices:
            raise _unknown("t.choice", name, stager.choices, "What it has depends on `td.Traits(family=...)`")
        stager.reads_choice = True
        if name == "x":
            return FeatureVector("choice.x", weights=1)
        return stager.attribute(stager.attribute(stager.appraisal, "choice"), name)

    def apply(self, stager: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        group = Group(tuple(self.attribute(stager, name) for name in stager.choices))
        return group.apply(stager, function, *arguments) if self is arguments[0] else super().apply(stager, function)
