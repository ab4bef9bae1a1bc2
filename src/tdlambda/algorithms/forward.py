"""Forward views: move each state's value towards a return made of what came after it.

V_k is the value that S_k had when it was first reached.
"""

from typing import Any, ClassVar, Self

import numpy as np

from tdlambda.algorithms.base import Algorithm, Rule, TraceAlgorithm, Traits
from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.memory.declarations import Array, Number, RecentSteps, State, Weights
from tdlambda.rules.arguments import Memory, Step

_FORWARD = Traits(traces=0, networks=True)
_HISTORY = State(history=RecentSteps())


def _remember(m: Memory, t: Step) -> None:
    if t.first:
        m.history.clear()
    step = m.history.append(t.x.compiled, t.action)
    step.reward, step.gamma, step.lam, step.next_value = t.reward, t.gamma_next, t.lam_next, t.next_value


def _move(m: Memory, t: Step, time: int, target: float) -> None:
    """w += α(G - v(S))∇v(S), at the weights as they are by now."""
    x = t.x.recalled(m.history, time)
    m.w += t.alpha * (target - m.w @ x) * x


@op
def _own_part(step: Any) -> float:
    """The λ-return is this + γ'λ' times the next one."""
    return step.reward + step.gamma * (1 - step.lam) * step.next_value


@op
def _unroll(history: Any) -> None:
    """Write each pending λ-return as base + reach × the return from the newest state."""
    cursor, base, reach = history.cursor[0], 0.0, 1.0
    for time in range(cursor.end - 1, cursor.oldest - 1, -1):
        step = history.step(time)
        base, reach = _own_part(step) + step.gamma * step.lam * base, step.gamma * step.lam * reach
        step.base, step.reach = base, reach
    cursor.split = cursor.end


def _replay(m: Memory, t: Step) -> None:
    _unroll(m.history)
    for time in range(m.history.cursor[0].oldest, m.history.cursor[0].end):
        step = m.history.step(time)
        _move(m, t, time, step.base + step.reach * t.next_value)


def _is_due(m: Memory, t: Step, n: float) -> bool:
    return m.history.pending() >= (1 if t.last else n)


def truncated(m: Memory, t: Step) -> None:
    """O(1) a step with no division: steps before `split` are unrolled, and later ones composed as they come."""
    _remember(m, t)
    cursor = m.history.cursor[0]
    if cursor.split == cursor.end - 1:
        m.later_base, m.later_reach = 0.0, 1.0
    m.later_base += m.later_reach * _own_part(m.history.step(cursor.end - 1))
    m.later_reach *= t.gamma_next * t.lam_next
    while _is_due(m, t, m.p.n):
        if cursor.oldest == cursor.split:
            _unroll(m.history)
            m.later_base, m.later_reach = 0.0, 1.0
        step = m.history.step(cursor.oldest)
        _move(m, t, cursor.oldest, step.base + step.reach * (m.later_base + m.later_reach * t.next_value))
        cursor.oldest += 1


_TRUNCATED = State(**_HISTORY, later_base=Number(lasts="episode"), later_reach=Number(lasts="episode"))


def compound(m: Memory, t: Step) -> None:
    _remember(m, t)
    cursor, shares = m.history.cursor[0], m.shares
    while _is_due(m, t, len(shares)):
        target, rewards, discount, n_step = 0.0, 0.0, 1.0, 0.0
        for n in range(len(shares)):
            if n < m.history.pending():  # past the episode's end, every return is the same
                step = m.history.step(cursor.oldest + n)
                rewards, discount = rewards + discount * step.reward, discount * step.gamma
                n_step = rewards + discount * step.next_value
            target += shares[n] * n_step
        _move(m, t, cursor.oldest, target)
        cursor.oldest += 1


def offline_frozen(m: Memory, t: Step) -> None:
    _remember(m, t)
    if t.last:
        _replay(m, t)


def offline_live(m: Memory, t: Step) -> None:
    _remember(m, t)
    history, end = m.history, m.history.cursor[0].end
    for time in range(history.cursor[0].oldest if t.last else end, end):
        target, reach = 0.0, 1.0
        for later in range(time, end):
            step = history.step(later)
            target += reach * step.reward
            if later == end - 1:
                target += reach * step.gamma * (m.w @ t.x_next)
            elif step.lam < 1:
                target += reach * step.gamma * (1 - step.lam) * (m.w @ t.x.recalled(history, later + 1))
            reach *= step.gamma * step.lam
            if reach < 1e-18:  # the rest is below rounding
                break
        _move(m, t, time, target)


def online(m: Memory, t: Step) -> None:
    _remember(m, t)
    if t.first:
        m.first_weights = m.w
    m.w = m.first_weights
    _replay(m, t)


class NStepTD(Algorithm, stored_as="NStepTD"):
    """n-step TD.

        G = R_1 + ... + γ^(n-1) R_n + γ^n V_n;  w += α(G - v(S))∇v(S)

    Sutton and Barto (2018), section 9.4.
    """

    n: int = 4

    traits = _FORWARD
    state = _TRUNCATED
    rule = staticmethod(truncated)  # with λ = 1


class NStepSarsa(NStepTD, stored_as="NStepSarsa"):
    """n-step Sarsa: n-step TD on x(S, A).

    Sutton and Barto (2018), section 10.2.
    """

    traits = Traits(family="sarsa", traces=0, networks=True)
    safe_share = 0.2


class TruncatedTD(TraceAlgorithm, stored_as="TruncatedTD"):
    """TTD(λ): the λ-return cut off after n steps, applied n steps late.

        G_t = R + γ'[(1 - λ')V' + λ'G_(t+1)], with G = V at the horizon

    Sutton and Barto (2018), section 12.3.
    """

    n: int = 16

    traits = _FORWARD
    state = _TRUNCATED
    rule = staticmethod(truncated)


class CompoundTD(Algorithm, stored_as="CompoundTD"):
    """Any average of n-step returns: `weights[n - 1]` is the share of the n-step one. They sum to 1.

        G = Σ weights[n - 1] G_n, applied len(weights) steps late

    Sutton and Barto (2018), section 12.1.
    """

    weights: Any = (0.0, 0.5, 0.0, 0.5)

    traits = _FORWARD
    rule = staticmethod(compound)

    def __post_init__(self) -> None:
        self._normalise("weights", tuple(checks.distributions("weights", self.weights, 1).tolist()))
        super().__post_init__()

    @classmethod
    def reversed(cls, *, lam: float, n: int, alpha: float | None = None) -> Self:
        """The λ-return's first n weights back to front, so that the longest return counts most."""
        shares = checks.fraction("lam", lam) ** np.arange(checks.count("n", n))[::-1]
        return cls(alpha=alpha, weights=shares / shares.sum())

    @property
    def state(self) -> State:  # type: ignore[override]
        return State(**_HISTORY, shares=Array(make=lambda n_weights: np.array(self.weights), lasts="step"))


class OfflineLambdaReturn(TraceAlgorithm, stored_as="OfflineLambdaReturn"):
    """The off-line λ-return algorithm: every update waits for the episode's end.

        G_t = R + γ'[(1 - λ')v(S') + λ'G_(t+1)];  w += α(G_t - v(S_t))∇v(S_t)

    "live" targets use the weights as updated so far, as the book's figure does, at up to O(steps²) an
    episode. "frozen" ones use the episode's first weights, at O(steps). Sutton and Barto (2018), section 12.1.
    """

    targets: str = "live"

    traits = Traits(traces=0, networks=True, episodic=True)
    state = _HISTORY
    _rules: ClassVar[dict[str, Rule]] = {"live": offline_live, "frozen": offline_frozen}

    def __post_init__(self) -> None:
        checks.choice("targets", self.targets, self._rules)
        super().__post_init__()

    @property
    def rule(self) -> Rule:
        return self._rules[self.targets]


class OnlineLambdaReturn(TraceAlgorithm, stored_as="OnlineLambdaReturn"):
    """The online λ-return algorithm: each step redoes the whole episode so far, at O(steps) a step.

        from the episode's first weights, for every t:  w += α(G_(t:now) - v(S_t))∇v(S_t)

    Sutton and Barto (2018), section 12.4.
    """

    traits = Traits(traces=0, networks=True, episodic=True)
    state = State(**_HISTORY, first_weights=Weights())
    rule = staticmethod(online)
