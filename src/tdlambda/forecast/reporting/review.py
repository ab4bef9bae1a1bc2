"""Going over a target's track once the run has ended, for all that the page shows of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdlambda.forecast.questions import Question
from tdlambda.forecast.reporting.flaws import FLAWS, Flaw, Stretches, is_kept, mark_flaws
from tdlambda.forecast.reporting.outcomes import outcomes_for, values_beyond
from tdlambda.forecast.reporting.targets import Target
from tdlambda.forecast.reporting.tracks import Block, Track
from tdlambda.forecast.reporting.views import View
from tdlambda.forecast.scoring import TAIL

ANSWERS = ("forecast", "low", "high")  # that a track keeps of each question
_LATEST_ROWS, _LATEST_HORIZONS = 150, {"lead": 6, "chance": 6, "mean": 3 * TAIL}  # a mean's outcomes stop short


class Miss(NamedTuple):
    size: float
    time: float
    forecast: float
    outcome: float


class QuestionReview:
    """`views` are of the whole run and, if that is long, of its latest rows. `worst` is the largest error."""

    def __init__(self, question: Question, track: Track, target: Target, whole: View) -> None:
        self.question, self._target, self._outcomes = question, target, outcomes_for(question, track, target)
        self.worst: Miss | None = None
        length = target.length(question.horizon)
        reach = length / target.step if target.step else 0
        start = track.length - int(max(_LATEST_ROWS, _LATEST_HORIZONS[question.kind] * reach))
        spans = [whole, _view(track, start)] if start > track.length / 4 else [whole]
        future = length if question.kind == "lead" else 0
        self.views = [View(span.start, span.earliest, span.width + future) for span in spans]

    def add(self, block: Block, signal: np.ndarray, answers: np.ndarray) -> None:
        outcomes, rows = self._outcomes.of(block), block.rows
        at_rows, curves = {"signal": signal}, dict(zip(ANSWERS, answers.T, strict=True))
        curves["outcome"] = outcome = np.where(is_kept(rows), outcomes.values, np.nan)  # as in the scores
        if self.question.limit:
            at_rows["beyond"] = values_beyond(rows, self.question, self._target)
        else:
            curves["error"] = self._target.difference(curves["forecast"], outcome)
            sizes = np.nan_to_num(abs(curves["error"]))
            if sizes[row := sizes.argmax()] > (self.worst.size if self.worst else 0):
                self.worst = Miss(sizes[row], outcomes.times[row], curves["forecast"][row], outcome[row])
        for view in self.views:
            view.add(rows["time"], block.numbers, at_rows)
            view.add(outcomes.times, outcomes.numbers, curves)


class Review(NamedTuple):
    rows: int
    view: View  # of the signal, and of each flaw by its name
    flaws: dict[Flaw, Stretches]
    questions: list[QuestionReview]


def review(track: Track, target: Target, questions: Sequence[Question]) -> Review:
    mark_flaws(track, target)
    whole, flaws = _view(track, 0), {flaw: Stretches(flaw, target) for flaw in FLAWS}
    reviews = [QuestionReview(question, track, target, whole) for question in questions if not math.isnan(target.value)]
    for block in track.backwards():
        rows, before = block.rows, track.values_before(block)
        signal = np.where(is_kept(rows), rows["value"], np.nan)
        marks = {flaw.name: np.where(rows["flaw"] == flaw, np.nan_to_num(signal), np.nan) for flaw in FLAWS}
        whole.add(rows["time"], block.numbers, {"signal": signal, **marks})
        for stretches in flaws.values():
            stretches.add(block, before)
        answers = rows["answers"].reshape(len(rows), -1, len(ANSWERS))
        for place, question_review in enumerate(reviews):
            question_review.add(block, signal, answers[:, place])
    return Review(track.length, whole, flaws, reviews)


def _view(track: Track, start: int) -> View:
    earliest, latest = track.time_range(start)
    return View(start, earliest, latest - earliest)
