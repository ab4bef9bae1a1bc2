"""A small clean log, and the ways in which the tests of the reader feed it in."""

import numpy as np
import pandas as pd

TIMES = pd.date_range("2024-03-11 18:00", periods=12, freq="6h", unit="ns")
VALUES = np.column_stack([np.arange(12) * 1.25 - 3.5, 1200.0 + np.arange(12) ** 2])
FRAME = pd.DataFrame({"time": TIMES, "flow": VALUES[:, 0], "level": VALUES[:, 1]})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


def drain(log):
    chunks = list(log)
    times = None if log.clock is None else np.concatenate([chunk.times for chunk in chunks])
    return log, times, np.concatenate([chunk.values for chunk in chunks])


def assert_clean(log, times, values):
    assert log.columns == ["flow", "level"]
    np.testing.assert_array_equal(times, TIMES.asi8)
    np.testing.assert_array_equal(values, VALUES)
    assert log.counts["rows"] == 12


class Trickle:
    """A stream on which one line arrives at each read."""

    def __init__(self, text):
        self.lines, self.reads = iter(text.encode().splitlines(keepends=True)), 0

    def read1(self, size):
        self.reads += 1
        return next(self.lines, b"")


def saved(folder, content, name="it's [a] log*.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
