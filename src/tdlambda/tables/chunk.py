"""What a log is read into: chunks of rows, and counts of its flaws."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Chunk:
    """One or more consecutive rows."""

    times: np.ndarray | None  # int64 nanoseconds on the log's clock, or None with no time column
    values: np.ndarray  # float64, a column a signal; NaN is a missing value
    reported: np.ndarray | None = None  # like `values`: whether the row is one of that signal's own. None if all are
    tags: pd.Categorical | None = None  # whose values each row holds, in a long log that is not yet pivoted


def count(counts: Counter[str], what: str, number: Any) -> None:
    if number:
        counts[what] += int(number)
