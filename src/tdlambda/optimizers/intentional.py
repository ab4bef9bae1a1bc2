"""A step sized by the change that it is meant to make."""

import math
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.memory.declarations import Number, PerWeight, State
from tdlambda.optimizers.base import Optimizer, unweighted
from tdlambda.rules.arguments import Memory, Step

_EPSILON, _LEAST_ERROR = 1e-8, 1e-12


def _clipped_error(m: Memory, delta: float) -> float:
    m.error_square = m.p.error_decay * m.error_square + (1 - m.p.error_decay) * delta**2
    limit = m.p.clip * math.sqrt(m.error_square / (1 - m.p.error_decay**m.updates))
    return math.copysign(limit, delta) if abs(delta) > limit else delta


def _relative_error(m: Memory, delta: float) -> float:
    m.error_size = m.p.error_decay * m.error_size + (1 - m.p.error_decay) * abs(delta)
    return delta / max(m.error_size / (1 - m.p.error_decay**m.updates), _LEAST_ERROR)


class Intentional(Optimizer, stored_as="Intentional"):
    """With linear features and λ = 0, it moves v(S) by αδ, whatever the features' size.

        ν = decay·ν + (1 - decay) g²;  D = 1 / (√(ν / (1 - decayᵗ)) + 1e-8)
        s̄ = the mean of Σ D g² over the steps, with weights that fade by γλ
        w += α δ̃ D z / max(√(s̄ Σ D z²), 1e-8)

    δ̃ is δ, clipped to `clip` times its running root mean square. With `relative`, which an actor always has, it is
    then divided by its running mean size. Both means fade by `error_decay`. Sharifnassab and others (2026).
    """

    decay: float = 0.999
    error_decay: float = 0.9998
    clip: float = 20.0
    relative: bool = False

    state = State(
        nu=PerWeight(),
        updates=Number(),
        s_total=Number(),
        s_count=Number(),
        error_square=Number(start=1.0),
        error_size=Number(),
    )
    bounded = suits_any_norm = needs_decay = True
    action_value_share = 0.5

    def __post_init__(self) -> None:
        for name in ("decay", "error_decay"):
            if checks.fraction(name, getattr(self, name)) == 1:
                raise ValueError(f"{name} must be below 1, or its mean would never move")
        if self.clip != math.inf:
            checks.positive("clip", self.clip)
        if not isinstance(self.relative, bool):
            raise TypeError(f"relative must be True or False, got {self.relative!r}")

    @staticmethod
    def rule(m: Memory, t: Step, w: Any, alpha: float, delta: float, z: Any, gradient: Any) -> None:
        m.updates += 1
        g = unweighted(t, gradient)
        m.nu = m.p.decay * m.nu + (1 - m.p.decay) * g**2
        unbiasing = 1 / (1 - m.p.decay**m.updates)
        scaling = 1 / (np.sqrt(unbiasing * m.nu) + _EPSILON)
        gradient_square, trace_square = (scaling * g**2).sum(), (scaling * z**2).sum()

        # Their ratio is the authors' s / (1 - (γλ)ᵗ), and is still a mean where γλ varies.
        m.s_total = t.gamma_lam * m.s_total + gradient_square
        m.s_count = t.gamma_lam * m.s_count + 1

        error = _clipped_error(m, delta)
        if m.p.relative:
            error = _relative_error(m, error)
        intended = alpha * t.importance * error  # the division cancels the importance that is in z
        w += intended / max(math.sqrt(m.s_total / m.s_count * trace_square), _EPSILON) * scaling * z

    def default_step_sizes(self, alpha: float, beta_ratio: float, linear: bool) -> tuple[float, float]:
        return 0.5, 0.1

    def for_actor(self) -> "Intentional":
        return self.replace(relative=True)
