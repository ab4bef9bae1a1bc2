"""SwiftTD: true online TD(λ) with a learned step size for each feature.

h is each weight's derivative by its log step size, and `meta` is the paper's p. The paper's h_old is kept as
`h_change`, h less h_old, which fades with the traces.
"""

import numpy as np

from tdlambda.algorithms.base import TraceAlgorithm
from tdlambda.core import checks
from tdlambda.memory.declarations import PerWeight, State, Trace
from tdlambda.rules.arguments import Memory, Step

_TRACE = Trace(negligible=1e-12)


def swift(m: Memory, t: Step) -> None:
    x, p, drift = t.x, m.p, 0.0 if t.first else t.value - t.old_value
    rate, overlap = (m.step_size * x * x).sum(), m.z @ x
    bounded = rate > p.eta

    z_delta = (p.eta / rate if bounded else 1.0) * m.step_size * x
    h_old = m.h - m.h_change
    m.z += (1 - overlap) * z_delta
    m.meta += h_old * x
    m.z_bar += z_delta * (1 - overlap - m.z_bar * x)
    m.w -= drift * z_delta
    shrinkage = (1 - bounded) * x * (h_old * (m.z - z_delta) + m.h * z_delta)
    m.h_change = np.where(x, -shrinkage - drift * z_delta, m.h_change)
    if bounded:
        m.h.replace(x, 0.0)
        m.z_bar.replace(x, 0.0)
        m.step_size *= np.exp(np.log(p.decay) * x * x)

    delta, decay = t.delta + drift, t.gamma_next * t.lam_next
    m.w += delta * m.z
    m.step_size = np.clip(m.step_size * np.exp(p.theta * t.delta * m.meta / m.step_size), p.eta_min, p.eta)
    m.h_change = np.where(x, m.h_change, 0.0) + delta * m.z_bar
    m.h += m.h_change
    m.z *= decay
    m.z_bar *= decay
    m.meta *= decay


class SwiftTD(TraceAlgorithm, stored_as="SwiftTD"):
    """SwiftTD, which needs no tuned α: `alpha` is only where each feature's own step size starts.

    Step sizes follow their meta-gradient at rate `theta`, between `eta_min` and `eta`. When Σ α_i x_i² is over
    `eta`, the step is cut to that, and the active features' step sizes shrink by `decay`. With theta = 0 and
    the bound idle it is true online TD(λ). A learner's `trace` includes the step sizes and the next step's decay.

    Javed, Sharifnassab and Sutton (2024).
    """

    alpha: float | None = 1e-2
    theta: float = 1e-3
    eta: float = 0.1
    eta_min: float = 1e-10
    decay: float = 0.999

    state = State(
        step_size=PerWeight(start=lambda p: p.alpha),
        h=PerWeight(),
        z=_TRACE,
        z_bar=_TRACE,
        meta=_TRACE,
        h_change=_TRACE,
    )
    rule = staticmethod(swift)

    def __post_init__(self) -> None:
        checks.number("theta", self.theta, 0)
        checks.number("alpha", self.alpha, checks.positive("eta_min", self.eta_min), checks.positive("eta", self.eta))
        checks.fraction("decay", checks.positive("decay", self.decay))
        super().__post_init__()
