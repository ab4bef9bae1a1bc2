"""Off-policy action values. δ = R + γ' Σ_a π(a|S') q(S',a) - q(S,A), and each method has its own c in

z = γcz + ∇q(S,A);  w += αδz
"""

from typing import Any

from tdlambda.algorithms.base import CreditingAlgorithm, TraceAlgorithm, Traits
from tdlambda.algorithms.gradient import track
from tdlambda.families.targets import checked_target
from tdlambda.rules.arguments import Memory, Step


def back_up(m: Memory, t: Step, c: float) -> None:
    m.z = t.gamma * c * m.z + t.x
    m.credit(m.w, t.alpha, t.delta, m.z)


def watkins_cut(t: Step) -> float:
    """λ if the action is greedy (ties count), else 0."""
    return t.lam if t.value >= t.choice.best else 0.0


def expected_sarsa(m: Memory, t: Step) -> None:
    back_up(m, t, t.lam * t.rho)


def tree_backup(m: Memory, t: Step) -> None:
    back_up(m, t, t.lam * t.choice.pi)


def retrace(m: Memory, t: Step) -> None:
    back_up(m, t, t.lam * min(1.0, t.rho))


def watkins(m: Memory, t: Step) -> None:
    back_up(m, t, watkins_cut(t))


def peng(m: Memory, t: Step) -> None:
    """The new gradient joins z first, and `regret` makes up the rest of its own error."""
    regret = t.choice.best - t.value
    m.z = t.gamma * t.lam * m.z + t.x
    m.w += t.alpha * regret * t.x + t.alpha * (t.delta - regret) * m.z


def gq(m: Memory, t: Step) -> None:
    bootstrapped = t.choice.next_pi
    for action in range(t.n_actions):
        bootstrapped[action] *= 1 - t.choice.next_lams[action]
    m.z = t.gamma * (t.lam * t.rho) * m.z + t.x
    m.w += t.alpha * t.delta * m.z - t.alpha * t.gamma_next * (m.z @ m.v) * t.x_next.mix(bootstrapped)
    track(m, t, m.v @ t.x)


_GREEDY = Traits(family="expected", networks=True)


class TargetAlgorithm(TraceAlgorithm):
    """`target` is "greedy", "behaviour" (the agent's own policy), a number (ε-greedy with that ε),
    a table of probabilities by state and action, or a function from the observation to probabilities.
    """

    target: Any = "greedy"

    traits = Traits(family="expected", rho=True, networks=True)

    def __post_init__(self) -> None:
        self._normalise("target", checked_target(self.target))
        super().__post_init__()


class ExpectedSarsa(CreditingAlgorithm, TargetAlgorithm, stored_as="ExpectedSarsa"):
    """Expected Sarsa(λ), by default of the policy that it follows.

        z = γλρz + ∇q;  w += αδz

    Sutton and Barto (2018), section 12.9.
    """

    target: Any = "behaviour"

    rule = staticmethod(expected_sarsa)


class TreeBackup(CreditingAlgorithm, TargetAlgorithm, stored_as="TreeBackup"):
    """Tree backup, TB(λ), which needs no behaviour probabilities.

        z = γλ π(A|S) z + ∇q;  w += αδz

    Sutton and Barto (2018), section 12.10.
    """

    traits = Traits(family="expected", networks=True)
    rule = staticmethod(tree_backup)


class Retrace(CreditingAlgorithm, TargetAlgorithm, stored_as="Retrace"):
    """Retrace(λ).

        z = γλ min(1, ρ) z + ∇q;  w += αδz

    Munos, Stepleton, Harutyunyan and Bellemare (2016).
    """

    rule = staticmethod(retrace)


class WatkinsQ(CreditingAlgorithm, stored_as="WatkinsQ"):
    """Watkins's Q(λ). An exploratory action is learned, and its error reaches no earlier pair.

        z = γλz + ∇q if A is greedy, else ∇q;  w += αδz

    Sutton and Barto (2018), section 12.10.
    """

    traits = _GREEDY
    rule = staticmethod(watkins)


class PengQ(TraceAlgorithm, stored_as="PengQ"):
    """Peng's Q(λ), which never cuts its trace. V is max_a q.

        z = γλz;  w += α[(R + γ'V' - V) z + δ∇q];  z += ∇q

    Peng and Williams (1996).
    """

    traits = _GREEDY
    rule = staticmethod(peng)


class GQ(TargetAlgorithm, stored_as="GQ"):
    """GQ(λ): GTD(λ) for action values.

        z = γλρz + x;  v += β[δz - (v·x) x]
        w += α[δz - γ'(z·v) Σ_a π(a|S')(1 - λ(S',a)) x(S',a)]

    Sutton and Barto (2018), section 12.11.
    """

    beta: float | None = None

    traits = Traits(family="expected", weights=2, rho=True)
    rule = staticmethod(gq)
    beta_ratio = 0.1
