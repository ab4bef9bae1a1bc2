"""The learners behind each prediction. Their updates are the library's own rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.algorithms.lstd import LSTD
from tdlambda.algorithms.true_online import TrueOnlineTD
from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.compiler.structs import struct
from tdlambda.engine import divergence
from tdlambda.engine.assembly import Engine
from tdlambda.engine.settings import Settings
from tdlambda.engine.state import LearnerState
from tdlambda.families.transition import Transition
from tdlambda.features import Vector
from tdlambda.forecast.records import averaged, record
from tdlambda.memory.feature_vectors import Dense
from tdlambda.numerics.arrays import fill

LAM = 0.9
_REGULARISATION = 35.0
LEAST_SQUARES, TRUE_ONLINE = LSTD(regularisation=_REGULARISATION), TrueOnlineTD(alpha=1.0)  # each step brings its own α
_OUTLIER, _ERROR_LESSONS = 3.0, 300.0
_DRIFT = 3e-8  # the variance of each weight's random walk, so that LSTD never stops learning

FIT = record("error lessons")  # the usual size of a learner's error


def stacked(algorithm: Algorithm, features: int, learners: int) -> Engine:
    """So many learners, in an episode that never ends. One that diverges is simply not heeded."""
    engine = Engine(Settings(algorithm, Vector(features), 1.0), blocks=learners, on_divergence=divergence.IGNORE)
    engine.state.clock["first"], engine.number("lam")[...] = False, LAM
    return engine


def compiled(engine: Engine) -> LearnerState:
    return LearnerState(engine.state.rule, engine.state.clock)


@struct
class Change(NamedTuple):
    """A step to learn from. With both discounts 0, the cumulant is a whole outcome."""

    cumulant: float
    gamma: float
    gamma_next: float


def _stepper(algorithm: Algorithm) -> Callable[..., None]:
    learn = stacked(algorithm, 1, 1).operations.learn

    def step(learners: LearnerState, p: int, before: Any, now: Any, t: Change, alpha: float) -> None:
        """Learner p learns the step from the features `before` to `now`."""
        rule = learners.rule.part(p)
        numbers = rule.numbers()
        numbers.alpha, numbers.gamma = alpha, t.gamma
        transition = Transition(
            Dense(before, 0), Dense(now, 0), reward=t.cumulant, gamma_next=t.gamma_next, lam_next=LAM
        )
        learn(LearnerState(rule, learners.clock), transition)

    return deferred_subroutine(step)


step_lstd, step_true_online = _stepper(LEAST_SQUARES), _stepper(TRUE_ONLINE)


@op
def value_of(learners: LearnerState, p: int, features: np.ndarray) -> float:
    return learners.rule.part(p).store.value(0, Dense(features[: learners.rule.store.rows.shape[2]], 0))


@deferred_subroutine
def learn_outcome(
    learners: LearnerState, p: int, fit: Any, features: np.ndarray, outcome: float, least: float, work: np.ndarray
) -> None:
    """LSTD on an n-step return, in units of its usual error, which is `least` or more. An outlier counts for less."""
    rule, error = learners.rule.part(p), abs(outcome - value_of(learners, p, features))
    weight = min(1.0, _OUTLIER * fit.error / error) if fit.lessons > 20 and error > 0 else 1.0
    fit.lessons += 1
    fit.error = max(least, averaged(fit.error, weight * error, min(fit.lessons, _ERROR_LESSONS)))
    scale, inverse = np.sqrt(weight) / fit.error, learners.rule.arrays[0][p]
    x, sound = work[: len(inverse)], error < np.inf
    for i in range(len(x)):
        x[i] = scale * features[i]
        sound &= 0 < inverse[i, i] < np.inf
        inverse[i, i] += _DRIFT
    if sound:
        step_lstd(learners, p, x, x, Change(scale * outcome, 0.0, 0.0), 0.0)
    else:  # rounding has broken it
        fit.error = fit.lessons = 0.0
        for i in range(len(x)):
            fill(inverse[i], 0.0)
            inverse[i, i] = 1 / _REGULARISATION
        for k in range(rule.store.rows.shape[0]):
            fill(rule.store.rows[k], 0.0)
