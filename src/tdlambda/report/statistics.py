"""Means with percentile bootstrap intervals, for many rows at once."""

import functools

import numpy as np

_RESAMPLES = 2000
_MAX_GROUPS = 1000
_ROWS_AT_ONCE = 500


def mean_and_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of each row of `values` [row, run], and the ends of its 95% interval.

    A row that holds an infinity or NaN has that for all three. One run gives no interval.
    """
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=1)
    finite = np.isfinite(mean)
    ends = np.tile(np.where(finite, np.nan, mean), (2, 1))
    if values.shape[1] > 1:
        starts, weights = _resampling(values.shape[1])
        rows = np.flatnonzero(finite)
        for part in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
            shifts = np.add.reduceat(values[part] - mean[part, None], starts, axis=1) @ weights
            shifts.sort(axis=1)
            ends[:, part] = mean[part] + shifts[:, [_RESAMPLES // 40, -1 - _RESAMPLES // 40]].T
    return mean, ends[0], ends[1]


@functools.lru_cache(maxsize=2)
def _resampling(runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each group of runs starts, and its weight in each resample.

    Past `_MAX_GROUPS` runs, groups are resampled in place of runs. They are as independent, and far fewer.
    """
    groups = min(runs, _MAX_GROUPS)
    edges = np.arange(groups + 1) * runs // groups
    draws = np.random.default_rng(0).integers(groups, size=(_RESAMPLES, groups))
    cells = (draws * _RESAMPLES + np.arange(_RESAMPLES)[:, None]).ravel()
    counts = np.bincount(cells, minlength=groups * _RESAMPLES).reshape(groups, _RESAMPLES)
    return edges[:-1], counts / (np.diff(edges) @ counts)
