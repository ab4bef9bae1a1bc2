"""The scores as a table, and what its columns mean."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tdlambda.forecast.questions import Question
from tdlambda.forecast.scoring import AVERAGE, BASELINES, FINISHED, NO_CHANGE, OURS, TAIL


def score_table(questions: Sequence[Question], quantiles: Sequence[float], scores: np.ndarray) -> pd.DataFrame:
    sums, chance = scores["cohorts"][:, FINISHED], np.array([question.kind == "chance" for question in questions])
    with np.errstate(divide="ignore", invalid="ignore"):
        squares, rate = np.maximum(sums["squares"], 0) / sums["rows"][:, None], scores["passed"] / sums["rows"]
        errors, briers = np.sqrt(squares), np.column_stack([squares[:, NO_CHANGE], rate * (1 - rate)])
        best = np.nan_to_num(errors[:, NO_CHANGE:], nan=np.inf).argmin(axis=1)
        baseline = np.where(
            chance, np.array(["as it is now", "base rate"])[briers.argmin(axis=1)], np.take(BASELINES, best)
        )
        theirs = np.where(chance, briers.min(axis=1), errors[np.arange(len(best)), NO_CHANGE + best])
        ours, errors = np.where(chance, squares[:, OURS], errors[:, OURS]), np.where(chance[:, None], np.nan, errors)
        table = {
            "prediction": [question.name for question in questions], "rows": sums["rows"].astype(int),
            "rms_error": errors[:, OURS], "no_change": errors[:, NO_CHANGE], "moving_average": errors[:, AVERAGE],
        }  # fmt: skip
        table |= {"brier": np.where(chance, ours, np.nan)} if chance.any() else {}
        table |= {
            "best_baseline": theirs,
            "ratio": np.where(theirs > 0, ours / theirs, np.nan),
            "baseline": np.where(sums["rows"] > 0, baseline, ""),
        }
        table |= {"coverage": scores["covered"] / scores["banded"]} if quantiles else {}
    return pd.DataFrame(table)


def legend(scores: pd.DataFrame, quantiles: Sequence[float]) -> str:
    sentences = [
        "Errors are RMS, in each signal's units. best_baseline is that of the simple rule that did best in hindsight, "
        "and ratio is ours over it: below 1 is a gain."
    ]
    if "brier" in scores:
        sentences.append("A chance has a Brier score instead, which is its mean squared error.")
    if len(quantiles) > 1:
        low, high = quantiles[0], quantiles[-1]
        sentences.append(f"coverage is the share of outcomes from q{low:g} to q{high:g}, ideally {high - low:g}.")
    elif quantiles:
        sentences.append(f"coverage is the share of outcomes up to q{quantiles[0]:g}.")
    sentences.append(f"Rows whose outcomes are not in yet, for @ the last {TAIL} or {TAIL + 1} horizons, are left out.")
    return " ".join(sentences)


def scores_in_words(scores: pd.DataFrame, quantiles: Sequence[float], with_earlier_runs: bool) -> str:
    table = scores.to_string(index=False, float_format="{:.4g}".format, na_rep="-")
    notes = legend(scores, quantiles) + " Earlier runs are included." * with_earlier_runs
    return f"{table}\n\n{textwrap.fill(notes, 100)}"
