"""Forecasts of a log's signals, for a whole table or a row at a time."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tdlambda.compiler.kernels import specialise
from tdlambda.forecast import stored
from tdlambda.forecast.cells import as_float, instant, is_number, shown_times
from tdlambda.forecast.horizons import as_horizon
from tdlambda.forecast.loop import ForecastModel, new_model, row_loop
from tdlambda.forecast.resuming import Overlap
from tdlambda.forecast.scoring import score_table
from tdlambda.storage import checkpoint
from tdlambda.tables.columns import find_name
from tdlambda.tables.reading import Log
from tdlambda.tables.times import Clock

DEFAULT_HORIZONS = (4, 16, 64)
_KIND = "Forecaster"
_MOST_PREDICTIONS, _MOST_PAIRS = 20_000, 4_000_000
_BATCH_CELLS = 1 << 17  # keeps a batch small, and Ctrl-C prompt
_CLOCKS = {
    None: "no times",
    "local": "dates without a time zone",
    "utc": "dates with a time zone, or Unix times",
    "elapsed": "elapsed times",
    "unitless": "times of no stated unit",
}


class Forecasts(NamedTuple):
    times: np.ndarray  # nanoseconds, or row numbers if the log has no times
    predictions: np.ndarray
    cleaned: np.ndarray  # the targets, with holes and spikes held at the value before


class Forecaster:
    """Learns online where each signal is heading: at row t, (1 - γ) Σ_k γ^k y[t+1+k], in the signal's units.

    Args:
        targets: The columns to predict; by default every column of numbers.
        horizons: Numbers of rows (γ = 1 - 1/H), or times such as "15min" (γ = exp(-Δt/H)).
        inputs: The columns that a prediction may look at besides its own target; by default all.

    Attributes:
        names: `TARGET@H` for each prediction, once the first row has shown the columns.
        counts: The rows and the flaws of the latest log, by their description.

    >>> forecaster = Forecaster("level", horizons=4)
    >>> forecaster.update({"level": 2.5, "flow": 0.1})
    {'level@4': 2.5}
    """

    def __init__(self, targets: Any = None, *, horizons: Any = DEFAULT_HORIZONS, inputs: Any = None) -> None:
        self.targets = None if targets is None else [str(name) for name in _listed(targets)]
        self.inputs = None if inputs is None else [str(name) for name in _listed(inputs)]
        self.horizons = list({h.label: h for h in map(as_horizon, _listed(horizons))}.values())
        if self.targets == [] or not self.horizons:
            raise ValueError("give at least one target and one horizon, or leave them out for the defaults")
        self.names: list[str] = []
        self.columns: list[str] = []
        self.clock: Clock | None = None
        self.counts: Counter[str] = Counter()
        self._spellings: dict[str, Any] = {}
        self._model: ForecastModel

    def update(self, row: Mapping[Any, Any], time: Any = None, *, learn: bool = True) -> dict[str, float]:
        """Take in one row, and return its predictions by name. None, NaN and absent columns are missing values.

        `time` is a datetime, ISO 8601 text, a timedelta, or a number of seconds.
        """
        if not hasattr(row, "items"):
            raise TypeError(f"a row maps column names to values, as a dict or a Series does, got {row!r:.80}")
        clock, nanoseconds = instant(time)
        cells = {str(name): value for name, value in row.items()}
        if not self.names:
            numeric = [name for name, value in cells.items() if is_number(value)]
            if not numeric:
                raise ValueError(f"the first row must hold numbers, got {cells!r:.80}")
            self._begin(numeric, lambda name: find_name(name, numeric), clock)
        self._check_clock(clock)
        if cells.keys().isdisjoint(self.columns):
            raise ValueError(f"the row has none of the columns {', '.join(self.columns)}")
        values = np.array([[as_float(name, cells.get(name)) for name in self.columns]])
        batch = self._step(np.array([nanoseconds]) if clock else None, values, learn)
        return dict(zip(self.names, batch.predictions[0].tolist(), strict=True))

    def update_many(self, log: Any, *, learn: bool = True, **reading: Any) -> pd.DataFrame:
        """Take in a DataFrame or a file, and return the time and the predictions of each row, oldest first.

        Rows at its start that were seen before are skipped. `reading` takes the options of `Log`.
        """
        with self.open(log, **reading) as opened:
            batches = list(self.batches(opened, learn=learn))
        times = np.concatenate([np.empty(0, np.int64), *(batch.times for batch in batches)])
        values = np.concatenate([np.empty((0, len(self.names))), *(batch.predictions for batch in batches)])
        table = pd.DataFrame(values, columns=self.names, copy=False)
        table.insert(0, opened.time_name or "row", shown_times(times, self.clock))
        return table

    def scores(self) -> pd.DataFrame:
        """Each prediction's RMS error against the realised return, beside those of two baselines.

        It covers all rows so far but the last five or six horizons, whose returns are unfinished.
        """
        return score_table(self.names, self._started().scores)

    def reset_scores(self) -> None:
        """Score only the rows from here on."""
        scores = self._started().scores
        scores["cohorts"], scores["present"] = 0, False

    def save(self, path: str | os.PathLike[str]) -> None:
        model = self._started()
        settings = {
            "version": stored.VERSION, "targets": self.targets, "inputs": self.inputs, "clock": self.clock,
            "horizons": [h.label for h in self.horizons], "spellings": list(self._spellings.items()),
        }  # fmt: skip
        checkpoint.write(path, _KIND, settings, stored.model_snapshot(model, self._engines))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The forecaster saved at `path`, which carries on exactly as it would have."""
        header, saved = checkpoint.read(path)
        settings = header["settings"]
        if header["kind"] != _KIND:
            raise ValueError(f"{path} holds a {header['kind']}, not the state of a forecast; name another file")
        if settings["version"] > stored.VERSION:
            raise ValueError(f"{path} has state version {settings['version']}, newer than this tdlambda; upgrade it")
        self = cls(settings["targets"], horizons=settings["horizons"], inputs=settings["inputs"])
        columns = list(dict.fromkeys(settings["inputs"] + settings["targets"]))
        self._begin(columns, columns.index, settings["clock"])
        self._spellings = dict(settings["spellings"])
        try:
            stored.restore_model(self._model, self._engines, saved, settings["version"])
        except (KeyError, ValueError):
            raise ValueError(f"{path} does not match its own settings; restore it from a copy") from None
        return self

    def open(self, source: Any, **reading: Any) -> Log:
        """`source` as a `Log`, read by default with the times and the spellings of the logs before it."""
        needed = None if self.targets is None or self.inputs is None else self.targets + self.inputs
        log = Log(source, needed=needed, **self._spellings | reading)
        self._spellings |= {name: reading[name] for name in ("time", "time_format") if name in reading}
        return log

    def batches(self, log: Log, *, learn: bool = True) -> Iterator[Forecasts]:
        """The predictions for `log` as its rows come, in constant memory. Its columns are checked at once."""
        if not self.names:
            self._begin(log.columns, log.index, log.clock)
        self._check_clock(log.clock)
        self.counts = log.counts
        try:
            return self._batches(log, [log.index(name) for name in self.columns], learn)
        except ValueError as error:
            raise ValueError(f"this log lacks a column that the earlier rows had: {error}") from None

    def _batches(self, log: Log, places: list[int], learn: bool) -> Iterator[Forecasts]:
        model, size = self._model, max(1, _BATCH_CELLS // (len(self.names) + len(places)))
        overlap = Overlap(model.position[0], model.anchor, self.clock)
        for chunk in log:
            self._spellings |= log.settled
            values, spikes = np.take(chunk.values, places, axis=1), model.signals["spikes"].sum()
            seen = 0 if chunk.times is None else overlap.length(chunk.times, values)
            for start in range(seen, len(values), size):
                rows = slice(start, start + size)
                yield self._step(None if chunk.times is None else chunk.times[rows], values[rows], learn)
            spikes = int(model.signals["spikes"].sum() - spikes)
            self.counts += Counter({"spikes dropped": spikes})
            self.counts |= overlap.counts()
        overlap.refuse_if_all_older()
        if still := (model.signals["unit"] == 0).sum():
            self.counts["constant or empty columns"] = int(still)

    def _step(self, times: np.ndarray | None, values: np.ndarray, learn: bool) -> Forecasts:
        model, rows = self._model, len(values)
        if times is None:
            times = np.arange(1, rows + 1) + model.position["rows"]
        batch = Forecasts(np.ascontiguousarray(times), np.empty((rows, len(self.names))), np.empty((rows, self._width)))
        self._loop(model, batch.times, np.ascontiguousarray(values), bool(learn), batch.predictions, batch.cleaned)
        return batch

    def _begin(self, columns: Sequence[str], index: Any, clock: Clock | None) -> None:
        targets, inputs = (
            list(columns) if names is None else list(dict.fromkeys(columns[index(name)] for name in names))
            for names in (self.targets, self.inputs)
        )
        calendar = clock not in (None, "unitless")
        if not calendar and (timed := [h.label for h in self.horizons if h.duration]):
            raise ValueError(
                f"the horizon {timed[0]} needs times, and this log has {_CLOCKS[clock]}. Give a number of rows, or "
                "name the time column with --time and its unit with --time-format (time= and time_format= in Python)"
            )
        predictions = len(targets) * len(self.horizons)
        if predictions > _MOST_PREDICTIONS or predictions * len(inputs) > _MOST_PAIRS:
            raise ValueError(
                f"{predictions:,} predictions from {len(inputs):,} inputs are too many: the limits are "
                f"{_MOST_PREDICTIONS:,} predictions and {_MOST_PAIRS:,} for the product. Name fewer targets or inputs"
            )
        places = {name: place for place, name in enumerate(dict.fromkeys(targets + inputs))}
        model, self._engines = new_model(
            len(places), len(targets), [places[name] for name in inputs], self.horizons, calendar
        )
        table = np.empty((1, 1))
        self._loop = specialise(row_loop, (), model, np.empty(1, np.int64), table, True, table, table)
        self._model, self._width, self.clock = model, len(targets), clock
        self.targets, self.inputs, self.columns = targets, inputs, list(places)
        self.names = [f"{target}@{h.label}" for target in targets for h in self.horizons]

    def _check_clock(self, clock: Clock | None) -> None:
        if clock != self.clock:
            raise ValueError(
                f"the earlier rows had {_CLOCKS[self.clock]}, and now there are {_CLOCKS[clock]}. "
                "Give the times as before, or start afresh"
            )

    def _started(self) -> ForecastModel:
        if not self.names:
            raise ValueError("this forecaster has seen no rows yet; call update or update_many first")
        return self._model


def predict(
    log: Any, targets: Any = None, *, horizons: Any = DEFAULT_HORIZONS, inputs: Any = None, **reading: Any
) -> pd.DataFrame:
    """The table that `tdlambda predict` writes, for a DataFrame or a file. See `Forecaster`."""
    return Forecaster(targets, horizons=horizons, inputs=inputs).update_many(log, **reading)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
