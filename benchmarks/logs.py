"""`tdlambda predict` on long logs: time that is linear in the rows, flat memory, and the cost of a single row."""

import datetime
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import tdlambda as td
from benchmarks.timing import Row, best_seconds, command

_BLOCK = 100_000
_QUESTIONS = {
    "one mean": {"horizons": 16},
    "the three default means": {},
    "one lead": {"ahead": 24},
    "one lead of one row": {"ahead": 1},
    "one lead with two quantiles": {"ahead": "1min", "quantiles": (0.1, 0.9)},
    "a lead and its chance": {"ahead": 24, "above": "level=1"},
}


def block(start: int) -> pd.DataFrame:
    """Three noisy waves, sampled every second."""
    seconds = np.arange(start, start + _BLOCK)
    values = np.sin(seconds[:, None] / [30, 500, 13_751]) + np.random.default_rng(start).normal(0, 0.1, (_BLOCK, 3))
    table = pd.DataFrame(values.round(4), columns=["level", "flow", "heat"])
    return table.assign(time=(1_700_000_000 + seconds).astype("M8[s]"))


def write_log(path: Path, rows: int) -> None:
    with path.open("wb") as file:
        for start in range(0, rows, _BLOCK):
            options = pyarrow.csv.WriteOptions(include_header=not start)
            pyarrow.csv.write_csv(pa.Table.from_pandas(block(start)), file, options)


def stream(rows: int) -> tuple[float, float]:
    """The seconds and the peak MB of the whole command, from CSV to CSV, for one prediction."""
    with tempfile.TemporaryDirectory() as folder:
        write_log(Path(folder, "log.csv"), rows)
        return command(["predict", "log.csv", "--target", "level", "--horizon", "16", "--out", "out.csv"], folder)


def measure() -> Iterator[Row]:
    stream(_BLOCK)  # compiles
    (short, _), (long, megabytes) = stream(10**6), stream(10**7)
    yield Row("predict, 10 million rows", long, short, "1 million rows", target=11)
    yield Row("predict, 10 million rows: memory", megabytes, 500, "the limit", "MB", 1)

    table, forecaster = block(0), td.Forecaster("level", horizons=16)
    rows = table[["level", "flow", "heat"]][:1000].to_dict("records")
    times = (datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=n) for n in itertools.count())
    single = best_seconds(lambda: [forecaster.update(row, next(times)) for row in rows]) / len(rows)
    in_bulk = best_seconds(lambda: td.predict(table, "level", horizons=16)) / len(table)
    for name, asked in _QUESTIONS.items():
        seconds = best_seconds(lambda asked=asked: td.predict(table, "level", **asked))
        predictions = len(td.Forecaster("level", **asked).asked.questions(["level"]))
        yield Row(f"a prediction and a row: {name}", seconds / len(table) / predictions, 5e-6, "the limit", target=1)
    yield Row("Forecaster.update, a row", single, in_bulk, "a row of a DataFrame")
