"""Telling the user, as a run starts, that the bounds of its features miss the observations."""

import warnings

import numpy as np

from tdlambda.features.base import Features
from tdlambda.tasks import Task

_GLIMPSES, _SHARE = 60, 0.9


class ClippingWatch:
    """Looks at one observation in every `STRIDE`, until it has seen enough."""

    STRIDE = 7

    def __init__(self, features: Features, task: Task) -> None:
        self._features, self._task, self._seen = features, task, list[np.ndarray]()
        self.is_looking = (
            bool(features.limits and task.spaces.bounds) and self._outside(np.transpose(task.spaces.bounds)).any()
        )

    def see(self, obs: np.ndarray) -> None:
        self._seen.append(obs.copy())
        if len(self._seen) == _GLIMPSES:
            self.conclude()

    def conclude(self) -> None:
        self.is_looking, seen = False, np.array(self._seen)
        if len(seen) < _GLIMPSES // 4 or (outside := self._outside(seen)).any(axis=1).mean() < _SHARE:
            return
        d = int(outside.sum(axis=0).argmax())
        warnings.warn(
            f"nearly every observation of {self._task.name} so far is clipped by the features' bounds, which then "
            f"cannot tell them apart: obs[{d}] ran from {seen[:, d].min():.3g} to {seen[:, d].max():.3g}, and its "
            f"bounds are {(self._features.limits or ())[d]}. Give bounds that cover the observations",
            RuntimeWarning,
            stacklevel=2,
        )

    def _outside(self, rows: np.ndarray) -> np.ndarray:
        low, high = np.transpose(self._features.limits or ())
        rows = rows[:, : len(low)]  # the features read no further
        slack = 1e-6 * np.nan_to_num(high - low, posinf=0)  # for bounds that were rounded to float32
        return (rows < low - slack) | (rows > high + slack)
