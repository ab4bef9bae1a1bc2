"""Keeping a run's rows as they come, and putting its page together."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator

import numpy as np

from tdlambda.forecast.forecaster import Forecaster
from tdlambda.forecast.questions import Question
from tdlambda.forecast.reporting import pictures, tables, words
from tdlambda.forecast.reporting.review import review
from tdlambda.forecast.reporting.targets import Target, latest_row, targets_of
from tdlambda.forecast.reporting.tracks import Track
from tdlambda.forecast.stepping import Forecasts
from tdlambda.report.page import Section, write_page

_MOST_DRAWN = 36  # predictions


class Report:
    """`files` closes the temporary files, of which each target that is drawn has one."""

    def __init__(self, forecaster: Forecaster, files: contextlib.ExitStack) -> None:
        self._forecaster, drawn = forecaster, forecaster.questions[:_MOST_DRAWN]
        self._questions = {name: list(own) for name, own in itertools.groupby(drawn, lambda question: question.target)}
        self._answers = {
            name: [column for question in own for column in self._answer_columns(question)]
            for name, own in self._questions.items()
        }
        self.tracks = {
            name: Track(files.enter_context(tempfile.TemporaryFile()), len(columns))  # noqa: SIM115
            for name, columns in self._answers.items()
        }

    def _answer_columns(self, question: Question) -> list[int]:
        """The forecast and its outermost quantiles. Without those, it stands in for them."""
        own, *quantiles = map(self._forecaster.names.index, self._forecaster.asked.columns(question))
        return [own, min(quantiles, default=own), max(quantiles, default=own)]

    def add(self, batch: Forecasts) -> None:
        for j, (name, track) in enumerate(self.tracks.items()):  # the targets are the first columns
            own = slice(None) if batch.reported is None else np.flatnonzero(batch.reported[:, j])
            answers = batch.predictions[:, self._answers[name]][own]
            track.append(batch.times[own], batch.values[own, j], batch.cleaned[own, j], answers)

    def write(self, path: str | os.PathLike[str], title: str, lead: str, with_earlier_runs: bool) -> None:
        forecaster, targets = self._forecaster, targets_of(self._forecaster)
        questions, quantiles, scores = forecaster.questions, forecaster.asked.quantiles, forecaster.scores()
        latest = tables.latest_table(forecaster, targets, latest_row(forecaster))
        notes = words.score_notes(scores, with_earlier_runs)
        sections = [
            Section("Latest forecasts", opening=" ".join(words.latest_notes(questions, quantiles)), table=latest),
            Section("How good they have been", notes, table=tables.verdict_table(scores, quantiles)),
            Section("Reading the pictures", [words.PICTURES, *words.undrawn(len(questions), _MOST_DRAWN)], minor=True),
        ]
        for name in self.tracks:
            sections += self._sections(name, targets[name])
        write_page(path, title, sections, lead, ragged=True)

    def _sections(self, name: str, target: Target) -> Iterator[Section]:
        clock, quantiles = self._forecaster.clock, self._forecaster.asked.quantiles
        if not self.tracks[name].length:
            yield Section(name, opening="It has no new rows in this run.")
            return
        reviewed = review(self.tracks[name], target, self._questions[name])
        opening, flaws = words.flaw_counts(reviewed), tables.flaw_table(reviewed, target, clock)
        opening += f" {words.ANGLE}" * bool(target.turn)
        if flaws.empty:
            yield Section(name, opening=opening)
        else:
            drawn = [pictures.flaws_picture(reviewed.view, target, clock)] if reviewed.questions else []
            yield Section(name, opening=opening, pictures=drawn, table=flaws)
        for own in reviewed.questions:
            question = own.question
            yield Section(
                f"{question.name}: {words.what(question)}",
                [words.worst_miss(question, own.worst, target, clock)] if own.worst else [],
                [pictures.prediction_picture(own, target, clock, quantiles)],
                opening=words.meaning(question),
                minor=True,
            )
