"""`TARGET@H`: the discounted mean of the future.

Its change from the present value obeys U(t) = c(t+1) + γ(t+1) U(t+1), where the cumulant c is the target's change.
"""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast.analogues import MEMORY
from tdlambda.forecast.bands import draw_bands, settle_bands
from tdlambda.forecast.cycles import cycles_change
from tdlambda.forecast.horizons import Horizon, discount, share_of_change
from tdlambda.forecast.prediction import forecast, keep_time, learn, shown, teaches
from tdlambda.forecast.records import faded
from tdlambda.forecast.scoring import score_mean
from tdlambda.forecast.seasons import mean_change
from tdlambda.forecast.waiting import has_due, join, leave

WAIT = 1.5  # horizons, after which a return is finished with the forecast of that row
_KNOWN_AFTER = 4  # horizons


def response(frequencies: np.ndarray, step: float, horizon: Horizon) -> np.ndarray:
    """What a phasor of 1 at each frequency adds to the change, with rows `step` apart."""
    gamma, turns = discount(horizon.rows, horizon.duration, step), np.exp(1j * frequencies * step)
    return (1 - gamma) * turns / (1 - gamma * turns) - 1


@subroutine
def step_mean(model: Any, p: int, learning: bool) -> None:
    head = model.heads[p]
    target, signal, queue = model.targets[head.target], model.signals[head.target], head.queue
    position = target.position
    keep_time(head, position)
    gamma = discount(head.rows, head.duration, position.elapsed)
    share = share_of_change(head.duration, position.elapsed, position.shortest)
    for k in range(queue.size):
        queue.outcomes[k] += queue.weights[k] * share * signal.change
        queue.weights[k] = faded(queue.weights[k], gamma)
    _work_back(model.sequels[p], target, discount(head.rows, head.duration, position.step), head.reach)
    head.cycles_change = cycles_change(target.cycles, head.responses[0])
    for season in range(model.profiles.shape[1]):
        profile = model.profiles[head.target, season]
        if profile.entered:
            head.seasons_changes[season] = mean_change(profile, season, head.length, position.step)

    change, now = forecast(model, p, _KNOWN_AFTER * head.reach, learning), model.lessons[p, queue.free]
    model.latest[head.column] = shown(signal, change)
    draw_bands(model, p, change)
    score_mean(model.scores[p], signal, now, gamma, share)
    join(queue, 0.0, 1.0)
    while has_due(queue):
        place = leave(queue)
        lesson, unknown = model.lessons[p, place], queue.weights[place]
        outcome, taught = queue.outcomes[place] + unknown * now.blend, learning and teaches(model, head, lesson)
        if taught:
            learn(model, p, lesson, outcome)
        # The forecast that finished the return lacks that share of its scatter.
        settle_bands(model, p, place, (outcome - lesson.change) / np.sqrt(1 - unknown**2), taught)


@op
def _work_back(sequels: np.ndarray, target: Any, gamma: float, reach: float) -> None:
    """Once a horizon, the returns of the rows of the last few."""
    rows, levels, later = target.position.rows, target.recent, 0.0
    if _KNOWN_AFTER * reach < MEMORY and rows % int(reach) == 0:
        for back in range(1, min(rows, int((_KNOWN_AFTER + 2) * reach), MEMORY)):
            place = (rows - 1 - back) % MEMORY
            sequels[place] = later = levels[(place + 1) % MEMORY] - levels[place] + gamma * later
