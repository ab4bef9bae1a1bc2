"""The compiled pass over a log's rows, and everything that it remembers.

What is learned is the change U = G - y, for which U(t) = y(t+1) - y(t) + γ(t+1) U(t+1).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op, subroutine
from tdlambda.engine.assembly import Engine
from tdlambda.engine.state import LearnerState
from tdlambda.forecast.horizons import Horizon, discount
from tdlambda.forecast.learners import (
    EVIDENCE,
    LEAST_SQUARES,
    TRUE_ONLINE,
    Change,
    compiled,
    screen,
    stacked,
    step_lstd,
    step_true_online,
)
from tdlambda.forecast.mixing import BLEND, TRACK_RECORD, after_jumps, blend, credibility
from tdlambda.forecast.records import clipped, record, vector
from tdlambda.forecast.resuming import POSITION, advance
from tdlambda.forecast.scoring import SCORE, score_row
from tdlambda.forecast.seasons import ANOMALIES, BINS, PROFILE, WAVES, change_ahead, fill_waves, follow
from tdlambda.forecast.signals import SIGNAL, SPANS, observe, standardised
from tdlambda.numerics.arrays import copy, dot

_CYCLES = len(BINS)
_INPUT_SPANS = (1, 3)  # the features of a signal that other targets see
_LEARNED = len(SPANS) + _CYCLES  # experts: no change, the moving averages, the profiles, then three learners
_SCREENED = _CYCLES  # a prediction's scales: the change ahead in each profile, then the screened inputs
_BEFORE, _NOW, _BOUNDED_BEFORE, _BOUNDED_NOW = range(4)
_STEP_SHARE, _LARGEST_MEAN_SQUARE, _LARGEST_CUMULANT = 0.05, 2.0, 5.0
_AFFORDABLE_LOSS = 0.03  # of no change's error at a jump, for distrusting a jump that proves real

_HEAD = record(
    "rows duration gamma",
    target=int, ahead=vector(_CYCLES), squares=vector(_CYCLES + 1), counts=vector(_CYCLES + 1),
)  # fmt: skip


class ForecastModel(NamedTuple):
    position: np.ndarray
    anchor: np.ndarray
    waves: np.ndarray  # empty without a calendar
    signals: np.ndarray  # the targets come first
    inputs: np.ndarray  # places among the signals
    profiles: np.ndarray  # [target, cycle]
    # The rest have an entry for each prediction.
    heads: np.ndarray
    features: np.ndarray  # own, profiles | waves, 1, screened inputs | inputs; each learner reads one part more
    small: LearnerState
    large: LearnerState
    wide: LearnerState
    evidence: np.ndarray
    blends: np.ndarray
    records: np.ndarray  # overall, and after jumps
    scores: np.ndarray


def new_model(
    signals: int, targets: int, inputs: Sequence[int], horizons: Sequence[Horizon], calendar: bool
) -> tuple[ForecastModel, dict[str, Engine]]:
    """With the engines of its learners, by their stored names."""
    n, others = targets * len(horizons), len(_INPUT_SPANS) * len(inputs)
    small = len(SPANS) + calendar * _CYCLES * (1 + ANOMALIES)
    large = small + calendar * WAVES + 2
    heads, blends = np.zeros(n, _HEAD), np.zeros(n, BLEND)
    heads["target"] = np.arange(n) // len(horizons)
    heads["rows"], heads["duration"] = np.tile([(h.rows, h.duration) for h in horizons], (targets, 1)).T
    blends["weights"][:, 0] = 1
    engines = {
        "small": stacked(LEAST_SQUARES, small, n),
        "large": stacked(LEAST_SQUARES, large, n),
        "wide": stacked(TRUE_ONLINE, large + others, n),
    }
    return ForecastModel(
        np.zeros(1, POSITION), np.zeros(signals), np.zeros(calendar * WAVES), np.zeros(signals, SIGNAL),
        np.array(inputs, np.int64), np.zeros((targets, calendar * _CYCLES), PROFILE),
        heads, np.zeros((n, 4, large + others)),
        compiled(engines["small"]), compiled(engines["large"]), compiled(engines["wide"]),
        np.zeros((n, others), EVIDENCE), blends, np.zeros((n, 2), TRACK_RECORD), np.zeros(n, SCORE),
    ), engines  # fmt: skip


def row_loop() -> Callable[..., None]:
    def run(model: ForecastModel, times: Any, values: Any, learning: bool, out: Any, cleaned: Any) -> None:
        """Fills `out` [rows, predictions], and `cleaned` [rows, targets] with the values that they start from."""
        position = model.position[0]
        for t in range(len(values)):
            advance(position, model.anchor, times[t], values[t])
            if len(model.waves):
                fill_waves(model.waves, times[t])
            for j in range(len(model.signals)):
                observe(model.signals[j], values[t, j])
            for j in range(len(model.profiles)):
                signal = model.signals[j]
                cleaned[t, j] = signal.value if signal.rows else math.nan
                for cycle in range(model.profiles.shape[1]):
                    follow(model.profiles[j, cycle], cycle, signal, times[t], learning)
            for p in range(len(model.heads)):
                out[t, p] = _predict(model, p, learning) if model.signals[model.heads[p].target].rows else math.nan

    return run


@op
def _predict(model: ForecastModel, p: int, learning: bool) -> float:
    head, position, mix = model.heads[p], model.position[0], model.blends[p]
    signal = model.signals[head.target]
    gamma = discount(head.rows, head.duration, position.elapsed)
    t = Change(signal.change, head.gamma, gamma, learning)
    head.gamma = gamma if learning else 0.0  # no trace reaches back across rows that were not learned
    for k in range(1, len(SPANS)):
        mix.experts[k] = signal.means[k] - signal.level if signal.features[k] else 0.0
    _consult_learners(model, p, t, _fill_features(model, p))
    change = blend(mix, t, signal.unit)
    change *= credibility(model.records[p, 0], change, t, mix.importance)
    usual_gamma = discount(head.rows, head.duration, position.step)
    caution = min(1.0, math.sqrt(_AFFORDABLE_LOSS / (1 - usual_gamma**2)))
    change *= after_jumps(model.records[p, 1], change, t, signal.features[0], caution)
    prediction = signal.value + (1 - caution) * signal.doubt + change
    score_row(model.scores[p], signal, prediction, gamma)
    return prediction


@op
def _fill_features(model: ForecastModel, p: int) -> int:
    """All but the screened inputs. Returns how many of the other inputs' features are in use."""
    head, x = model.heads[p], model.features[p, _NOW]
    signal, place = model.signals[head.target], len(SPANS)
    copy(model.features[p, _BEFORE], x)
    copy(x, signal.features)
    for cycle in range(model.profiles.shape[1]):
        profile = model.profiles[head.target, cycle]
        if profile.entered:
            head.ahead[cycle] = change_ahead(profile, cycle, head.duration + head.rows * model.position[0].step)
        model.blends[p].experts[len(SPANS) + cycle] = head.ahead[cycle]
        x[place] = standardised(head, cycle, head.ahead[cycle], signal.change != 0)
        copy(x[place + 1 :], profile.features)
        place += 1 + ANOMALIES
    copy(x[place:], model.waves)
    place += len(model.waves)
    x[place] = 1.0
    place += 2
    used = 0
    for j in model.inputs:
        other = model.signals[j]
        for k in _INPUT_SPANS:
            if j != head.target and other.unit > 0:  # so that an empty or constant column changes nothing
                x[place] = other.features[k]
                used += 1
            place += 1
    return used


@subroutine
def _consult_learners(model: ForecastModel, p: int, raw: Change, used: int) -> None:
    head, experts, rows = model.heads[p], model.blends[p].experts, model.features[p]
    signal, before, now = model.signals[head.target], rows[_BEFORE], rows[_NOW]
    small, large = model.small.rule.store.rows.shape[2], model.large.rule.store.rows.shape[2]
    t = Change(raw.cumulant / signal.unit if signal.unit > 0 else 0.0, raw.gamma, raw.gamma_next, raw.learning)

    from_own, delta = step_lstd(model.small, p, before[:small], now[:small], t, 0.0)
    screened = screen(model.evidence[p], before[large:], now[large:], delta, t, 2 * math.log(max(used, 1)) + 4)
    now[large - 1] = standardised(head, _SCREENED, screened, raw.cumulant != 0)
    from_calendar, _ = step_lstd(model.large, p, before[:large], now[:large], t, 0.0)

    # A constant step size is stable only on bounded features and cumulants.
    size, bounded = large + used, rows[_BOUNDED_NOW]
    shrink = 1 / max(1.0, math.sqrt(dot(now, 0, now) / (size * _LARGEST_MEAN_SQUARE)))
    copy(rows[_BOUNDED_BEFORE], bounded)
    for i in range(len(now)):
        bounded[i] = shrink * now[i]
    t = Change(clipped(t.cumulant, -_LARGEST_CUMULANT, _LARGEST_CUMULANT), t.gamma, t.gamma_next, t.learning)
    from_all, _ = step_true_online(model.wide, p, rows[_BOUNDED_BEFORE], bounded, t, _STEP_SHARE / size)

    for k, value in enumerate((from_own, from_calendar, from_all)):
        experts[_LEARNED + k] = signal.unit * value if abs(value) < 1e9 else 0.0  # a diverged learner has no say
