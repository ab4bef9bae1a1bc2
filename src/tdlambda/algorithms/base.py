"""What an algorithm is: settings, declared state and an update rule."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np

from tdlambda.algorithms.requirements import UNBROKEN, UNDISCOUNTED, Requirement
from tdlambda.algorithms.rewards import PLAIN, Rewards
from tdlambda.core import checks
from tdlambda.core.fingerprint import is_users, plain
from tdlambda.core.pieces import Default, added_later
from tdlambda.families import FAMILIES, Family
from tdlambda.features.base import Features
from tdlambda.memory.declarations import Declaration, RecentSteps, Scalars, State, Trace, Weights, named
from tdlambda.numerics.schedule import Schedule
from tdlambda.optimizers import OPTIMIZERS, Optimizer
from tdlambda.optimizers.sgd import SGD
from tdlambda.rules.arguments import Memory, Step
from tdlambda.rules.owner import RuleOwner

Rule = Callable[[Memory, Step], None]
_MOST_TRACES = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """What an update rule needs and allows."""

    # State values; action values with the next action; action values under a target policy; or an actor.
    family: Literal["prediction", "sarsa", "expected", "actor"] = "prediction"
    weights: int = 1  # m.w, and with 2 also m.v; `state` can name more
    traces: int = 1  # m.z, and with more m.trace(1) and so on; `state` can name more
    rho: bool = False  # the rule reads t.rho
    interest: bool = False  # the rule reads t.interest
    networks: bool = False  # it holds for nonlinear values
    lanes: bool = False  # it never branches on a value, so it can run on eight predictions at once
    episodic: bool = False  # it needs episodes that end

    def __post_init__(self) -> None:
        checks.choice("family", self.family, FAMILIES)
        checks.count("weights", self.weights, 1, 2)
        checks.count("traces", self.traces, 0, _MOST_TRACES)


class Algorithm(RuleOwner):
    """Subclass it with your own settings as annotated attributes, a static method `rule(m, t)`, and any `state`.

    `alpha` is the α of the equations, or a `td.Schedule` of it. Left out, it is a safe value for the features in use.
    """

    alpha: float | Schedule | None = None

    traits: ClassVar[Traits] = Traits()
    rewards: ClassVar[Rewards] = PLAIN
    streaming: ClassVar[bool] = False  # its default features are a network, on standardised inputs
    safe_share: ClassVar[float] = 0.1  # the default α, times the largest x·x
    network_alpha: ClassVar[float] = 1e-3
    beta_ratio: ClassVar[float] = 1.0  # the default β, over α

    _signed = (*RuleOwner._signed, "own_trace", "step_sizes", "workspace")

    def __post_init__(self) -> None:
        settings = self.settings()
        for name, check in (("alpha", _checked_alpha), ("beta", checks.positive), ("n", checks.count)):
            if settings.get(name) is not None and not isinstance(settings[name], Default):
                self._normalise(name, check(name, settings[name]))
        if "lam" in settings and not isinstance(settings["lam"], Default):
            self._normalise("lam", checks.signal("lam", settings["lam"], ndim=(1, 2) if self.family.acts else (1,)))

    @classmethod
    def create(cls, **settings: Any) -> Any:
        if "optimizer" in settings and "optimizer" not in cls.__dataclass_fields__:
            raise ValueError(
                f"{cls.__name__} takes no optimizer, since its update is not δz alone; "
                "td.TD, td.Sarsa, td.WatkinsQ, td.ActorCritic and the Stream methods are among those that do"
            )
        return super().create(**settings)

    @property
    def family(self) -> Family:
        return FAMILIES[self.traits.family]

    @property
    def chosen_optimizer(self) -> Optimizer:
        return _PLAIN_STEP

    @functools.cached_property
    def declared(self) -> dict[str, Declaration]:
        """All the rule's state, by name: what the traits ask for, and `state`."""
        if not isinstance(self.state, State):
            raise TypeError(f"state must be a td.State, as in `state = td.State(h=td.PerWeight())`, got {self.state!r}")
        traits = self.traits
        declared: dict[str, Declaration] = dict.fromkeys(("w", "v")[: traits.weights], _WEIGHTS)
        declared |= {f"z{k or ''}": _TRACE for k in range(traits.traces)}
        if clash := [name for name, kind in declared.items() if type(self.state.get(name, kind)) is not type(kind)]:
            raise ValueError(f"m.{clash[0]} is taken by a {type(declared[clash[0]]).__name__}; choose another name")
        declared |= self.state
        if len(named(declared, Weights)) < self.family.weights:
            raise ValueError("an actor needs weights of its own; ask for m.v with td.Traits(family='actor', weights=2)")
        return {"scalars": Scalars()} | declared if is_users(plain(getattr(self, "rule", None))) else declared

    def optimizers(self) -> dict[str, Optimizer]:
        """For each weight vector, what `m.credit` uses."""
        names, optimizer = named(self.declared, Weights), self.chosen_optimizer
        actors = names[1 : self.family.weights]
        return {name: optimizer.for_actor() if name in actors else optimizer for name in names}

    def step_sizes(self, squared_norm: float | None) -> tuple[float, float]:
        """The first α and β for features with this largest x·x, or for a network (None)."""
        linear = squared_norm is not None
        plain_alpha = self.network_alpha if squared_norm is None else self.safe_share / squared_norm
        usual, beta_ratio = self.chosen_optimizer.default_step_sizes(plain_alpha, self.beta_ratio, linear)
        usual *= self.chosen_optimizer.action_value_share if self.family.values_each_action else 1.0
        alpha = self.alpha.start if isinstance(self.alpha, Schedule) else self.alpha or usual
        return alpha, getattr(self, "beta", None) or alpha * beta_ratio

    def step_sizes_follow_norm(self) -> bool:
        """Whether α was left out, and so must shrink if larger features turn up."""
        return self.alpha is None and not self.chosen_optimizer.suits_any_norm

    def check_decay(self, gamma: Any) -> None:
        """Raises if, with this γ, a trace never fades and the optimizer needs it to."""
        self.chosen_optimizer.check_decay(gamma, getattr(self, "lam", 1.0))

    def requirement(self, features: Features) -> Requirement:
        """What each transition must meet. Raises if these features never could."""
        if named(self.declared, RecentSteps) and getattr(self, "n", None) != 1:
            return UNBROKEN
        return Requirement() if self.rewards.discounted else UNDISCOUNTED


def _checked_alpha(name: str, alpha: Any) -> float | Schedule:
    if not isinstance(alpha, Schedule):
        return checks.positive(name, alpha)
    checks.positive("the start of alpha's schedule", alpha.start)
    return alpha


_WEIGHTS, _TRACE, _PLAIN_STEP = Weights(), Trace(), SGD()


class TraceAlgorithm(Algorithm):
    """`lam` is a number, a table by state (and action), or a function of the observation (and action)."""

    lam: Any = Default(0.9)

    @property
    def safe_share(self) -> float:  # type: ignore[override]
        """A trace adds up about 1/(1 - λ) errors, so the step shrinks to match."""
        rest = 0.1 if callable(self.lam) else 1 - (self.lam if isinstance(self.lam, float) else np.max(self.lam))
        return min(max(float(rest) * self.family.step_size_share, 0.005), 0.1)


class CreditingAlgorithm(TraceAlgorithm):
    """A method whose rule ends with `m.credit`, and so takes any `optimizer`: a name, or an object."""

    optimizer: Any = added_later()

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.chosen_optimizer  # so that a wrong one is refused at once

    @functools.cached_property
    def chosen_optimizer(self) -> Optimizer:
        given = self.optimizer
        if given is None or isinstance(given, str):
            return self._optimizer_named(given and checks.choice("optimizer", given, OPTIMIZERS))
        if not isinstance(given, Optimizer):
            raise TypeError(f'optimizer must be a name, such as "obgd", or an object, such as td.ObGD(); got {given!r}')
        return given

    def _optimizer_named(self, name: str | None) -> Optimizer:
        return OPTIMIZERS[name]() if name else _PLAIN_STEP
