"""From what the loop records to a learning curve and a score for each run."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.tasks import Task
from tdlambda.training.budget import Budget, budget_for
from tdlambda.training.records import Records

METRICS = ("rms_error", "total_reward", "steps", "reward_per_step", "episodes")
WINDOWS = ("all", "last-tenth", "last")
MAX_POINTS = 1000  # a longer curve is averaged in groups
_MAX_LENGTH = 10_000_000


@dataclasses.dataclass(frozen=True)
class Metric:
    """What is measured: after each episode or, given a budget of steps, each interval."""

    name: str
    over: str
    lower_is_better: bool
    budget: Budget
    endless: bool  # the task has no episodes

    @property
    def length(self) -> int:
        return self.budget.episodes or (self.budget.steps or 0) // self.budget.interval

    @property
    def axis(self) -> str:
        return "episode" if self.budget.episodes else "step"

    @property
    def worst(self) -> float:
        return np.inf if self.lower_is_better else -np.inf

    @functools.cached_property
    def _edges(self) -> np.ndarray:
        return np.r_[0 : self.length : -(-self.length // MAX_POINTS), self.length]

    @property
    def positions(self) -> np.ndarray:
        """For each point of a curve, the episode (from 0) or the step at which it ends."""
        return self._edges[1:] - 1 if self.budget.episodes else self._edges[1:] * self.budget.interval

    def measure(self, records: Records, runs: range) -> tuple[np.ndarray, np.ndarray]:
        """Scores [run, window] and curves [run, point]; NaN for a run that diverged.

        No sum crosses from one run to the next, so that the way runs are batched cannot show in the last bit.
        """
        whole = np.ones(len(runs), bool)
        whole[[run - runs[0] for run in records.diverged]] = False
        scores, curves = np.full((len(runs), len(WINDOWS)), np.nan), np.full((len(runs), len(self._edges) - 1), np.nan)
        if not whole.any():
            return scores, curves

        def kept(rows: np.ndarray) -> np.ndarray:
            return rows[whole[rows["run"] - runs[0]]] if records.diverged else rows

        rows = kept(records.episodes if self.budget.episodes else records.intervals).reshape(-1, self.length)
        counts = None
        if self.name == "reward_per_step":
            values = totals = rows["total_reward"] / rows["steps"]
        elif self.budget.steps and self.name in ("total_reward", "steps") and not self.endless:
            values, totals, counts = self._by_interval(kept(records.episodes), rows)
        else:
            values = totals = rows[self.name].astype(float)
        for window, start in enumerate((0, self.length - max(1, self.length // 10), self.length - 1)):
            total = totals[:, start:].sum(axis=1)
            if counts is None:
                scores[whole, window] = total / (self.length - start)
            else:
                count = counts[:, start:].sum(axis=1)
                scores[whole, window] = np.where(count, total / count.clip(1), values[:, -1])
        if self.length > MAX_POINTS:
            values = np.add.reduceat(values, self._edges[:-1], axis=1) / np.diff(self._edges)
        curves[whole] = values
        return scores, curves

    def _by_interval(self, episodes: np.ndarray, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, sum and number of the episodes that end in each interval; where none does, the one under way.

        The episode that the budget cuts short counts once it has outlasted the one before. Otherwise a learner
        that gets stuck, or one that never fails again, would be scored on its early episodes alone.
        """
        shape, counts = intervals.shape, intervals["episodes"].copy()
        cell = np.repeat(np.arange(counts.size), counts.ravel())
        sums = {
            name: np.bincount(cell, episodes[name], counts.size).reshape(shape).astype(float)
            for name in ("steps", self.name)
        }
        left = {name: intervals[name].sum(axis=1) - sums[name].sum(axis=1) for name in sums}
        finished = counts.sum(axis=1)
        last = np.where(finished, np.cumsum(finished), 0)
        counted = left["steps"] > np.r_[0, episodes["steps"]][last]
        padded = np.r_[0.0, episodes[self.name], 0.0]
        final = np.where(counted, left[self.name], padded[last])
        before = np.cumsum(counts).reshape(shape)
        under_way = np.where(before < np.cumsum(finished)[:, None], padded[before + 1], final[:, None])
        totals = sums[self.name]
        totals[:, -1] += np.where(counted, final, 0)
        counts[:, -1] += counted
        return np.where(counts, totals / counts.clip(1), under_way), totals, counts


def metric_for(
    tasks: list[Task], name: Any, over: Any, better: Any, episodes: Any, steps: Any, interval: Any
) -> Metric:
    if episodes is not None and steps is not None:
        raise ValueError("give episodes or steps, not both; the task's max_steps cuts long episodes short")
    budget = [budget_for(task, episodes, steps, interval) for task in tasks][-1]
    budget = dataclasses.replace(budget, interval=_interval(budget.steps, interval))
    known = not any(task.spaces.controlled for task in tasks)
    name = checks.choice("metric", ("rms_error" if known else "total_reward") if name is None else name, METRICS)
    endless = _agreed({task.continuing and task.max_steps is None for task in tasks}, "whether they have episodes")
    if name == "rms_error" and not known:
        raise ValueError(
            f"rms_error scores predictions, and {tasks[0].name} is a control task; use total_reward or steps"
        )
    if name == "episodes" and not steps:
        raise ValueError("the metric episodes counts those finished in a number of steps; give steps, not episodes")
    if name in ("steps", "episodes") and endless:
        raise ValueError(f"{tasks[0].name} never ends an episode, so {name} says nothing; use reward_per_step")
    if better is not None:
        lower = checks.choice("value of better", better, ("lower", "higher")) == "lower"
    elif name in ("steps", "episodes"):
        lower = _agreed({_ends_in_failure(task, name) for task in tasks}, "whether long episodes are good") == (
            name == "episodes"
        )
    else:
        lower = name == "rms_error"
    metric = Metric(name, checks.choice("value of over", over, WINDOWS), lower, budget, endless)
    checks.count("the number of episodes or intervals in a run", metric.length, high=_MAX_LENGTH)
    return metric


def _ends_in_failure(task: Task, metric: str) -> bool:
    if task.ends_in_failure is None:
        goal, failure = ("lower", "higher") if metric == "steps" else ("higher", "lower")
        raise ValueError(
            f'to compare {metric} on {task.name}, say better = "{goal}" if its episodes end at a goal, '
            f'or better = "{failure}" if they end in failure'
        )
    return task.ends_in_failure


def _agreed(answers: set[bool], question: str) -> bool:
    if len(answers) > 1:
        raise ValueError(f"the tasks differ in {question}; sweep them one at a time")
    return answers.pop()


def _interval(steps: int | None, interval: int | None) -> int:
    """The loop records whole intervals only, so they must fill the budget."""
    if steps is None:
        if interval is not None:
            raise ValueError("interval goes with steps; with episodes, each episode is measured")
        return 2**60
    if interval is None:
        lengths = np.arange(1, min(max(1, steps // 100), 10**6) + 1)
        return int(lengths[steps % lengths == 0][-1])
    if steps % interval:
        raise ValueError(f"steps ({steps:,}) must be a multiple of interval ({interval:,})")
    return int(interval)
