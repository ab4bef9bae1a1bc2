"""What an optimizer is."""

from typing import Any, ClassVar

import numpy as np

from tdlambda.rules.arguments import Step
from tdlambda.rules.owner import RuleOwner


class Optimizer(RuleOwner):
    """Subclass it with your settings as annotated attributes, your `state`, and a static method

        rule(m, t, w, alpha, delta, z, gradient)

    that changes `w` in place. `gradient` is what the step has just added to the trace `z`. `m` holds the
    optimizer's own state and settings, once for each weight vector that it serves. `t` is a `CreditedStep`.
    """

    bounded: ClassVar[bool] = False  # no gradient, however large, makes a large step
    suits_any_norm: ClassVar[bool] = False  # its default α need not shrink when larger features turn up
    lanes: ClassVar[bool] = False  # it never looks at a vector's entries, so it can run in vector lanes
    needs_decay: ClassVar[bool] = False  # it keeps a mean that fades by γλ
    action_value_share: ClassVar[float] = 1.0  # of its default α, for action values

    _parameters = ("m", "t", "w", "alpha", "delta", "z", "gradient")

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        """α, and an actor's β over α, where they are left out. It is given those that suit the plain step."""
        return alpha, beta_ratio

    def check_decay(self, gamma: Any, lam: Any) -> None:
        """Raises if it needs γλ < 1, and these numbers or tables are 1 throughout."""
        if self.needs_decay and all(np.all(signal == 1) for signal in (gamma, lam)):
            raise ValueError(
                f"the {self.label()} optimizer needs γλ < 1, since its statistics fade by γλ; "
                "lower gamma or lam (for an actor, actor_lam), or choose another optimizer"
            )

    def for_actor(self) -> Any:
        """The optimizer for an actor whose critic has this one."""
        return self


def unweighted(t: Step, gradient: Any) -> Any:
    """The gradient without its importance. A step that was divided by the weighted one's size would undo ρ."""
    return 1 / max(t.importance, 1e-100) * gradient
