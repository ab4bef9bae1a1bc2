"""Which rows of the next log a forecaster has already seen."""

import datetime
import math
import zoneinfo
from collections import Counter
from typing import Any

import numpy as np

from tdlambda.tables.times import SECOND, Clock

_STRAY_STEPS = 100


class Overlap:
    """Finds the end of the rows at the start of a log that were seen before.

    They end with the last row seen, known by its time and values, or else where the times pass all seen so far.
    """

    def __init__(self, position: Any, anchor: np.ndarray, clock: Clock | None) -> None:
        self._time, self._latest, self._step = int(position["time"]), int(position["latest"]), position["step"]
        self._repeats, self._anchor, self._clock = int(position["repeats"]), anchor.copy(), clock
        self._over, self._found = not position["rows"], False
        self._earliest, self._leap = int(position["earliest"]), int(position["elapsed"])
        self.rows = self._older = 0

    def length(self, times: np.ndarray, values: np.ndarray) -> int:
        """How many of the next rows to skip."""
        if self._over:
            return 0
        skip = 0 if self._found else self._search(times, values)
        while self._found and self._repeats and skip < len(times) and times[skip] == self._time:
            skip, self._repeats = skip + 1, self._repeats - 1
        self._over = skip < len(times)
        self.rows += skip
        self._older += int((times[:skip] < self._earliest).sum())
        return skip

    def counts(self) -> Counter[str]:
        """The rows skipped so far, by their description."""
        learned = self.rows - self._older
        return Counter(
            {"rows skipped as older than the state": self._older, "rows skipped as already learned": learned}
        )

    def refuse_if_all_older(self) -> None:
        """For the end of the log."""
        if not self._over and self.rows == self._older > 0:
            raise ValueError(
                "every row of this log is older than the state, which learns only forwards in time. "
                "To learn from it, start a new state and give the logs oldest first"
            )

    def _search(self, times: np.ndarray, values: np.ndarray) -> int:
        same = (values == self._anchor) | (np.isnan(values) & np.isnan(self._anchor))
        anchors = (times == self._time) & same.all(axis=1)
        if not self.rows and not anchors[0] and self._carries_on(int(times[0])):
            return 0
        if not self.rows and not anchors.any() and self._clock == "local" and _summer_ends(self._time, int(times[0])):
            return 0
        if not len(ends := np.flatnonzero(anchors | (times > self._latest))):
            return len(times)
        self._found = anchors[ends[0]]
        if self._clock in ("elapsed", "unitless") and not self._found:
            raise ValueError(
                "this log's clock has no date, and it starts again with other values than those already learned. "
                "To learn such logs one after another, start a new state with --no-time (time=False in Python)"
            )
        return int(ends[0])

    def _carries_on(self, time: int) -> bool:
        """Whether a first row follows the last one seen, even if the clock had been further before."""
        if self._leap > _STRAY_STEPS * self._step and self._time - self._leap < time < self._time:
            return True  # the last row's date was a stray one
        return time > self._latest or 0 <= time - self._time <= max(self._latest - time, math.ceil(2 * self._step))


def _summer_ends(before: int, after: int) -> bool:
    """Whether a step back between two wall-clock times lies within an hour that some time zone has twice."""
    if not 0 < before - after < 3600 * SECOND:
        return False
    times = [datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=time // SECOND) for time in (before, after)]
    return any(
        all(time.replace(tzinfo=zone).timestamp() < time.replace(tzinfo=zone, fold=1).timestamp() for time in times)
        for zone in map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
    )
