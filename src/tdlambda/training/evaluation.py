"""Playing episodes without learning."""

import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlambda.core import checks
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.reopening import copy_or_load
from tdlambda.tasks import Task, as_task
from tdlambda.training.budget import budget_for
from tdlambda.training.experiment import task_for
from tdlambda.training.records import Records
from tdlambda.training.result import Result
from tdlambda.training.runner import Runner

if TYPE_CHECKING:
    import pandas as pd

_RUN = 2**40  # no run of `train` has this number, so these are not the episodes that the learner trained on
USUAL_LIMIT = 10_000
_PATIENT_LIMIT = 200_000


def evaluate(
    learner: OnlineLearner | str | os.PathLike[str],
    task: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int | None = None,
    greedy: bool = True,
) -> "pd.DataFrame":
    """Play `episodes` without learning, and return a row for each, as `result.episodes` has.

    Without `greedy`, actions are drawn as in training: from an actor's policy, or with ε where it stands.
    An episode is cut off after `max_steps`, if the task has no such setting of its own. Left out, that is 10,000
    for episodes that would otherwise not end.
    """
    copy = copy_or_load(learner)
    task = task_for(copy, as_task(task))
    records = play(copy, task, episodes, checks.count("seed", seed, 0), max_steps, greedy)
    return Result(records, copy, task).episodes.assign(run=0)


def play(
    learner: OnlineLearner,
    task: Task,
    episodes: int,
    seed: int,
    max_steps: int | None,
    greedy: bool,
    between_slices: Callable[[], None] = lambda: None,
) -> Records:
    """The learner itself is not touched."""

    def within(limit: int | None, give_up_at_it: bool = False) -> Records:
        limited = task if task.max_steps or not limit else task.replace(max_steps=limit)
        copy, records, budget = learner.copy(), Records(), budget_for(limited, episodes, None, 2**60)
        runner = Runner(copy, limited, budget, seed, range(_RUN, _RUN + 1), "greedy" if greedy else "exploring")
        with runner, task.as_in_training(runner.driver, copy._bookmark):
            learner_notes = copy._bookmark
            copy.end_episode()
            for _ in runner.slices(records):
                if give_up_at_it and limit in records.episodes["steps"]:
                    break
                between_slices()
        if "mask" in learner_notes and not runner.driver.masked:
            warnings.warn(
                f"the agent was trained with action masks, and {task.name} gave none", RuntimeWarning, stacklevel=4
            )
        return records

    if max_steps is not None or task.has_limit:
        return within(max_steps)
    usual = within(USUAL_LIMIT)
    if task.has_limit is False or not (cut := np.count_nonzero(usual.episodes["steps"] == USUAL_LIMIT)):
        return usual
    # Only playing on can tell whether an environment ends its episodes by itself.
    if _PATIENT_LIMIT not in (patient := within(_PATIENT_LIMIT, give_up_at_it=True)).episodes["steps"]:
        return patient
    message = f"{cut} of {episodes} episodes of {task.name} did not end, and were cut off at {USUAL_LIMIT:,} steps"
    warnings.warn(f"{message}; give max_steps= to choose the length", RuntimeWarning, stacklevel=3)
    return usual
