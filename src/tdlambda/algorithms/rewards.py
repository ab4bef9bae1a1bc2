"""How a method takes its rewards: as they come, scaled, or less their average."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tdlambda.compiler.ops import nothing, op
from tdlambda.memory.declarations import Number, State

_LARGEST_SCALED = 10.0
_TINY = 1e-3  # the 1e-8 that is added to a variance would drown rewards that are all smaller


@op
def _as_it_is(n: Any, steps: int, reward: Any, decay: Any) -> Any:
    return reward


@op
def _one(n: Any) -> float:
    return 1.0


@op
def _zero(n: Any) -> float:
    return 0.0


class RewardFunctions(NamedTuple):
    """`n` is the learner's record of numbers, and `decay` is γ', or 0 at an episode's end."""

    seen: Callable[..., Any] = _as_it_is  # (n, steps, reward, decay): the reward that the rule gets
    baseline: Callable[..., Any] = _zero  # (n): what is taken off δ
    note: Callable[..., Any] = nothing  # (n, steps, reward, decay, δ), once the step is sure to be learned
    unit: Callable[..., Any] = _one  # (n): what a learned value of 1 is worth in the rewards' own units


class Rewards(NamedTuple):
    functions: RewardFunctions = RewardFunctions()
    numbers: State = State()
    discounted: bool = True  # otherwise γ must be 1


@op
def _moments(n: Any, steps: int, reward: float, decay: float) -> tuple[float, float, float, float, float]:
    """A discounted sum of the rewards, its mean, its summed squared deviations, the largest reward, and the unit."""
    total = decay * n.reward_sum + reward
    mean = n.reward_mean + (total - n.reward_mean) / (steps + 1)
    squares = n.reward_squares + (total - n.reward_mean) * (total - mean)
    peak = max(n.reward_peak, abs(reward))
    tiny = 0 < peak < _TINY
    if steps == 0:  # a variance of 1 is a guess, and a very small or large reward is a better one
        return total, mean, squares, peak, peak if tiny or peak > 1 / _TINY else math.sqrt(1 + 1e-8)
    # Constant or rare rewards have next to no deviation. Clipping them would bias the values, and a floor does not.
    deviation = math.sqrt(squares / steps + (0.0 if tiny else 1e-8))
    return total, mean, squares, peak, max(deviation, peak * (1 / _LARGEST_SCALED))


@op
def _scaled(n: Any, steps: int, reward: float, decay: float) -> float:
    return reward / _moments(n, steps, reward, decay)[4]


@op
def _note_moments(n: Any, steps: int, reward: float, decay: float, delta: float) -> None:
    n.reward_sum, n.reward_mean, n.reward_squares, n.reward_peak, n.reward_unit = _moments(n, steps, reward, decay)


@op
def _deviation(n: Any) -> Any:
    return n.reward_unit


@op
def _average(n: Any) -> Any:
    return n.average_reward


@op
def _follow_average(n: Any, steps: int, reward: float, decay: float, delta: float) -> None:
    n.average_reward += (n.reward_alpha or n.beta) * delta


PLAIN = Rewards()
SCALED = Rewards(
    RewardFunctions(seen=_scaled, note=_note_moments, unit=_deviation),
    State(
        reward_sum=Number(),
        reward_mean=Number(),
        reward_squares=Number(),
        reward_peak=Number(),
        reward_unit=Number(start=1.0),
    ),
)


def differential(step_size: float = 0.0) -> Rewards:
    """δ = R - R̄ + v' - v;  R̄ += step_size · δ, by default with β."""
    numbers = State(average_reward=Number(), reward_alpha=Number(start=step_size))
    return Rewards(RewardFunctions(baseline=_average, note=_follow_average), numbers, discounted=False)
