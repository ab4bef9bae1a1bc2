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
    """`learner` is the first run's `Agent` or `Predictor`, and `best` its copy from its best evaluation."""

    records: Records
    learner: Any
    task: Task
    by_steps: bool = False  # the budget was in steps
    best: Any = None
    kept: list[Any] | None = None

    @property
    def learners(self) -> list[Any]:
        """Each run's learner."""
        if self.kept is None:
            raise AttributeError("only the first run's learner was kept; for them all, train with keep_learners=True")
        return self.kept

    @functools.cached_property
    def episodes(self) -> "pd.DataFrame":
        """A row per finished episode: run, episode, steps, total_reward and, for a prediction, rms_error."""
        return self._frame("episodes")

    @functools.cached_property
    def curve(self) -> "pd.DataFrame":
        """A row per interval of `steps` that ends at `step`: its episodes, total_reward, rms_error and rms_td_error."""
        return self._frame("curve")

    @functools.cached_property
    def evaluations(self) -> "pd.DataFrame":
        """A row per evaluation at `step`: its episodes, and their mean steps, total_reward and rms_error."""
        return self._frame("evaluations")

    def plot(self, ax: "Axes | None" = None, measure: str | None = None) -> "Axes":
        """The learning curve, over steps or episodes as the budget was: the mean over the runs, with its 95% band."""
        from tdlambda.training.pictures import learning_curve

        return learning_curve(self, ax, measure)

    def plot_values(self) -> Any:
        """A figure of the first run's values and policy, where the state has one or two dimensions."""
        from tdlambda.training.pictures import values_figure

        return values_figure(self.learner, self.task)

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        table = self.records.table(name)
        if np.any(table["run"][1:] < table["run"][:-1]):  # the first run of a folder has gone further
            table = table[np.argsort(table["run"], kind="stable")]
        names = [name for name in table.dtype.names or () if name != "rms_error" or not self.task.spaces.controlled]
        return pd.DataFrame({name: table[name] for name in names})

    def __repr__(self) -> str:
        return f"<Result of {self.learner.algorithm!r} on {self.task.name}: {len(self.records.episodes):,} episodes>"
