"""The plain step."""

from typing import Any

from tdlambda.optimizers.base import Optimizer
from tdlambda.rules.arguments import Memory, Step


class SGD(Optimizer, stored_as="SGD"):
    """The step of the textbook.

    w += αδz
    """

    lanes = True

    @staticmethod
    def rule(m: Memory, t: Step, w: Any, alpha: float, delta: float, z: Any, gradient: Any) -> None:
        w += alpha * delta * z
