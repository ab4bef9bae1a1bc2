"""One target's own rows in a temporary file, to be gone over in blocks so that memory stays flat."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from tdlambda.forecast.horizons import Horizon

_BLOCK_ROWS = 1 << 14


class Block(NamedTuple):
    start: int
    rows: np.ndarray

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(self.start, self.start + len(self.rows))

    def clock(self, horizon: Horizon) -> np.ndarray:
        """Where each row stands, in the unit of `horizon`. It never goes back."""
        return self.rows["passed"] if horizon.duration else self.numbers


class Track:
    def __init__(self, file: IO[bytes], answers: int) -> None:
        self._file, self.length = file, 0
        self._row = np.dtype(
            [
                ("time", np.int64),
                ("passed", float),  # since the first row; a clock that goes back adds nothing
                ("elapsed", float),  # since the row before
                ("shortest", float),  # the least of those above 0 so far
                ("read", float),
                ("value", float),  # what stands in for it if it is missing or dropped
                ("flaw", np.int64),
                ("answers", float, (answers,)),
            ]
        )
        self._last = np.zeros(1, self._row)[0]

    def append(self, times: np.ndarray, read: np.ndarray, cleaned: np.ndarray, answers: np.ndarray) -> None:
        if not len(times):
            return
        rows, last = np.zeros(len(times), self._row), self._last
        rows["time"], rows["read"], rows["value"], rows["answers"] = times, read, cleaned, answers
        rows["elapsed"] = elapsed = np.maximum(np.diff(times, prepend=last["time"] if self.length else times[0]), 0)
        rows["passed"] = last["passed"] + np.cumsum(elapsed)
        steps = np.append(last["shortest"], elapsed)
        rows["shortest"] = np.nan_to_num(np.fmin.accumulate(np.where(steps > 0, steps, np.nan))[1:])
        self._file.write(rows.tobytes())
        self._last, self.length = rows[-1].copy(), self.length + len(rows)

    @property
    def starts(self) -> range:
        """Those of its blocks."""
        return range(0, self.length, _BLOCK_ROWS)

    def read(self, start: int, rows: int | None = None) -> Block:
        block = Block(start, np.empty(min(rows or _BLOCK_ROWS, self.length - start), self._row))
        self._file.seek(start * self._row.itemsize)
        self._file.readinto(block.rows.view(np.uint8))  # type: ignore[attr-defined]
        return block

    def rewrite(self, block: Block) -> None:
        self._file.seek(block.start * self._row.itemsize)
        self._file.write(block.rows.tobytes())

    def backwards(self) -> Iterator[Block]:
        return map(self.read, reversed(self.starts))

    def values_before(self, block: Block) -> np.ndarray:
        """For each of its rows, the value of the row before."""
        first = self.read(block.start - 1, 1).rows["value"] if block.start else np.nan
        return np.append(first, block.rows["value"][:-1])

    def end(self, horizon: Horizon) -> float:
        """The clock of the last row."""
        return float(self._last["passed"]) if horizon.duration else self.length - 1

    def time_range(self, start: int) -> tuple[int, int]:
        """The earliest and the latest time from row `start` on."""
        blocks = (self.read(row).rows["time"] for row in range(start, self.length, _BLOCK_ROWS))
        earliest, latest = zip(*((int(times.min()), int(times.max())) for times in blocks), strict=True)
        return min(earliest), max(latest)
