"""Running the compiled loop, with the searches for cycles between its stretches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.pinned import pinned
from tdlambda.forecast import chances, leads, means, spectrum
from tdlambda.forecast.loop import row_loop
from tdlambda.forecast.model import ForecastModel
from tdlambda.forecast.questions import Question

_RESPONSES = {"mean": means.response, "lead": leads.response, "chance": chances.response}
_ALL_REPORTED = np.empty((0, 0), bool)


class Forecasts(NamedTuple):
    times: np.ndarray  # nanoseconds, or row numbers if the log has no times
    predictions: np.ndarray
    cleaned: np.ndarray  # the targets, with holes and spikes held at the value before
    values: np.ndarray  # the columns as they were read, the targets first
    reported: np.ndarray | None  # as in a `Chunk`


class Stepper:
    def __init__(self, model: ForecastModel, questions: Sequence[Question]) -> None:
        self._model, self._pinned, self._questions = model, pinned(model), questions
        table, times = np.empty((1, 1)), np.empty(1, np.int64)
        self._loop = specialise(row_loop, (), self._pinned, 0, times, table, _ALL_REPORTED, True, table, table)

    def step(self, times: np.ndarray | None, values: np.ndarray, reported: np.ndarray | None, learn: bool) -> Forecasts:
        model, rows = self._model, len(values)
        times = np.arange(1, rows + 1) + model.position["rows"] if times is None else np.ascontiguousarray(times)
        out = np.empty((rows, len(model.latest)))
        cleaned = np.empty((rows, len(model.targets)))
        values = np.ascontiguousarray(values)
        own, start = _ALL_REPORTED if reported is None else np.ascontiguousarray(reported), 0
        while start := self._loop(self._pinned, start, times, values, own, bool(learn), out, cleaned):
            for j in np.flatnonzero(model.histories["values"][:, 0] >= model.targets["cycles"]["search_at"]).tolist():
                self._search(j)
        return Forecasts(times, out, cleaned, values, reported)

    def _search(self, j: int) -> None:
        model, target = self._model, self._model.targets[j]
        cycles, now = target["cycles"], float(target["position"]["time"] - target["origin"])
        spectrum.search(cycles, model.histories[j], now, spectrum.CALENDAR if len(model.waves) else ())
        frequencies = cycles["frequencies"][: cycles["lines"]]
        for p in np.flatnonzero(model.heads["target"] == j).tolist() if len(frequencies) else ():
            kind, _, horizon, _ = self._questions[p]
            model.heads["responses"][p, :, : len(frequencies)] = _RESPONSES[kind](frequencies, cycles["step"], horizon)
