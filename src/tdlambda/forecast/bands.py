"""Quantiles of a prediction's outcome: the prediction, plus its expected spread times a learned multiple.

A multiple is learned by TD(0) with the slope of the pinball loss as its error. Its step size stays above 0, so the
share of outcomes below each quantile keeps coming back to its level, whatever drifts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.compiler.structs import struct
from tdlambda.engine.state import LearnerState
from tdlambda.forecast import layout as at
from tdlambda.forecast.learners import Change, step_true_online, value_of
from tdlambda.forecast.lessons import teaches
from tdlambda.forecast.readings import bounded
from tdlambda.forecast.records import clipped, record, vector
from tdlambda.forecast.scoring import score_band
from tdlambda.forecast.spreads import SPREAD_DRAFT, expected_spread, learn_spread
from tdlambda.forecast.waiting import has_due, join, leave

SHAPES = 3  # a multiple's features: 1, the forecast change, and the distance from the usual level
_FIRST_STEP, _LEAST_STEP, _SHAPE_SCALE = 1.0, 0.1, 0.15

BAND_DRAFT = record(
    "change low high "  # the forecast change, and the outermost quantiles less the forecast
    "values",
    present=bool, spread=SPREAD_DRAFT, shape=vector(SHAPES),
)  # fmt: skip


@struct
class Bands(NamedTuple):
    """Without quantiles, it has no queues and no drafts."""

    quantiles: np.ndarray  # rising
    queues: np.ndarray  # for each prediction. A discounted mean's bands wait for longer than its lessons
    drafts: np.ndarray  # [prediction, place in its queue]
    offsets: np.ndarray  # [prediction, place, quantile]: the quantiles as they were drafted, less the forecast
    learners: LearnerState  # for each prediction, one for each quantile


@deferred_subroutine
def step_bands(model: Any, p: int, lesson: Any, weight: float, learning: bool) -> None:
    """For this row's lesson, once the queue has taken in the row. `weight` is as in `waiting.join`."""
    queue, drafts = model.bands.queues[p], model.bands.drafts[p]
    _draw(model, p, lesson, queue.free)
    join(queue, 0.0, weight)
    while has_due(queue):
        place = leave(queue)
        draft = drafts[place]
        error = queue.outcomes[place] + queue.weights[place] * lesson.change - draft.change
        if draft.present:
            rounding = 1e-9 * model.signals[model.heads[p].target].unit
            score_band(model.scores[p], draft.low - rounding <= error <= draft.high + rounding)
        if learning and teaches(model, model.heads[p], draft):
            _learn(model, p, place, error)


@op
def _draw(model: Any, p: int, lesson: Any, place: int) -> None:
    """Into the columns after the prediction's own. Sorted, they cannot cross."""
    bands, head, count = model.bands, model.heads[p], len(model.bands.quantiles)
    signal, draft, offsets = model.signals[head.target], bands.drafts[p, place], bands.offsets[p, place]
    draft.change, draft.values, draft.present = lesson.change, lesson.values, lesson.present
    spread = expected_spread(model.spreads[p], draft.spread, head, model.targets[head.target], signal, lesson)
    draft.shape[0], draft.shape[1] = 1.0, _in_spreads(lesson.change, spread)
    draft.shape[2] = _in_spreads(lesson.features[at.X_USUAL + 1], spread)
    centre, out = model.latest[head.column], model.latest[head.column + 1 :]
    for q in range(count):
        offsets[q] = spread * value_of(bands.learners, p * count + q, draft.shape)
        value, rank = bounded(signal.readings, centre + offsets[q]), q
        while rank and out[rank - 1] > value:
            out[rank], rank = out[rank - 1], rank - 1
        out[rank] = value
    draft.low, draft.high = out[0] - centre if count > 1 else -math.inf, out[count - 1] - centre


@op
def _in_spreads(value: float, spread: float) -> float:
    return _SHAPE_SCALE * clipped(value / spread, -4.0, 4.0) if spread > 0 else 0.0


@op
def _learn(model: Any, p: int, place: int, error: float) -> None:
    bands, head, count = model.bands, model.heads[p], len(model.bands.quantiles)
    draft = bands.drafts[p, place]
    learn_spread(model.spreads[p], draft.spread, head, error)
    slowing = math.sqrt(1 + model.spreads[p].lessons / head.overlap)
    alpha = max(_LEAST_STEP, _FIRST_STEP / slowing) / math.sqrt(1 + bands.queues[p].length)
    for q in range(count if draft.spread.spread > 0 else 0):
        learner, quantile = p * count + q, bands.quantiles[q]
        multiple, scale = value_of(bands.learners, learner, draft.shape), 0.3 / math.sqrt(quantile * (1 - quantile))
        delta = scale * (quantile - (error < bands.offsets[p, place, q]))
        step_true_online(bands.learners, learner, draft.shape, draft.shape, Change(multiple + delta, 0.0, 0.0), alpha)
