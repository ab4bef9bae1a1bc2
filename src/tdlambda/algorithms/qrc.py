"""QRC(λ): gradient corrections for Q(λ) with networks. m.w holds q's weights, and m.theta those of h."""

from typing import Any

from tdlambda.algorithms.action_values import watkins_cut
from tdlambda.algorithms.base import TraceAlgorithm, Traits
from tdlambda.algorithms.rewards import SCALED
from tdlambda.core import checks
from tdlambda.memory.declarations import Number, State, Trace, Weights
from tdlambda.rules.arguments import Memory, Step


def qrc(m: Memory, t: Step) -> None:
    decay = t.gamma * watkins_cut(t)
    h, of_h = m.theta @ t.x, m.theta.gradient(t.x)
    m.y = decay * m.y + h
    m.z = decay * m.z + t.x
    m.z_theta = decay * m.z_theta + of_h
    m.w += t.alpha * ((m.y - h) * t.x - m.y * t.gamma_next * t.x_next + t.delta * m.z)
    m.theta += t.beta * (t.delta * m.z_theta - h * of_h - m.p.regularisation * m.theta)


class QRC(TraceAlgorithm, stored_as="QRC"):
    """QRC(λ). A second function h estimates δ, with step size β (default α/10). Traces are cut as Watkins's.

        zw = γλ zw + ∇q;  zθ = γλ zθ + ∇h;  y = γλy + h
        w += α[δ zw - h∇q - y∇δ];  θ += β[δ zθ - h∇h - regularisation·θ]

    Elelimy and others (2025).
    """

    lam: Any = 0.8
    beta: float | None = None
    regularisation: float = 1.0

    traits = Traits(family="expected", networks=True)
    state = State(theta=Weights(), z_theta=Trace(), y=Number(lasts="episode"))
    rewards = SCALED
    streaming = True
    rule = staticmethod(qrc)
    beta_ratio = 0.1
    network_alpha = 1e-4

    def __post_init__(self) -> None:
        checks.number("regularisation", self.regularisation, 0)
        super().__post_init__()
        if self.step_sizes(None)[1] * self.regularisation >= 1:
            raise ValueError("beta * regularisation must be below 1")
