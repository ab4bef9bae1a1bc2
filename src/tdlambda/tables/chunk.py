"""What a log is read into."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Chunk:
    """One or more consecutive rows."""

    times: np.ndarray | None  # int64 nanoseconds on the log's clock, or None with no time column
    values: np.ndarray  # float64, a column a signal; NaN is a missing value
    reported: np.ndarray | None = None  # like `values`: whether the row is one of that signal's own. None if all are
