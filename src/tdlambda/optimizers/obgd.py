"""Overshooting-bounded gradient descent."""

from typing import Any

from tdlambda.core import checks
from tdlambda.optimizers.base import Optimizer
from tdlambda.rules.arguments import Memory, Step


class ObGD(Optimizer, stored_as="Obgd"):
    """Shrinks the step whenever it might overshoot. An actor takes `actor_kappa` for κ.

        w += δz · α / max(1, ακ max(1, |δ|) |z|₁)

    Elsayed, Vasan and Mahmood (2024).
    """

    kappa: float = 2.0
    actor_kappa: float = 3.0

    bounded = suits_any_norm = True

    def __post_init__(self) -> None:
        checks.positive("kappa", self.kappa)
        checks.positive("actor_kappa", self.actor_kappa)

    @staticmethod
    def rule(m: Memory, t: Step, w: Any, alpha: float, delta: float, z: Any, gradient: Any) -> None:
        w += delta * alpha / max(1.0, alpha * m.p.kappa * max(1.0, abs(delta)) * z.l1_norm()) * z

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        return 1.0, 1.0

    def for_actor(self) -> "ObGD":
        return self.replace(kappa=self.actor_kappa)
