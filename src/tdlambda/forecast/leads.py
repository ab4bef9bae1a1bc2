"""`TARGET+L`: the value at a lead, which is that of the last row by then."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.analogues import MEMORY
from tdlambda.forecast.bands import step_bands
from tdlambda.forecast.cycles import cycles_change
from tdlambda.forecast.horizons import Horizon
from tdlambda.forecast.lessons import learn, teaches
from tdlambda.forecast.prediction import forecast, keep_time, shown
from tdlambda.forecast.reversion import reversion_over
from tdlambda.forecast.scoring import score_lead
from tdlambda.forecast.seasons import change_at
from tdlambda.forecast.waiting import has_due, join, leave


def response(frequencies: np.ndarray, step: float, horizon: Horizon) -> np.ndarray:
    """What a phasor of 1 at each frequency adds to the change, with rows `step` apart."""
    return np.exp(1j * frequencies * (horizon.duration or horizon.rows * step)) - 1


@deferred_subroutine
def step_lead(model: Any, p: int, learning: bool) -> None:
    head = model.heads[p]
    target, signal, queue = model.targets[head.target], model.signals[head.target], head.queue
    position = target.position
    keep_time(head, position)
    _take_in(queue, queue.clock, signal.change)
    rows = int(head.reach + 0.5)
    if rows < min(MEMORY, position.rows):
        then = (position.rows - 1 - rows) % MEMORY
        model.sequels[p, then] = signal.level - target.recent[then]
    head.reversion = reversion_over(target.reversion, 1.0, float(rows), 0.0)
    head.cycles_change = cycles_change(target.cycles, head.responses[0])
    for season in range(model.profiles.shape[1]):
        profile = model.profiles[head.target, season]
        head.seasons_changes[season] = change_at(profile, season, position.time, head.length, position.step)

    now = forecast(model, p, float(rows), learning)
    model.latest[head.column] = shown(signal, now)
    if len(model.bands.queues):
        _take_in(model.bands.queues[p], queue.clock, signal.change)
        step_bands(model, p, now, 0.0, learning)
    join(queue, 0.0, 0.0)
    while has_due(queue):
        place = leave(queue)
        lesson, outcome = model.lessons[p, place], queue.outcomes[place]
        score_lead(model.scores[p], lesson, outcome)
        if learning and teaches(model, head, lesson):
            learn(model, p, lesson, outcome)


@op
def _take_in(queue: Any, clock: float, change: float) -> None:
    queue.clock = clock
    for k in range(queue.size):
        queue.outcomes[k] += change if queue.due[k] >= clock else 0.0
