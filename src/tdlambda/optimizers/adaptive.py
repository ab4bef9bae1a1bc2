"""Each weight's trace over the size of the gradients in it."""

from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.memory.declarations import PerWeight, State
from tdlambda.optimizers.base import Optimizer, unweighted
from tdlambda.rules.arguments import Memory, Step


class Adaptive(Optimizer, stored_as="Adaptive"):
    """Like RMSprop, with a mean that fades as the trace does, and a clipped error.

        ν = γλν + (1 - γλ) g²;  w += α clip(δ, -1, 1) z / (√ν + epsilon)

    After Gogianu, Lutu and Pascanu (2026).
    """

    epsilon: float = 0.1

    state = State(nu=PerWeight())
    bounded = needs_decay = True

    def __post_init__(self) -> None:
        checks.positive("epsilon", self.epsilon)

    @staticmethod
    def rule(m: Memory, t: Step, w: Any, alpha: float, delta: float, z: Any, gradient: Any) -> None:
        m.nu = t.gamma_lam * m.nu + (1 - t.gamma_lam) * unweighted(t, gradient) ** 2
        w += alpha * min(max(delta, -1.0), 1.0) * z / (np.sqrt(m.nu) + m.p.epsilon)

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        """The authors' α is for networks, and far too small for a few active features."""
        return (alpha, beta_ratio) if linear else (4.6e-4, 1.0)
