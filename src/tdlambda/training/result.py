"""What `train` returns."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlambda.tasks import Task
from tdlambda.training.records import Records

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclasses.dataclass(repr=False)
class Result:
    """`learner` is the first run's `Agent` or `Predictor`."""

    records: Records
    learner: Any
    task: Task

    @functools.cached_property
    def episodes(self) -> "pd.DataFrame":
        """A row a finished episode: run, episode, steps, total_reward, and rms_error where it is known."""
        return self._frame(self.records.episodes)

    @functools.cached_property
    def curve(self) -> "pd.DataFrame":
        """A row an interval of `steps` that ends at `step`, with its episodes, total_reward and final rms_error."""
        return self._frame(self.records.intervals)

    def plot(self, ax: "Axes | None" = None, measure: str | None = None) -> "Axes":
        """The learning curve: the mean over the runs, with its 95% band."""
        from tdlambda.training.pictures import learning_curve

        return learning_curve(self, ax, measure)

    def plot_values(self) -> Any:
        """A figure of the first run's values and policy, where the state has one or two dimensions."""
        from tdlambda.training.pictures import values_figure

        return values_figure(self.learner, self.task)

    def _frame(self, table: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        names = [name for name in table.dtype.names or () if name != "rms_error" or self.task.knows_true_values]
        return pd.DataFrame({name: table[name] for name in names})

    def __repr__(self) -> str:
        return f"<Result of {self.learner.algorithm!r} on {self.task.name}: {len(self.records.episodes):,} episodes>"
