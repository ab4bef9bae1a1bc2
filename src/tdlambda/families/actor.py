"""A critic's state values, and a policy with weights of its own: the rule's second weight vector."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import struct
from tdlambda.core import status
from tdlambda.families import distributions
from tdlambda.families.base import SCRATCH, Behaviour, Family, acting, check_discrete, choosing_into
from tdlambda.families.distributions import ENTROPY, SCORE
from tdlambda.families.masks import NoMasks
from tdlambda.families.prediction import state_values
from tdlambda.families.transition import Appraisal, Transition
from tdlambda.features.base import constant
from tdlambda.numerics.arrays import all_finite
from tdlambda.numerics.random import seeded


class _Policy(NamedTuple):
    table: np.ndarray
    rng: Any
    bounds: Any  # of continuous actions
    masks: Any = NoMasks()


@struct
class _Choice(NamedTuple):
    x: Any
    score: np.ndarray
    entropy: np.ndarray


class Actor(Family):
    takes_continuous_actions = True
    weights = 2
    choices = _Choice._fields

    def compile(self, settings: Any, seed: tuple[int, int], reads_choice: bool) -> tuple[Behaviour, Any]:
        bounds = settings.action_bounds and constant(settings.action_bounds)
        choose, gradients, check = _GAUSSIAN if settings.action_bounds else _SOFTMAX
        behaviour = acting(
            _appraising(gradients),
            choose=choose,
            choose_after_learning=choosing_into(choose, SCRATCH),
            check_action=check,
        )
        return behaviour, _Policy(np.zeros((ENTROPY + 1, settings.outputs)), seeded(*seed, 0), bounds)


@functools.cache
def _appraising(gradients: Callable[..., None]) -> Callable[..., Appraisal]:
    @op
    def appraise(s: Any, t: Transition) -> Appraisal:
        (value, next_value), table, x = state_values(s.rule.store, t), s.policy.table, t.x.twin(t.x.row)
        x.evaluate(s.rule.store, 1, table[SCRATCH])
        gradients(s.policy, table[SCRATCH], t.action)
        return Appraisal(
            t.x, t.x_next, value, next_value, s.rule.numbers().lam,
            n_actions=table.shape[1],
            choice=_Choice(x, table[SCORE], table[ENTROPY]),
            status=status.OK if all_finite(table[SCORE]) else status.DIVERGED,
        )  # fmt: skip

    return appraise


@op
def _check_continuous(policy: _Policy, action: np.ndarray) -> int:
    for d in range(len(action)):
        if not (policy.bounds[d, 0] <= action[d] <= policy.bounds[d, 1] and abs(action[d]) < np.inf):
            return status.BAD_ACTION
    return status.OK


_SOFTMAX = distributions.choose_softmax, distributions.softmax_gradients, check_discrete
_GAUSSIAN = distributions.choose_gaussian, distributions.gaussian_gradients, _check_continuous
