"""State values."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.families.base import Behaviour, Family
from tdlambda.families.transition import Appraisal, Transition


class Prediction(Family):
    acts = False
    step_size_share = 0.3
    for_networks = "td.TD (accumulating) or td.StreamTD"

    def compile(self, settings: Any, seed: tuple[int, int], reads_choice: bool) -> tuple[Behaviour, Any]:
        return Behaviour(_appraise), None

    def lasting(self, policy: Any) -> dict[str, np.ndarray]:
        return {}


@op
def state_values(store: Any, t: Transition) -> tuple[Any, Any]:
    value, next_value = t.x.value_with(t.x_next, store)
    return value, 0.0 if t.terminated else next_value


@op
def _appraise(s: Any, t: Transition) -> Appraisal:
    value, next_value = state_values(s.rule.store, t)
    return Appraisal(t.x, t.x_next, value, next_value, s.rule.numbers().lam, rho=t.rho)
