"""The TD learners behind each prediction. Their updates are the library's own rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tdlambda.algorithms import Algorithm
from tdlambda.algorithms.lstd import LSTD
from tdlambda.algorithms.true_online import TrueOnlineTD
from tdlambda.compiler.ops import op, subroutine
from tdlambda.compiler.structs import struct
from tdlambda.engine import divergence
from tdlambda.engine.assembly import Engine
from tdlambda.engine.settings import Settings
from tdlambda.engine.state import LearnerState
from tdlambda.families.transition import Transition
from tdlambda.features import Vector
from tdlambda.forecast.records import faded, record
from tdlambda.memory.feature_vectors import Dense

LAM = 0.9
EVIDENCE = record("trace agreement variance energy")
LEAST_SQUARES, TRUE_ONLINE = LSTD(regularisation=30.0), TrueOnlineTD(alpha=1.0)  # each step brings its own α


def stacked(algorithm: Algorithm, features: int, predictions: int) -> Engine:
    """One learner for each prediction, in an episode that never ends. One that diverges is simply not heeded."""
    engine = Engine(Settings(algorithm, Vector(features), 1.0), blocks=predictions, on_divergence=divergence.IGNORE)
    engine.state.clock["first"], engine.number("lam")[...] = False, LAM
    return engine


def compiled(engine: Engine) -> LearnerState:
    return LearnerState(engine.state.rule, engine.state.clock)


@struct
class Change(NamedTuple):
    """What a prediction's target did from one row to the next."""

    cumulant: float
    gamma: float
    gamma_next: float
    learning: bool


def _stepper(algorithm: Algorithm) -> Callable[..., tuple[float, float]]:
    learn = stacked(algorithm, 1, 1).operations.learn

    def step(learners: LearnerState, p: int, before: Any, now: Any, t: Change, alpha: float) -> tuple[float, float]:
        """Learner p learns the step from the features `before` to `now`. Returns its new value of `now`, and δ."""
        rule, x_next, delta = learners.rule.part(p), Dense(now, 0), 0.0
        numbers = rule.numbers()
        if t.learning:
            numbers.alpha, numbers.gamma = alpha, t.gamma
            transition = Transition(Dense(before, 0), x_next, reward=t.cumulant, gamma_next=t.gamma_next, lam_next=LAM)
            delta = learn(LearnerState(rule, learners.clock), transition)[2]
        value = rule.store.value(0, x_next)
        if not t.learning:
            numbers.old_value = value
        return value, delta

    return subroutine(step)


step_lstd, step_true_online = _stepper(LEAST_SQUARES), _stepper(TRUE_ONLINE)


@op
def screen(evidence: Any, before: Any, now: Any, delta: float, t: Change, threshold: float) -> float:
    """Any number of inputs as one feature: the sum of their one-variable fits to δ, where those are significant."""
    total = 0.0
    for j in range(len(now)):
        e = evidence[j]
        if t.learning:
            e.trace = faded(e.trace, LAM * t.gamma) + before[j]
            e.agreement += e.trace * delta
            e.variance += (e.trace * delta) ** 2
            e.energy += before[j] ** 2
        if e.agreement**2 > threshold * e.variance and e.energy > 0:
            total += now[j] * (e.agreement - threshold * e.variance / e.agreement) / e.energy
    return total
