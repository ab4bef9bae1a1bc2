"""A stretch of a run, thinned to a picture's width so that no burst or flaw is lost."""

from typing import NamedTuple

import numpy as np

_COLUMNS = 1000  # about a pixel each


class Envelope(NamedTuple):
    """A curve's least and greatest value in each column of the picture where it has any."""

    columns: np.ndarray
    least: np.ndarray
    most: np.ndarray


class View:
    """The curves from row `start` on, between two times."""

    def __init__(self, start: int, earliest: int, width: float) -> None:
        self.start, self.earliest, self.width = start, earliest, width
        self._bounds: dict[str, np.ndarray] = {}

    def add(self, times: np.ndarray, numbers: np.ndarray, curves: dict[str, np.ndarray]) -> None:
        """`numbers` are those of the rows, and rise. NaN is no value."""
        shown = slice(np.searchsorted(numbers, self.start), None)
        columns = np.rint((times[shown] - self.earliest) * (_COLUMNS / (self.width or 1)))
        inside = (columns >= 0) & (columns <= _COLUMNS)
        columns = columns[inside].astype(np.intp)
        for name, values in curves.items():
            least, most = self._bounds.setdefault(name, np.full((2, _COLUMNS + 1), np.nan))
            np.fmin.at(least, columns, values[shown][inside])
            np.fmax.at(most, columns, values[shown][inside])

    def __getitem__(self, name: str) -> Envelope:
        least, most = self._bounds.get(name, np.empty((2, 0)))
        columns = np.flatnonzero(~np.isnan(least))
        return Envelope(columns, least[columns], most[columns])

    def times(self, columns: np.ndarray) -> np.ndarray:
        return self.earliest + columns * (self.width / _COLUMNS)
