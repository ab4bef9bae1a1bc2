"""`TARGET@H`: the discounted mean of the future.

Its change from the present value obeys U(t) = c(t+1) + γ(t+1) U(t+1), where the cumulant c is the target's change.
"""

import math
from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.analogues import MEMORY
from tdlambda.forecast.bands import step_bands
from tdlambda.forecast.cycles import cycles_change
from tdlambda.forecast.horizons import Horizon, discount, share_of_change
from tdlambda.forecast.lessons import learn, teaches
from tdlambda.forecast.prediction import forecast, keep_time, shown
from tdlambda.forecast.records import faded
from tdlambda.forecast.reversion import reversion_over
from tdlambda.forecast.scoring import score_mean
from tdlambda.forecast.seasons import mean_change
from tdlambda.forecast.waiting import has_due, join, leave

# After so many horizons a return is finished with the forecast of that row. That is enough for its mean, and a
# quantile needs more of it.
WAIT, BANDS_WAIT = 1.5, 3.5
_KNOWN_AFTER = 4  # horizons


def response(frequencies: np.ndarray, step: float, horizon: Horizon) -> np.ndarray:
    """What a phasor of 1 at each frequency adds to the change, with rows `step` apart."""
    gamma, turns = discount(horizon.rows, horizon.duration, step), np.exp(1j * frequencies * step)
    return (1 - gamma) * turns / (1 - gamma * turns) - 1


@deferred_subroutine
def step_mean(model: Any, p: int, learning: bool) -> None:
    head = model.heads[p]
    target, signal, queue = model.targets[head.target], model.signals[head.target], head.queue
    position = target.position
    keep_time(head, position)
    gamma = discount(head.rows, head.duration, position.elapsed)
    share = share_of_change(head.duration, position.elapsed, position.shortest)
    _take_in(queue, queue.clock, share * signal.change, gamma)
    usual_gamma = discount(head.rows, head.duration, position.step)
    _work_back(model.sequels[p], target, usual_gamma, head.reach)
    head.reversion = reversion_over(target.reversion, usual_gamma, math.inf, head.unevenness)
    head.cycles_change = cycles_change(target.cycles, head.responses[0])
    for season in range(model.profiles.shape[1]):
        profile = model.profiles[head.target, season]
        if profile.entered:
            head.seasons_changes[season] = mean_change(profile, season, usual_gamma, position.step)

    now = forecast(model, p, _KNOWN_AFTER * head.reach, learning)
    model.latest[head.column] = shown(signal, now)
    if len(model.bands.queues):
        _take_in(model.bands.queues[p], queue.clock, share * signal.change, gamma)
        step_bands(model, p, now, 1.0, learning)
    score_mean(model.scores[p], signal, now, gamma, share)
    join(queue, 0.0, 1.0)
    while has_due(queue):
        place = leave(queue)
        if learning and teaches(model, head, model.lessons[p, place]):
            learn(model, p, model.lessons[p, place], queue.outcomes[place] + queue.weights[place] * now.blend)


@op
def _take_in(queue: Any, clock: float, cumulant: float, gamma: float) -> None:
    queue.clock = clock
    for k in range(queue.size):
        queue.outcomes[k] += queue.weights[k] * cumulant
        queue.weights[k] = faded(queue.weights[k], gamma)


@op
def _work_back(sequels: np.ndarray, target: Any, gamma: float, reach: float) -> None:
    """Once a horizon, the returns of the rows of the last few."""
    rows, levels, later = target.position.rows, target.recent, 0.0
    if _KNOWN_AFTER * reach < MEMORY and rows % int(reach) == 0:
        for back in range(1, min(rows, int((_KNOWN_AFTER + 2) * reach), MEMORY)):
            place = (rows - 1 - back) % MEMORY
            sequels[place] = later = levels[(place + 1) % MEMORY] - levels[place] + gamma * later
