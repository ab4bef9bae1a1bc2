"""Emphatic TD(λ): off-policy stability from reweighting the updates."""

from typing import Any

from tdlambda.algorithms.base import CreditingAlgorithm, Traits
from tdlambda.core import checks
from tdlambda.memory.declarations import Number, State
from tdlambda.rules.arguments import Memory, Step

FOLLOW_ON = State(follow_on=Number(lasts="episode"))


def emphasis(m: Memory, t: Step, decay: Any) -> Any:
    """Advance the follow-on trace F, and return M."""
    m.follow_on = t.old_rho * decay * m.follow_on + t.interest
    return t.lam * t.interest + (1 - t.lam) * m.follow_on


def _emphatic(m: Memory, t: Step, decay: Any) -> None:
    importance = t.rho * emphasis(m, t, decay)
    gradient = importance * t.x
    m.z = t.rho * t.gamma * t.lam * m.z + gradient
    m.credit(m.w, t.alpha, t.delta, m.z, gradient, importance=importance)


def emphatic(m: Memory, t: Step) -> None:
    _emphatic(m, t, t.gamma)


def emphatic_beta(m: Memory, t: Step) -> None:
    _emphatic(m, t, m.p.decay)


class EmphaticTD(CreditingAlgorithm, stored_as="EmphaticTD"):
    """Emphatic TD(λ). I is the interest, and ρ_ the previous step's ρ.

        F = ρ_γF + I;  M = λI + (1 - λ)F;  z = ρ(γλz + Mx);  w += αδz

    Sutton and Barto (2018), section 12.11.
    """

    traits = Traits(rho=True, interest=True, lanes=True)
    state = FOLLOW_ON
    rule = staticmethod(emphatic)
    safe_share = 0.005


class EmphaticTDBeta(EmphaticTD, stored_as="EmphaticTDBeta"):
    """ETD(λ, β), which trades bias for variance. `decay` is the paper's β: 0 gives TD(λ), and γ ETD(λ).

        F = decay·ρ_F + I

    Hallak, Tamar, Munos and Mannor (2016).
    """

    decay: float = 0.5

    rule = staticmethod(emphatic_beta)

    def __post_init__(self) -> None:
        checks.fraction("decay", self.decay)
        super().__post_init__()
