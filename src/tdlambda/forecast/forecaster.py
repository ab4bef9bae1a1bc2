"""Forecasts of a log's signals, for a whole table or a row at a time."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from tdlambda.forecast import stored
from tdlambda.forecast.cells import as_float, instant, is_number, shown_times
from tdlambda.forecast.model import ForecastModel, new_model
from tdlambda.forecast.questions import Question, asked, listed
from tdlambda.forecast.readings import is_angle
from tdlambda.forecast.resuming import Overlap
from tdlambda.forecast.score_table import score_table
from tdlambda.forecast.stepping import Forecasts, Stepper
from tdlambda.storage import checkpoint
from tdlambda.tables.columns import find_name
from tdlambda.tables.reading import Log
from tdlambda.tables.times import Clock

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


class Forecaster:
    """Learns online where each signal is heading, in the signal's units.

    Args:
        targets: The columns to predict; by default every column of numbers.
        horizons: For `TARGET@H`, the discounted mean (1 - γ) Σ_k γ^k y[t+1+k]. Numbers of rows (γ = 1 - 1/H), or times
            such as "15min" (γ = exp(-Δt/H)). By default 4, 16 and 64, unless `ahead` is given.
        ahead: For `TARGET+L`, the value at that lead, in rows or time.
        quantiles: For a column `NAME:q0.1` after each of those predictions.
        above: For `TARGET>80+L`, the chance of passing a level within each lead: {"level": 80}, or a list of levels.
        below: The same, for `TARGET<20+L`.
        inputs: The columns that a prediction may look at besides its own target; by default all.
        keep_codes: Whether -999, 99.0 and the like are values even when they are far from all the others.

    Attributes:
        names: The columns of the predictions, once the first row has shown those of the log.
        counts: The rows and the flaws of the latest log, by their description.

    >>> forecaster = Forecaster("level", horizons=4)
    >>> forecaster.update({"level": 2.5, "flow": 0.1})
    {'level@4': 2.5}
    """

    def __init__(
        self, targets: Any = None, *, horizons: Any = None, ahead: Any = None, quantiles: Any = None, above: Any = None,
        below: Any = None, inputs: Any = None, keep_codes: bool = False,
    ) -> None:  # fmt: skip
        self.targets = None if targets is None else [str(name) for name in listed(targets)]
        self.inputs = None if inputs is None else [str(name) for name in listed(inputs)]
        self.asked, self.keep_codes = asked(horizons, ahead, quantiles, above, below), bool(keep_codes)
        if self.targets == []:
            raise ValueError("give at least one target, or leave them out for every column of numbers")
        self.questions: list[Question] = []
        self.names: list[str] = []
        self.columns: list[str] = []
        self.clock: Clock | None = None
        self.counts: Counter[str] = Counter()
        self._spellings: dict[str, Any] = {}
        self.model: ForecastModel

    @property
    def last_time(self) -> int | None:
        """That of the last row taken in, in nanoseconds, or its number if the log has no times."""
        return int(self.model.position["time"][0]) if self.names else None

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
        batch = self._stepper.step(np.array([nanoseconds]) if clock else None, values, None, learn)
        return dict(zip(self.names, batch.predictions[0].tolist(), strict=True))

    def update_many(self, log: Any, *, learn: bool = True, **reading: Any) -> pd.DataFrame:
        """Take in a DataFrame or a file, and return the time and the predictions of each row, oldest first.

        Rows at its start that were seen before are skipped. `reading` takes the options of `Log`.
        """
        with self.open(log, **reading) as opened:
            batches = [(batch.times, batch.predictions) for batch in self.batches(opened, learn=learn)]
        times = np.concatenate([np.empty(0, np.int64), *(times for times, _ in batches)])
        values = np.concatenate([np.empty((0, len(self.names))), *(values for _, values in batches)])
        table = pd.DataFrame(values, columns=self.names, copy=False)
        table.insert(0, opened.time_name or "row", shown_times(times, self.clock))
        return table

    def scores(self) -> pd.DataFrame:
        """Each prediction's error beside that of the best simple baseline, over all rows whose outcomes are known."""
        return score_table(self.questions, self.asked.quantiles, self._started().scores)

    def reset_scores(self) -> None:
        """Score only the rows from here on."""
        scores = self._started().scores
        scores[["cohorts", "banded", "covered", "passed", "present"]] = 0
        self.model.lessons["present"] = self.model.bands.drafts["present"] = False

    def save(self, path: str | os.PathLike[str]) -> None:
        checkpoint.write(path, _KIND, self._settings(), stored.model_snapshot(self._started(), self._engines))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The forecaster saved at `path`, which carries on exactly as it would have."""
        header, saved = checkpoint.read(path)
        settings = header["settings"]
        if header["kind"] != _KIND:
            raise ValueError(f"{path} holds a {header['kind']}, not the state of a forecast; name another file")
        if settings["version"] > stored.VERSION:
            raise ValueError(f"{path} has state version {settings['version']}, newer than this tdlambda; upgrade it")
        try:
            return cls._restored(settings, saved)
        except (KeyError, ValueError):
            raise ValueError(f"{path} does not match its own settings; restore it from a copy") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes by the stored form, since the compiled loop holds this one's addresses."""
        return self._restored, (
            self._settings(),
            stored.model_snapshot(self.model, self._engines) if self.names else {},
        )

    def _settings(self) -> dict[str, Any]:
        return {
            "version": stored.VERSION, "targets": self.targets, "inputs": self.inputs, "clock": self.clock,
            "keep_codes": self.keep_codes, "spellings": list(self._spellings.items()), **self.asked.keywords(),
        }  # fmt: skip

    @classmethod
    def _restored(cls, settings: dict[str, Any], saved: dict[str, np.ndarray]) -> Self:
        self = cls(**{name: settings[name] for name in settings.keys() - {"version", "clock", "spellings"}})
        self._spellings = dict(settings["spellings"])
        if saved:
            columns = list(dict.fromkeys(self._needed() or []))
            self._begin(columns, columns.index, settings["clock"])
            stored.restore_model(self.model, self._engines, saved, settings["version"])
        return self

    def open(self, source: Any, **reading: Any) -> Log:
        """`source` as a `Log`, read by default with the times and the spellings of the logs before it."""
        log = Log(source, needed=self._needed(), **self._spellings | reading)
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
        model, size = self.model, max(1, _BATCH_CELLS // (len(self.names) + len(places)))
        overlap, dropped = Overlap(model.position[0], model.anchor, self.clock), self._dropped()
        for chunk in log:
            self._spellings |= log.settled
            values = np.take(chunk.values, places, axis=1)
            seen = 0 if chunk.times is None else overlap.length(chunk.times, values)
            for start in range(seen, len(values), size):
                rows = slice(start, start + size)
                times = None if chunk.times is None else chunk.times[rows]
                reported = None if chunk.reported is None else chunk.reported[rows, places]
                yield self._stepper.step(times, values[rows], reported, learn)
            self.counts |= (self._dropped() - dropped) | overlap.counts()
        overlap.refuse_if_all_older()
        if still := (model.signals["unit"] == 0).sum():
            self.counts["constant or empty columns"] = int(still)

    def _dropped(self) -> Counter[str]:
        spikes, codes = self.model.signals["spikes"], self.model.signals["readings"]["codes"]
        return Counter({'codes for "missing"': int(codes.sum()), "spikes dropped": int(spikes.sum())})

    def doubtful_columns(self) -> tuple[list[str], list[str]]:
        """Those in which codes have been taken as missing, and those that are taken for angles."""
        readings = self._started().signals["readings"].view(np.recarray)
        coded = [name for name, each in zip(self.columns, readings, strict=True) if each.codes]
        return coded, [name for name, each in zip(self.columns, readings, strict=True) if is_angle(each)]

    def _needed(self) -> list[str] | None:
        if self.targets is None or self.inputs is None:
            return None
        return self.targets + [limit.column for limit in self.asked.limits] + self.inputs

    def _begin(self, columns: Sequence[str], index: Any, clock: Clock | None) -> None:
        targets, inputs = (
            list(columns) if names is None else list(dict.fromkeys(columns[index(name)] for name in names))
            for names in (self.targets, self.inputs)
        )
        limits = [limit._replace(column=columns[index(limit.column)]) for limit in self.asked.limits]
        named = dataclasses.replace(self.asked, limits=list(dict.fromkeys(limits)))
        calendar = clock not in (None, "unitless")
        if not calendar and (timed := [h.label for h in named.horizons + named.leads if h.duration]):
            raise ValueError(
                f"looking {timed[0]} ahead needs times, and this log has {_CLOCKS[clock]}. Give a number of rows, or "
                "name the time column with --time and its unit with --time-format (time= and time_format= in Python)"
            )
        predictions = len(targets) * len(named.horizons + named.leads) + len(named.limits) * len(named.leads)
        if predictions > _MOST_PREDICTIONS or predictions * len(inputs) > _MOST_PAIRS:
            raise ValueError(
                f"{predictions:,} predictions from {len(inputs):,} inputs are too many: the limits are "
                f"{_MOST_PREDICTIONS:,} predictions and {_MOST_PAIRS:,} for the product. Name fewer targets or inputs"
            )
        questions = named.questions(targets)
        used = list(dict.fromkeys([question.target for question in questions] + inputs))
        model, self._engines = new_model(used, inputs, questions, named.quantiles, calendar, self.keep_codes)
        self.model, self._stepper, self.clock = model, Stepper(model, questions), clock
        self.targets, self.inputs, self.columns, self.asked, self.questions = targets, inputs, used, named, questions
        self.names = [name for question in questions for name in named.columns(question)]

    def _check_clock(self, clock: Clock | None) -> None:
        if clock != self.clock:
            raise ValueError(
                f"the earlier rows had {_CLOCKS[self.clock]}, and now there are {_CLOCKS[clock]}. "
                "Give the times as before, or start afresh"
            )

    def _started(self) -> ForecastModel:
        if not self.names:
            raise ValueError("this forecaster has seen no rows yet; call update or update_many first")
        return self.model


def predict(
    log: Any, targets: Any = None, *, horizons: Any = None, ahead: Any = None, quantiles: Any = None, above: Any = None,
    below: Any = None, inputs: Any = None, keep_codes: bool = False, **reading: Any,
) -> pd.DataFrame:  # fmt: skip
    """The table that `tdlambda predict` writes, for a DataFrame or a file. See `Forecaster`."""
    return Forecaster(
        targets, horizons=horizons, ahead=ahead, quantiles=quantiles, above=above, below=below, inputs=inputs,
        keep_codes=keep_codes,
    ).update_many(log, **reading)  # fmt: skip
