"""Squared errors against the realised return, in constant memory.

A row's return is known as far as the present value. When the signal then changes by Δ, the row's error e
moves by ΓΔ, with Γ the discount since that row. So sums of e², Γe and Γ² follow any number of rows at once.
Rows gather in cohorts of one horizon each, and a cohort counts once `TAIL` horizons have passed.
"""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast.records import faded, record, vector

TAIL = 5
LEGEND = (
    "RMS errors against the realised return, in each signal's units. ratio is rms_error over no_change: "
    f"below 1 is a gain. The last {TAIL} or {TAIL + 1} horizons are unfinished, and left out."
)
_FINISHED, _OPEN = 0, TAIL + 1
_METHODS = 3  # ours, no change, a moving average
_ROWS, _DISCOUNTS, _ERRORS, _SQUARES, _SUMS = 0, 1, 2, 2 + _METHODS, 2 + 2 * _METHODS

SCORE = record(
    "prediction gamma "  # of the row before, which is scored once its value is known to be no spike
    "value average age",
    started=bool, due=bool, present=bool, cohorts=vector(_OPEN + 1, _SUMS),
)  # fmt: skip


@subroutine
def score_row(score: Any, signal: Any, prediction: float, gamma: float) -> None:
    if signal.false_start:
        score.started = False
    if score.due:
        _take_in(score, signal.previous)
    score.prediction, score.gamma, score.due = prediction, gamma, True
    score.present = signal.present
    if signal.false_start:
        for c in range(_OPEN + 1):
            _empty(score.cohorts[c])


@op
def _take_in(score: Any, value: float) -> None:
    if not score.started:
        score.started, score.value, score.average = True, value, value
    gamma, change, cohorts = score.gamma, value - score.value, score.cohorts
    for c in range(_OPEN + 1):
        sums = cohorts[c]
        for m in range(_METHODS):
            sums[_SQUARES + m] += change * (2 * sums[_ERRORS + m] + sums[_DISCOUNTS] * change)
            sums[_ERRORS + m] = faded(sums[_ERRORS + m] + sums[_DISCOUNTS] * change, gamma)
        sums[_DISCOUNTS] = faded(sums[_DISCOUNTS], gamma * gamma)
    score.age += -math.log(gamma) if gamma > 0 else _OPEN
    for _ in range(int(min(score.age, _OPEN))):
        for c in range(_OPEN):
            for k in range(_SUMS):
                cohorts[c, k] += cohorts[c + 1, k]
            _empty(cohorts[c + 1])
    score.age %= 1.0
    score.value, score.average = value, value + faded(score.average - value, gamma)
    if score.present:
        sums = cohorts[_OPEN]
        sums[_ROWS] += 1
        sums[_DISCOUNTS] += 1
        for m, guess in enumerate((score.prediction, value, score.average)):
            sums[_ERRORS + m] += value - guess
            sums[_SQUARES + m] += (value - guess) ** 2


@op
def _empty(sums: Any) -> None:
    for k in range(_SUMS):
        sums[k] = 0.0


def score_table(names: list[str], scores: np.ndarray) -> pd.DataFrame:
    sums = scores["cohorts"][:, _FINISHED]
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, still, average = np.sqrt(np.maximum(sums[:, _SQUARES:], 0).T / sums[:, _ROWS])
        errors = {"rms_error": ours, "no_change": still, "moving_average": average, "ratio": ours / still}
    return pd.DataFrame({"prediction": names, "rows": sums[:, _ROWS].astype(int), **errors})


def scores_in_words(scores: pd.DataFrame, with_earlier_runs: bool) -> str:
    table = scores.to_string(index=False, float_format="{:.4g}".format, na_rep="-")
    return f"{table}\n\n{textwrap.fill(LEGEND + ' Earlier runs are included.' * with_earlier_runs, 100)}"
