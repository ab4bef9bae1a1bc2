"""TD(λ) and Sarsa(λ), with each kind of trace."""

import dataclasses
from typing import ClassVar

from tdlambda.algorithms.base import CreditingAlgorithm, Rule, Traits
from tdlambda.algorithms.requirements import Requirement, binary
from tdlambda.algorithms.rewards import differential
from tdlambda.core import checks
from tdlambda.features.base import Features
from tdlambda.rules.arguments import Memory, Step


def accumulating(m: Memory, t: Step) -> None:
    gradient = t.rho * t.x
    m.z = t.rho * t.gamma * t.lam * m.z + gradient
    m.credit(m.w, t.alpha, t.delta, m.z, gradient, importance=t.rho)


def replacing(m: Memory, t: Step) -> None:
    m.z *= t.gamma * t.lam
    m.z.replace(t.x, 1.0)
    m.credit(m.w, t.alpha, t.delta, m.z)


def clearing(m: Memory, t: Step) -> None:
    for action in range(t.n_actions):
        m.z.replace(t.x.at(action), 0.0)
    replacing(m, t)


def dutch(m: Memory, t: Step) -> None:
    m.z *= t.gamma * t.lam * t.alpha_ratio
    m.z += (1 - t.alpha * (m.z @ t.x)) * t.x
    m.credit(m.w, t.alpha, t.delta, m.z)


class TD(CreditingAlgorithm, stored_as="TD"):
    """TD(λ); with ρ and an accumulating trace, off-policy TD(λ) with control variates.

        accumulating  z = ρ(γλz + ∇v)
        replacing     z_i = 1 where x_i = 1, else γλ z_i
        dutch         z = γλz + (1 - αγλ z·x) x
        w += αδz

    Sutton and Barto (2018), sections 12.2 and 12.9.
    """

    trace: str = "accumulating"

    _rules: ClassVar[dict[str, Rule]] = {"accumulating": accumulating, "replacing": replacing, "dutch": dutch}

    def __post_init__(self) -> None:
        checks.choice("trace", self.trace, self._rules)
        super().__post_init__()

    @property
    def rule(self) -> Rule:
        return self._rules[self.trace]

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        plain = self.trace == "accumulating"
        return Traits(rho=plain, networks=plain, lanes=True)

    def requirement(self, features: Features) -> Requirement:
        return binary(features, type(self).__name__) if self.trace in ("replacing", "clearing") else Requirement()


class Sarsa(TD, stored_as="Sarsa"):
    """Sarsa(λ): TD(λ) on x(S, A). A clearing trace replaces, and zeroes the state's other actions.

    Sutton and Barto (2018), section 12.7. With a dutch trace it is not true online Sarsa(λ).
    """

    _rules: ClassVar[dict[str, Rule]] = {**TD._rules, "clearing": clearing}

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return dataclasses.replace(super().traits, family="sarsa", rho=False)

    @property
    def safe_share(self) -> float:  # type: ignore[override]
        return super().safe_share if self.trace == "accumulating" else 0.3


class DifferentialSarsa(CreditingAlgorithm, stored_as="DifferentialSarsa"):
    """Differential Sarsa(λ), for continuing tasks without discounting. It needs λ < 1.

        δ = R - R̄ + q(S',A') - q(S,A);  R̄ += βδ;  z = λz + ∇q;  w += αδz

    Sutton and Barto (2018), section 10.3, with a trace.
    """

    lam: float = 0.5
    beta: float = 0.001

    traits = Traits(family="sarsa", networks=True)
    rewards = differential()
    rule = staticmethod(accumulating)
    safe_share = 0.01

    def __post_init__(self) -> None:
        if checks.fraction("lam", self.lam) == 1:
            raise ValueError("differential Sarsa needs lam < 1: nothing else makes its trace decay")
        super().__post_init__()
