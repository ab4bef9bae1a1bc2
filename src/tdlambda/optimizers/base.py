"""What an optimizer is."""

from typing import Any, ClassVar

from tdlambda.rules.owner import RuleOwner


class Optimizer(RuleOwner):
    """Subclass it with your settings as annotated attributes, your `state`, and a static method

        rule(m, t, w, alpha, delta, z, gradient)

    that changes `w` in place. `gradient` is what the step has just added to the trace `z`. `m` holds the
    optimizer's own state and settings, once for each weight vector that it serves.
    """

    bounded: ClassVar[bool] = False  # no gradient, however large, makes a large step
    suits_any_norm: ClassVar[bool] = False  # its default α need not shrink when larger features turn up
    lanes: ClassVar[bool] = False  # it never looks at a vector's entries, so it can run in vector lanes

    _parameters = ("m", "t", "w", "alpha", "delta", "z", "gradient")

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        """α, and an actor's β over α, where they are left out. It is given those that suit the plain step."""
        return alpha, beta_ratio

    def for_actor(self) -> Any:
        """The optimizer for an actor whose critic has this one."""
        return self
