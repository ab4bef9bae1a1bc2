"""Gradient-TD methods: off-policy stability from a second weight vector v, with step size β (default α)."""

from typing import Any

from tdlambda.algorithms.base import TraceAlgorithm, Traits
from tdlambda.core import checks
from tdlambda.memory.declarations import State, Trace
from tdlambda.rules.arguments import Memory, Step


def _correct(m: Memory, t: Step) -> Any:
    """Advance z and add the gradient correction to w. Returns v·x, the estimate of δz."""
    m.z = t.rho * t.gamma * t.lam * m.z + t.rho * t.x
    m.w -= t.alpha * t.gamma_next * (1 - t.lam_next) * (m.z @ m.v) * t.x_next
    return m.v @ t.x


def track(m: Memory, t: Step, estimate: Any) -> None:
    m.v += t.beta * (t.delta * m.z - estimate * t.x)


def gtd(m: Memory, t: Step) -> None:
    estimate = _correct(m, t)
    m.w += t.alpha * t.delta * m.z
    track(m, t, estimate)


def gtd2(m: Memory, t: Step) -> None:
    estimate = _correct(m, t)
    m.w += t.alpha * estimate * t.x
    track(m, t, estimate)


def tdrc(m: Memory, t: Step) -> None:
    estimate = _correct(m, t)
    m.w += t.alpha * t.delta * m.z
    m.v *= 1 - t.beta * m.p.regularisation
    track(m, t, estimate)


def htd(m: Memory, t: Step) -> None:
    m.z = t.rho * t.gamma * t.lam * m.z + t.rho * t.x
    m.zb = t.gamma * t.lam * m.zb + t.x
    u = t.x - t.gamma_next * t.x_next
    m.w += t.alpha * (t.delta * m.z + ((m.z - m.zb) @ m.v) * u)
    m.v += t.beta * (t.delta * m.z - (m.zb @ m.v) * u)


class GTD(TraceAlgorithm, stored_as="GTD"):
    """GTD(λ), also called TDC(λ).

        z = ρ(γλz + x);  w += α[δz - γ'(1 - λ')(z·v) x'];  v += β[δz - (v·x) x]

    Sutton and Barto (2018), section 12.11.
    """

    beta: float | None = None

    traits = Traits(weights=2, rho=True, lanes=True)
    rule = staticmethod(gtd)
    safe_share = 0.02


class GTD2(GTD, stored_as="GTD2"):
    """GTD2(λ), with z and v as in `GTD`.

        w += α[(v·x) x - γ'(1 - λ')(z·v) x']

    Sutton and others (2009).
    """

    rule = staticmethod(gtd2)


class TDRC(GTD, stored_as="TDRC"):
    """TD with regularised corrections, with z and w as in `GTD`.

        v += β[δz - (v·x) x - regularisation·v]

    Ghiassian and others (2020).
    """

    regularisation: float = 1.0

    rule = staticmethod(tdrc)

    def __post_init__(self) -> None:
        checks.number("regularisation", self.regularisation, 0)
        super().__post_init__()


class HTD(GTD, stored_as="HTD"):
    """Hybrid TD(λ), which is TD(λ) when on-policy.

        z = ρ(γλz + x);  zb = γλ zb + x;  u = x - γ'x'
        w += α[δz + ((z - zb)·v) u];  v += β[δz - (zb·v) u]

    Sutton and Barto (2018), section 12.11.
    """

    state = State(zb=Trace())
    rule = staticmethod(htd)
