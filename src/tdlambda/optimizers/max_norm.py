"""Each weight's update over the largest that it has lately had."""

from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.memory.declarations import PerWeight, State
from tdlambda.optimizers.base import Optimizer
from tdlambda.rules.arguments import Memory, Step


class MaxNorm(Optimizer, stored_as="MaxNorm"):
    """Moves no weight by α or more in a step.

    largest = max(decay · largest, |δz|);  w += αδz / (largest + epsilon)
    """

    decay: float = 0.99995
    epsilon: float = 1e-8

    state = State(largest=PerWeight())
    bounded = True

    def __post_init__(self) -> None:
        checks.fraction("decay", self.decay)
        checks.positive("epsilon", self.epsilon)

    @staticmethod
    def rule(m: Memory, t: Step, w: Any, alpha: float, delta: float, z: Any, gradient: Any) -> None:
        m.largest = np.maximum(m.p.decay * m.largest, abs(delta * z))
        w += alpha * delta * z / (m.largest + m.p.epsilon)

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        """A usual δz is well below the largest, so linear features take larger steps than they would with SGD."""
        return (3 * alpha, beta_ratio) if linear else (3e-4, 1 / 3)
