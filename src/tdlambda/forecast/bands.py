"""Quantiles of a prediction's outcome: the prediction, plus its expected spread times a learned multiple.

A multiple is learned by TD(0) with the slope of the pinball loss as its error. Its step size stays above 0, so the
share of outcomes below each quantile keeps coming back to its level, whatever drifts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op, subroutine
from tdlambda.compiler.structs import struct
from tdlambda.engine.state import LearnerState
from tdlambda.forecast import layout as at
from tdlambda.forecast.learners import Change, step_true_online, value_of
from tdlambda.forecast.prediction import shown
from tdlambda.forecast.readings import bounded
from tdlambda.forecast.records import clipped, record, vector
from tdlambda.forecast.scoring import score_band
from tdlambda.forecast.spreads import SPREAD_DRAFT, expected_spread, learn_spread

SHAPES = 3  # a multiple's features: 1, the forecast change, and the distance from the usual level
_FIRST_STEP, _LEAST_STEP, _SHAPE_SCALE = 0.6, 0.04, 0.15

BAND_DRAFT = record("low high", spread=SPREAD_DRAFT, shape=vector(SHAPES))  # the outermost quantiles, less the forecast


@struct
class Bands(NamedTuple):
    quantiles: np.ndarray  # rising
    drafts: np.ndarray  # [prediction, place in its queue]
    learners: LearnerState  # for each prediction, one for each quantile


@subroutine
def draw_bands(model: Any, p: int, change: float) -> None:
    """Into the columns after the prediction's own. Sorted, they cannot cross."""
    bands, head, count = model.bands, model.heads[p], len(model.bands.quantiles)
    if not count:
        return
    signal, lesson, draft = (
        model.signals[head.target],
        model.lessons[p, head.queue.free],
        bands.drafts[p, head.queue.free],
    )
    spread = expected_spread(model.spreads[p], draft.spread, head, model.targets[head.target], signal, lesson)
    draft.shape[0], draft.shape[1] = 1.0, _in_spreads(change, spread)
    draft.shape[2] = _in_spreads(lesson.features[at.X_USUAL + 1], spread)
    centre, out = shown(signal, change), model.latest[head.column + 1 :]
    for q in range(count):
        value = bounded(signal.readings, centre + spread * value_of(bands.learners, p * count + q, draft.shape))
        place = q
        while place and out[place - 1] > value:
            out[place], place = out[place - 1], place - 1
        out[place] = value
    draft.low, draft.high = out[0] - centre if count > 1 else -math.inf, out[count - 1] - centre


@op
def _in_spreads(value: float, spread: float) -> float:
    return _SHAPE_SCALE * clipped(value / spread, -4.0, 4.0) if spread > 0 else 0.0


@subroutine
def settle_bands(model: Any, p: int, place: int, error: float, learning: bool) -> None:
    bands, head, count = model.bands, model.heads[p], len(model.bands.quantiles)
    if not count:
        return
    draft, spread = bands.drafts[p, place], model.spreads[p]
    if model.lessons[p, place].present:
        rounding = 1e-9 * model.signals[head.target].unit
        score_band(model.scores[p], draft.low - rounding <= error <= draft.high + rounding)
    if not learning:
        return
    learn_spread(spread, draft.spread, head, error)
    alpha = max(_LEAST_STEP, _FIRST_STEP / math.sqrt(1 + spread.lessons / head.overlap)) / math.sqrt(head.overlap)
    for q in range(count if draft.spread.spread > 0 else 0):
        quantile, multiple = bands.quantiles[q], value_of(bands.learners, p * count + q, draft.shape)
        slope = (quantile - (error < multiple * draft.spread.spread)) * 0.3 / math.sqrt(quantile * (1 - quantile))
        step_true_online(
            bands.learners, p * count + q, draft.shape, draft.shape[:0], Change(multiple + slope, 0.0, 0.0), alpha
        )
