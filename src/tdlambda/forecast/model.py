"""Everything that a forecaster remembers, and how it starts."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdlambda.engine.assembly import Engine
from tdlambda.engine.state import LearnerState
from tdlambda.forecast import layout as at
from tdlambda.forecast.analogues import ANALOGUES, LIKENESS, LIKENESSES, MEMORY
from tdlambda.forecast.bands import BAND_DRAFT, SHAPES, Bands
from tdlambda.forecast.chances import CHANCE, CHANCE_DRAFT, FIRST_TAIL, Chances
from tdlambda.forecast.cycles import CYCLES, FIRST_SEARCH, HISTORY, STRIDES
from tdlambda.forecast.inputs import EVIDENCE, INPUT_SPANS, OWN, Inputs
from tdlambda.forecast.learners import LEAST_SQUARES, TRUE_ONLINE, compiled, stacked
from tdlambda.forecast.levels import LEVELS
from tdlambda.forecast.means import BANDS_WAIT, WAIT
from tdlambda.forecast.position import POSITION
from tdlambda.forecast.questions import Question
from tdlambda.forecast.readings import start_readings
from tdlambda.forecast.records import record, vector
from tdlambda.forecast.reversion import REVERSION
from tdlambda.forecast.scoring import SCORE
from tdlambda.forecast.seasons import PROFILE, WAVES
from tdlambda.forecast.signals import SIGNAL
from tdlambda.forecast.spreads import SPREAD
from tdlambda.forecast.waiting import MOST_WAITING, QUEUE

_ALL_WAITING, _FEWEST_WAITING = 1 << 18, 16

TARGET = record(
    "", stepped=bool, origin=np.int64,  # whether the present row is one of its own; the time of its first
    position=POSITION, levels=LEVELS, reversion=REVERSION, cycles=CYCLES, analogues=ANALOGUES, recent=vector(MEMORY),
)  # fmt: skip


class ForecastModel(NamedTuple):
    position: np.ndarray
    anchor: np.ndarray
    waves: np.ndarray  # empty without a calendar
    latest: np.ndarray  # the last row of the output
    work: np.ndarray
    signals: np.ndarray  # the targets come first
    # By target.
    targets: np.ndarray
    profiles: np.ndarray
    likenesses: np.ndarray
    histories: np.ndarray
    # By prediction.
    heads: np.ndarray
    lessons: np.ndarray
    sequels: np.ndarray  # what followed each of the target's recent rows
    small: LearnerState
    large: LearnerState
    inputs: Inputs
    spreads: np.ndarray
    bands: Bands
    scores: np.ndarray
    # The predictions of each kind.
    means: np.ndarray
    leads: np.ndarray
    chances: Chances


def new_model(
    columns: Sequence[str], inputs: Sequence[str], questions: Sequence[Question], quantiles: Sequence[float],
    calendar: bool, keep_codes: bool,
) -> tuple[ForecastModel, dict[str, Engine]]:  # fmt: skip
    """With the engines of its learners, by their stored names. The targets come first among the columns."""
    places = {name: place for place, name in enumerate(columns)}
    n, others, heads = len(questions), len(INPUT_SPANS) * len(inputs), _heads(questions, places, len(quantiles))
    width, waiting = len({question.target for question in questions}), heads["queue"]["size"].max()
    signals, targets = np.zeros(len(columns), SIGNAL), np.zeros(width, TARGET)
    for name, signal in zip(columns, signals, strict=True):
        start_readings(signal["readings"], name, keep_codes)
    targets["cycles"]["search_at"] = FIRST_SEARCH
    engines = {
        "small": stacked(LEAST_SQUARES, at.X_CONSTANT, n),
        "large": stacked(LEAST_SQUARES, at.FEATURES if calendar else at.X_SEASONS, n),
        "wide": stacked(TRUE_ONLINE, OWN + others, n),
        "bands": _band_learners(n, quantiles),
    }
    kinds, chances = np.array([question.kind for question in questions]), _chances(questions, heads)
    spreads = np.zeros(n if quantiles or len(chances) else 0, SPREAD)
    spreads["blend"]["weights"][:, 0] = 1
    return ForecastModel(
        position=np.zeros(1, POSITION),
        anchor=np.zeros(len(columns)),
        waves=np.zeros(calendar * WAVES),
        latest=np.full(n + len(quantiles) * (n - len(chances)), np.nan),
        work=np.zeros(at.FEATURES),
        signals=signals,
        targets=targets,
        profiles=np.zeros((width, calendar * at.SEASONS), PROFILE),
        likenesses=np.zeros((width, LIKENESSES), LIKENESS),
        histories=np.zeros((width, len(STRIDES)), HISTORY),
        heads=heads,
        lessons=np.zeros((n, waiting), at.LESSON),
        sequels=np.zeros((n, MEMORY)),
        small=compiled(engines["small"]),
        large=compiled(engines["large"]),
        inputs=Inputs(
            np.array([places[name] for name in inputs], np.int64),
            np.zeros((n, 4, OWN + others)),
            np.zeros((n, others), EVIDENCE),
            compiled(engines["wide"]),
        ),
        spreads=spreads,
        bands=_bands(questions, quantiles, engines["bands"]),
        scores=np.zeros(n, SCORE),
        means=np.flatnonzero(kinds == "mean").copy(),
        leads=np.flatnonzero(kinds == "lead").copy(),
        chances=Chances(chances, np.zeros((len(chances), waiting), CHANCE_DRAFT)),
    ), engines


def _heads(questions: Sequence[Question], places: dict[str, int], quantiles: int) -> np.ndarray:
    heads = np.zeros(len(questions), at.HEAD)
    widths = [1 if question.limit else 1 + quantiles for question in questions]
    heads["target"], heads["column"] = [places[question.target] for question in questions], np.cumsum(widths) - widths
    heads["rows"], heads["duration"] = np.array([question.horizon[1:] for question in questions]).T
    heads["queue"] = _queues(questions, WAIT)
    heads["overlap"] = heads["blend"]["weights"][:, at.E_BASE] = 1
    return heads


def _queues(questions: Sequence[Question], means_wait: float) -> np.ndarray:
    queues, (rows, durations) = np.zeros(len(questions), QUEUE), np.array([q.horizon[1:] for q in questions]).T
    waits = [means_wait if question.kind == "mean" else 1.0 for question in questions]
    most = np.clip(_ALL_WAITING // len(questions), _FEWEST_WAITING, MOST_WAITING)
    queues["delay"] = np.maximum(1, np.floor((rows + durations) * waits))
    queues["size"] = np.minimum(np.where(rows, queues["delay"] + 2, most), most)
    return queues


def _bands(questions: Sequence[Question], quantiles: Sequence[float], engine: Engine) -> Bands:
    queues = _queues(questions, BANDS_WAIT) if quantiles else np.zeros(0, QUEUE)
    drafts = np.zeros((len(queues), queues["size"].max(initial=0)), BAND_DRAFT)
    return Bands(
        np.array(quantiles, float), queues, drafts, np.zeros((*drafts.shape, len(quantiles))), compiled(engine)
    )


def _band_learners(predictions: int, quantiles: Sequence[float]) -> Engine:
    """They start at the quantiles of a normal error whose mean size is 1."""
    engine = stacked(TRUE_ONLINE, SHAPES, max(1, predictions * len(quantiles)))
    if quantiles:
        weights = np.zeros((predictions, len(quantiles), SHAPES))
        weights[..., 0] = list(map(statistics.NormalDist(0, math.sqrt(math.pi / 2)).inv_cdf, quantiles))
        engine.start_each_from(weights.reshape(-1, SHAPES, 1))
    return engine


def _chances(questions: Sequence[Question], heads: np.ndarray) -> np.ndarray:
    """A chance is no less than that of a shorter lead, or of a further level."""
    asked = sorted(
        (-limit.sign * limit.level, question.horizon[1:], p, limit)
        for p, question in enumerate(questions)
        if (limit := question.limit)
    )
    chances, last = np.zeros(len(asked), CHANCE), {}  # type: ignore[var-annotated]
    chances["tail"], chances["blend"]["weights"][:, 0] = FIRST_TAIL, 1
    for chance, (_, (rows, duration), p, limit) in zip(chances, asked, strict=True):
        chance["head"], chance["level"], chance["sign"], column = p, limit.level, limit.sign, heads["column"][p]
        families = (limit, bool(rows)), (limit.column, limit.sign, rows, duration)
        chance["implied_by"] = [last.get(family, column) for family in families]
        last |= dict.fromkeys(families, column)
    return chances
