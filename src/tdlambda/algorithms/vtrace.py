"""V-trace: off-policy TD(λ) with clipped ratios."""

import math

from tdlambda.algorithms.base import CreditingAlgorithm, Traits
from tdlambda.core import checks
from tdlambda.rules.arguments import Memory, Step


def vtrace(m: Memory, t: Step) -> None:
    m.z = t.gamma * t.lam * min(1.0, t.old_rho) * m.z + t.x
    m.credit(m.w, t.alpha, min(m.p.rho_bar, t.rho) * t.delta, m.z)


class VTrace(CreditingAlgorithm, stored_as="VTrace"):
    """V-trace(λ). A finite `rho_bar` evaluates a policy between the behaviour and the target.

        z = γλ min(1, ρ_) z + ∇v;  w += α min(ρ̄, ρ) δz

    Espeholt and others (2018).
    """

    rho_bar: float = math.inf

    traits = Traits(rho=True, networks=True, lanes=True)
    rule = staticmethod(vtrace)
    safe_share = 0.05

    def __post_init__(self) -> None:
        if self.rho_bar != math.inf:
            checks.positive("rho_bar", self.rho_bar)
        super().__post_init__()
