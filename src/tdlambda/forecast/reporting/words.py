"""The page's phrases and sentences, for a reader who knows the plant and not the method."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdlambda.forecast.cells import shown_times
from tdlambda.forecast.horizons import Horizon
from tdlambda.forecast.questions import Limit, Question
from tdlambda.forecast.reporting.flaws import MOST_LISTED, SURPRISING_STEPS, Flaw
from tdlambda.forecast.reporting.review import Miss, Review
from tdlambda.forecast.reporting.targets import Target
from tdlambda.forecast.scoring import TAIL
from tdlambda.tables.times import SECOND, Clock

LAST_TIME = 9.2e18  # nanoseconds that still fit a date
FLAW_NAMES = {
    Flaw.MISSING: "missing",
    Flaw.CODE: "dropped code",
    Flaw.SPIKE: "dropped spike",
    Flaw.SURPRISE: "surprising",
}
_FLAW_MEANINGS = {
    Flaw.MISSING: "had no value",
    Flaw.CODE: 'had a code for "missing", which was dropped',
    Flaw.SPIKE: "had a spike, which was dropped: a far-off value that no next one bore out",
    Flaw.SURPRISE: f"had a surprising value, which was kept: a step of over {SURPRISING_STEPS} times the usual size, "
    "or a jump far out of the range so far",
}
_SIMPLE_RULES = {
    "no change": "the signal stays at its latest value",
    "moving average": "it returns to its average over as long a past",
    "usual day": "it does what it usually does at that time of day",
    "usual week": "it does what it usually does at that time of the week",
    "as it is now": "the signal stays on its present side of the level",
    "base rate": "the chance is always the same",
}
_FEWEST_JUDGED = 30  # rows
_EVEN_RATIO, _EVEN_COVERAGE = 0.05, 0.05  # differences that are too small to speak of

ANGLE = "It is an angle, so it is drawn as dots, and averages and errors take the short way round."
PICTURES = (
    "Where many rows share a pixel, a curve covers their whole range, so no burst is hidden. The outcome is what a "
    "forecast should have been, and stops where the log cannot tell it yet."
)


def number(value: float, unit: float = 0.0) -> str:
    """With enough digits to show a change of a tenth of `unit`."""
    if not math.isfinite(value):
        return ""
    last_place = min(math.floor(math.log10(unit)) - 1, 0) if unit else 0
    digits = math.floor(math.log10(abs(value))) - last_place + 1 if 0 < abs(value) < 1e15 else 0
    return f"{value + 0.0:,.{min(max(4, digits), 15)}g}"


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def chance(share: float) -> str:
    """Never 0% or 100%, which no forecast can promise."""
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def rows(count: float) -> str:
    return f"{count:,.15g} row{'s' * (count != 1)}"


def moment(time: float, clock: Clock | None) -> str:
    if abs(time) > LAST_TIME:
        return "the year 2262 or later" if clock in ("local", "utc") else "292 years or more"
    shown = shown_times(np.array([int(time)]), clock)[0]
    if clock in ("local", "utc"):
        text = shown.round("us").strftime("%Y-%m-%d %H:%M:%S.%f").rstrip("0").removesuffix(".").removesuffix(":00")
        return text + " UTC" * (clock == "utc")
    return {None: "row {:,}", "elapsed": "{:,.15g} s", "unitless": "time {:,.15g}"}[clock].format(shown)


def length(horizon: Horizon) -> str:
    return horizon.label if horizon.duration else rows(horizon.rows)


def side(limit: Limit) -> str:
    return "above" if limit.sign > 0 else "below"


def band(quantiles: Sequence[float]) -> str:
    """Its name, which is empty if there is none."""
    if len(quantiles) > 1:
        return f"{percent(_aim(quantiles))} band"
    return f"{percent(quantiles[0])} quantile" if quantiles else ""


def band_meaning(quantiles: Sequence[float]) -> str:
    where = f"within the {band(quantiles)}" if len(quantiles) > 1 else f"at or below the {band(quantiles)}"
    edges = f" It runs from the {percent(quantiles[0])} to the {percent(quantiles[-1])} quantile."
    return f"The outcome should lie {where} {percent(_aim(quantiles))} of the time." + edges * (len(quantiles) > 1)


def _aim(quantiles: Sequence[float]) -> float:
    return quantiles[-1] - quantiles[0] if len(quantiles) > 1 else quantiles[0]


def what(question: Question) -> str:
    name, ahead = question.target, length(question.horizon)
    if limit := question.limit:
        return f"chance of {name} {side(limit)} {limit.level:.15g} within {ahead}"
    return f"{name} in {ahead}" if question.kind == "lead" else f"average of {name} over roughly the next {ahead}"


def when(question: Question, target: Target, clock: Clock | None) -> str:
    horizon = question.horizon
    if question.kind == "mean":
        return f"from {moment(target.time, clock)} on"
    end = moment(target.time + round(target.length(horizon)), clock)
    if horizon.rows and not target.step:
        end = f"{length(horizon)} later"
    elif horizon.rows and clock:
        grain = next(size for size in (60 * SECOND, SECOND, SECOND // 1000, 1) if size <= target.step or size == 1)
        end = f"about {moment(target.time + grain * round(target.length(horizon) / grain), clock)}"
    return f"up to {end}" if question.limit else end


def meaning(question: Question) -> str:
    name, ahead = question.target, length(question.horizon)
    if limit := question.limit:
        return (
            f"This is the chance that {name} will be {side(limit)} {limit.level:.15g} at any moment within the next "
            f"{ahead}. A good forecast is high where the lower panel is shaded, and low elsewhere."
        )
    if question.kind == "lead":
        return (
            f"This is the value that {name} will have {ahead} later. Each forecast is drawn at the moment that it is "
            f"for, {ahead} after it was made, so a good one lies on the signal. The newest reach past the last row."
        )
    return (
        f"This is a weighted average of the values that {name} is about to take. The nearest count most, and the next "
        f"{ahead} carry about two thirds of the weight. It is not the value {ahead} later, which --ahead gives. "
        "Each forecast is drawn at the moment when it was made, so a good one lies on the outcome, not on the signal."
    )


def worst_miss(question: Question, miss: Miss, target: Target, clock: Clock | None) -> str:
    return (
        f"The largest error was in the forecast {'for' if question.kind == 'lead' else 'made at'} "
        f"{moment(miss.time, clock)}: it said {number(miss.forecast, target.unit)}, and the outcome was "
        f"{number(miss.outcome, target.unit)}."
    )


def latest_notes(questions: Sequence[Question], quantiles: Sequence[float]) -> list[str]:
    notes = ["These were made at each signal's last row, and are in the log's own units."]
    if any(question.kind == "mean" for question in questions):
        notes.append("A name with @ is a weighted average of the future, not the value at any one moment.")
    return notes + ([band_meaning(quantiles)] if quantiles else [])


def score_notes(scores: Any, with_earlier_runs: bool) -> list[str]:
    errors = "The error is the root mean square, in the signal's units."
    if "brier" in scores:
        errors += " For a chance it is the Brier score, the mean square of the chance less the outcome, 0 or 1."
    notes = [
        f"Each forecast is set against the simple rule that did best in hindsight. {errors} Rows whose outcomes are "
        f"not in yet are left out: for an average, the last {TAIL} or {TAIL + 1} horizons."
        + " The scores include earlier runs, and the pictures show only this one."
        * with_earlier_runs
    ]
    rules = [f'"{rule}" says that {claim}' for rule, claim in _SIMPLE_RULES.items() if rule in set(scores.baseline)]
    return notes + [f"The rule {'; '.join(rules)}."] * bool(rules)


def verdict(score: Any) -> str:
    """`score` is a row of the table of scores."""
    rule = f'"{score.baseline}"'
    if score.rows < _FEWEST_JUDGED:
        return "too few rows to judge"
    if score.best_baseline == 0:
        return f"no gain: {rule} was never wrong"
    if score.ratio < 1 - _EVEN_RATIO:
        return f"gain: {min(1 - score.ratio, 0.99):.0%} less error than {rule}"
    if score.ratio > 1 + _EVEN_RATIO:
        return f"worse: {score.ratio - 1:,.0%} more error than {rule}"
    return f"no gain over {rule}"


def coverage_verdict(score: Any, quantiles: Sequence[float]) -> str:
    if math.isnan(score.coverage):
        return ""
    held, excess = f"{score.coverage:.0%} of outcomes", round(score.coverage, 2) - _aim(quantiles)
    if score.rows < _FEWEST_JUDGED:
        return held
    if round(abs(excess), 9) <= _EVEN_COVERAGE:
        return f"{held}: on aim"
    too_little, too_much = ("narrow", "wide") if len(quantiles) > 1 else ("low", "high")
    return f"{held}: too {too_much if excess > 0 else too_little}"


def undrawn(predictions: int, most: int) -> list[str]:
    note = f"Only the first {most} of the {predictions:,} predictions are drawn. Choose other signals with --target."
    return [note] * (predictions > most)


def flaw_counts(review: Review) -> str:
    counts = {flaw: stretches.rows for flaw, stretches in review.flaws.items() if stretches.rows}
    if not counts:
        return f"In its {rows(review.rows)}, no value was missing, dropped or surprising."
    sentences = [f"It has {rows(review.rows)} in this run."]
    sentences += [f"{rows(count)} {_FLAW_MEANINGS[flaw]}." for flaw, count in counts.items()]
    if counts.keys() - {Flaw.SURPRISE}:
        sentences.append("The value before stands in for one that is missing or dropped.")
    return " ".join([*sentences, f"The table lists up to {MOST_LISTED} of each kind, the longest or largest."])
