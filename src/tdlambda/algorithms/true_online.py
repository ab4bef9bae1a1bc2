"""Methods with a dutch trace that equal their online forward views exactly."""

from typing import Any

from tdlambda.algorithms.base import Algorithm, TraceAlgorithm, Traits
from tdlambda.algorithms.emphatic import FOLLOW_ON, emphasis
from tdlambda.algorithms.requirements import UNBROKEN, Requirement
from tdlambda.features.base import Features
from tdlambda.memory.declarations import State, Trace, Weights
from tdlambda.rules.arguments import Memory, Step


def _true_online(m: Memory, t: Step, weighting: Any) -> None:
    """z is the equations' e/α. On-policy, ρ and the weighting M are 1."""
    drift = t.value - t.old_value
    m.z *= t.rho * t.gamma * t.lam * t.alpha_ratio
    m.z += t.rho * weighting * (1 - t.alpha * (m.z @ t.x)) * t.x
    m.w += t.alpha * (t.delta + drift) * m.z - t.alpha * t.rho * weighting * drift * t.x


def true_online(m: Memory, t: Step) -> None:
    _true_online(m, t, 1.0)


def true_online_emphatic(m: Memory, t: Step) -> None:
    _true_online(m, t, emphasis(m, t, t.gamma))


def true_online_gradient(m: Memory, t: Step) -> None:
    _true_online(m, t, 1.0)
    m.g = t.rho * t.gamma * t.lam * m.g + t.rho * t.x
    m.k *= t.old_rho * t.gamma * t.lam
    m.k += t.beta * (1 - m.k @ t.x) * t.x
    m.w -= t.alpha * t.gamma_next * (1 - t.lam_next) * (m.g @ m.v) * t.x_next
    m.v += -t.beta * (m.v @ t.x) * t.x + t.rho * t.delta * m.k


def dutch_monte_carlo(m: Memory, t: Step) -> None:
    if t.first:
        m.a = m.w
    m.z *= t.gamma * t.alpha_ratio
    m.z += (1 - t.alpha * (m.z @ t.x)) * t.x
    m.a -= t.alpha * (m.a @ t.x) * t.x
    m.a += t.alpha * (t.reward + t.last * t.gamma_next * t.next_value) * m.z
    if t.last:
        m.w = m.a


class TrueOnlineTD(TraceAlgorithm, stored_as="TrueOnlineTD"):
    """True online TD(λ), which equals the online λ-return algorithm at the cost of TD(λ).

        z = γλz + (1 - αγλ z·x) x
        w += α(δ + V - V_old) z - α(V - V_old) x

    Sutton and Barto (2018), section 12.5.
    """

    traits = Traits(lanes=True)
    rule = staticmethod(true_online)


class TrueOnlineSarsa(TraceAlgorithm, stored_as="TrueOnlineSarsa"):
    """True online Sarsa(λ): true online TD(λ) on x(S, A).

    Sutton and Barto (2018), section 12.7.
    """

    traits = Traits(family="sarsa")
    rule = staticmethod(true_online)
    safe_share = 0.3


class TrueOnlineEmphaticTD(TraceAlgorithm, stored_as="TrueOnlineEmphaticTD"):
    """True online emphatic TD(λ), with M as in `EmphaticTD`.

        e = ργλe + ραM(1 - ργλ e·x) x
        w += δe + (V - V_old)(e - ραMx)

    A learner's `trace` is e/α. Sutton (2015).
    """

    traits = Traits(rho=True, interest=True, lanes=True)
    state = FOLLOW_ON
    rule = staticmethod(true_online_emphatic)
    safe_share = 0.005


class TrueOnlineGTD(TraceAlgorithm, stored_as="TrueOnlineGTD"):
    """True online GTD(λ). ρ_ is the previous step's ρ.

        e = ργλe + ρα(1 - ργλ e·x) x;  g = ρ(γλg + x);  k = ρ_γλk + β(1 - ρ_γλ k·x) x
        w += δe + (V - V_old)(e - ραx) - αγ'(1 - λ')(v·g) x'
        v += ρδk - β(v·x) x

    A learner's `trace` is e/α. van Hasselt, Mahmood and Sutton (2014).
    """

    beta: float | None = None

    traits = Traits(weights=2, rho=True, lanes=True)
    state = State(g=Trace(), k=Trace())
    rule = staticmethod(true_online_gradient)
    safe_share = 0.02


class DutchMonteCarlo(Algorithm, stored_as="DutchMonteCarlo"):
    """Monte Carlo with its work spread over the episode, and no stored states.

        z = γz + (1 - αγ z·x) x;  a += αRz - α(a·x) x;  a = w at the start, w = a at the end

    With γ = 1 and one final reward G this is w = a + αGz. Sutton and Barto (2018), section 12.6.
    """

    traits = Traits(episodic=True)
    state = State(a=Weights())
    rule = staticmethod(dutch_monte_carlo)
    safe_share = 0.02

    def requirement(self, features: Features) -> Requirement:
        return UNBROKEN
