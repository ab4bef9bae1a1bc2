"""The page's tables."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from tdlambda.forecast.forecaster import Forecaster
from tdlambda.forecast.reporting import words
from tdlambda.forecast.reporting.flaws import Flaw
from tdlambda.forecast.reporting.review import Review
from tdlambda.forecast.reporting.targets import Target
from tdlambda.tables.times import Clock


def latest_table(forecaster: Forecaster, targets: Mapping[str, Target], latest: Mapping[str, float]) -> pd.DataFrame:
    """`latest` is the last row of the output."""
    asked, clock, rows = forecaster.asked, forecaster.clock, []
    band = [words.band(asked.quantiles)] if asked.quantiles else []
    for question in forecaster.questions:
        target, (forecast, *quantiles) = targets[question.target], [latest[name] for name in asked.columns(question)]
        row = {"name": question.name, "what": words.what(question), "forecast": "none"}
        if not math.isnan(forecast):
            row["for when"] = words.when(question, target, clock)
            row["forecast"] = words.chance(forecast) if question.limit else words.number(forecast, target.unit)
            row |= dict.fromkeys(band, _band(quantiles, target))
            row["last value"] = words.number(target.value, target.unit) + " (held)" * target.is_held
        rows.append(row)
    return pd.DataFrame(rows, columns=["name", "what", "for when", "forecast", *band, "last value"])


def _band(quantiles: Sequence[float], target: Target) -> str:
    edges = [*quantiles[:1], *quantiles[1:][-1:]]
    if target.turn and len(edges) > 1 and edges[1] - edges[0] >= target.turn:
        return "any angle"
    return " to ".join(words.number(target.wound(edge), target.unit) for edge in edges)


def verdict_table(scores: pd.DataFrame, quantiles: Sequence[float]) -> pd.DataFrame:
    rows = []
    for score in scores.itertuples():
        error = score.rms_error if math.isnan(getattr(score, "brier", math.nan)) else score.brier
        row = {"name": score.prediction, "verdict": words.verdict(score), "error": words.number(error)}
        row |= {"the rule's error": words.number(score.best_baseline), "rows": f"{score.rows:,}"}
        if quantiles:
            row[f"the {words.band(quantiles)} held"] = words.coverage_verdict(score, quantiles)
        rows.append(row)
    return pd.DataFrame(rows)


def flaw_table(review: Review, target: Target, clock: Clock | None) -> pd.DataFrame:
    rows = []
    for flaw, stretches in review.flaws.items():
        for stretch in stretches.notable():
            row = {"what": words.FLAW_NAMES[flaw], "from": words.moment(stretch.first_time, clock)}
            row["to"] = words.moment(stretch.last_time, clock) if stretch.length > 1 else ""
            row["rows"], row["value before"] = f"{stretch.length:,}", words.number(stretch.before, target.unit)
            row["value read"] = f"{stretch.read:.15g}" if flaw == Flaw.CODE else words.number(stretch.read, target.unit)
            rows.append(row)
    return pd.DataFrame(rows)
