"""Each return as G_t = offset + slope · G_{t+1}: a rule gives the offset and the slope of one step.

A rule's γ is already 0 at termination, and its λ is 0 wherever the episode or the array ends.
"""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op

# Python's 0 and 1 would promote float32 arithmetic to float64; these leave either type as it is.
ZERO, ONE = np.float32(0), np.float32(1)


@op
def weigh(weight: Any, value: Any) -> Any:
    """weight · value, except that a weight of 0 also silences NaN and infinity."""
    return weight * value if weight != ZERO else ZERO


@op
def lambda_return(reward: Any, next_value: Any, gamma: Any, lam: Any, *_: Any) -> tuple[Any, Any]:
    return reward + weigh(gamma * (ONE - lam), next_value), gamma * lam


@op
def advantage(reward: Any, next_value: Any, gamma: Any, lam: Any, value: Any, *_: Any) -> tuple[Any, Any]:
    return reward + weigh(gamma, next_value) - value, gamma * lam


@op
def state_return(
    reward: Any, next_value: Any, gamma: Any, lam: Any, value: Any, rho: Any, rho_max: Any, c_max: Any
) -> tuple[Any, Any]:
    """V-trace, with one weight for each value. Unclipped, it is the return with control variates."""
    c, rho = lam * min(rho, c_max), min(rho, rho_max)
    return weigh(rho, reward) + weigh(gamma * (rho - c), next_value) + weigh(ONE - rho, value), gamma * c


@op
def action_return(
    reward: Any, next_value: Any, gamma: Any, lam: Any, next_q: Any, next_ratio: Any, *_: Any
) -> tuple[Any, Any]:
    """Retrace if the ratio is ρ', and tree backup if it is π(A'|S')."""
    slope = gamma * lam * min(next_ratio, ONE)
    return reward + weigh(gamma, next_value) - weigh(slope, next_q), slope
