"""Streaming deep RL: traces on scaled rewards, by default with ObGD's bound against overshooting."""

import math
from typing import Any

from tdlambda.algorithms.action_values import watkins
from tdlambda.algorithms.base import CreditingAlgorithm, Traits
from tdlambda.algorithms.rewards import SCALED
from tdlambda.algorithms.td import accumulating
from tdlambda.core import checks
from tdlambda.core.pieces import Default
from tdlambda.memory.declarations import State, Trace, Weights
from tdlambda.optimizers import Optimizer
from tdlambda.optimizers.obgd import ObGD
from tdlambda.rules.arguments import Memory, Step


def stream_actor_critic(m: Memory, t: Step) -> None:
    direction, bonus = t.choice.score, math.copysign(m.p.entropy, t.delta) if t.delta else 0.0
    for output in range(len(direction)):
        direction[output] += bonus * t.choice.entropy[output]
    gradient = t.choice.x.mix(direction)
    m.z_theta = t.gamma * t.lam * m.z_theta + gradient
    m.credit(m.theta, t.beta, t.delta, m.z_theta, gradient)
    accumulating(m, t)


class StreamTD(CreditingAlgorithm, stored_as="StreamTD"):
    """Stream TD(λ). Rewards are scaled while learning; predictions are in the rewards' own units.

        z = γλz + ∇v;  w += δz · α / max(1, ακ max(1, |δ|) |z|₁)

    That step is ObGD's, with `kappa` for κ; `optimizer` can name another. Elsayed, Vasan and Mahmood (2024).
    """

    alpha: float | None = Default(1.0)
    lam: Any = 0.8
    kappa: float = ObGD.kappa

    traits = Traits(networks=True)
    rule = staticmethod(accumulating)
    rewards = SCALED
    streaming = True

    def __post_init__(self) -> None:
        if isinstance(self.alpha, Default) and self.optimizer is not None:
            self._normalise("alpha", None)  # the optimizer's own default
        super().__post_init__()
        if self.optimizer not in (None, "obgd") and self._obgd() != ObGD():
            raise ValueError("kappa is ObGD's setting; leave it out, or give optimizer=td.ObGD(kappa=...)")

    def _optimizer_named(self, name: str | None) -> Optimizer:
        return self._obgd() if name in (None, "obgd") else super()._optimizer_named(name)

    def _obgd(self) -> ObGD:
        return ObGD(**{name: value for name, value in self.settings().items() if name in ("kappa", "actor_kappa")})


class StreamSarsa(StreamTD, stored_as="StreamSarsa"):
    """Stream Sarsa(λ): `StreamTD` on q(S, A).

    Elsayed, Vasan and Mahmood (2024).
    """

    traits = Traits(family="sarsa", networks=True)


class StreamQ(StreamTD, stored_as="StreamQ"):
    """Stream Q(λ): `StreamTD` with the δ and the cut of Watkins's Q(λ).

    Elsayed, Vasan and Mahmood (2024).
    """

    traits = Traits(family="expected", networks=True)
    rule = staticmethod(watkins)


class StreamAC(StreamTD, stored_as="StreamAC"):
    """Stream AC(λ): a `StreamTD` critic, and an actor with its own trace, step size β and bound.

        zθ = γλ zθ + ∇[ln π(A|S) + entropy · sign(δ) H(π(·|S))]

    Elsayed, Vasan and Mahmood (2024).
    """

    beta: float | None = None
    actor_kappa: float = ObGD.actor_kappa
    entropy: float = 0.01

    traits = Traits(family="actor", networks=True)
    state = State(theta=Weights(), z_theta=Trace())
    rule = staticmethod(stream_actor_critic)

    def __post_init__(self) -> None:
        checks.number("entropy", self.entropy, 0)
        super().__post_init__()
