"""`train` and `evaluate`."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.core import checks
from tdlambda.core.errors import DivergenceError
from tdlambda.learners.learner import Learner
from tdlambda.learners.loading import load
from tdlambda.learners.online import OnlineLearner
from tdlambda.tasks import as_task
from tdlambda.training.experiment import Experiment, budget_for, check_learner
from tdlambda.training.records import Records
from tdlambda.training.result import Result
from tdlambda.training.runner import Runner, Watcher
from tdlambda.training.workers import cores, result_of, workers_for

if TYPE_CHECKING:
    import pandas as pd


def train(
    algorithm: Algorithm | OnlineLearner | str | os.PathLike[str],
    task: Any,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int = 1,
    seed: int = 0,
    jobs: int = 1,
    interval: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Run `algorithm` on `task` for so many `episodes` or `steps`, `runs` times over, on `jobs` cores (-1: all).

    `task` is a built-in name, a task object, a Gymnasium id or a Gymnasium environment. The task chooses
    `features`, `gamma` and `epsilon` unless they are given; `lam`, `interest` and first `weights` can be too.
    `result.curve` gets a row every `interval` steps.

    In place of an algorithm, a learner or the path of its checkpoint carries on where `train` left it, with
    its own settings and random numbers; the result holds a trained copy.

        result = td.train(td.TrueOnlineSarsa(), "mountain-car", episodes=50, runs=10)
    """
    checks.count("runs", runs, high=10**8)
    for name in settings:
        checks.choice("setting of train", name, ("features", "gamma", "lam", "epsilon", "interest", "weights"))
    workers = min(runs, cores(jobs))
    experiment = None
    if isinstance(algorithm, (OnlineLearner, str, os.PathLike)):
        if runs > 1 or any(value is not None for value in settings.values()):
            raise ValueError("a learner carries on as one run with its own settings; give only episodes= or steps=")
        learner, task = _learner(algorithm), as_task(task)
        check_learner(learner, task)
        budget = budget_for(task, episodes, steps, interval)
    else:
        experiment = Experiment(
            algorithm, task, episodes=episodes, steps=steps, interval=interval, seed=seed, **settings
        )
        learner, task, budget = experiment.learner(0), experiment.task, experiment.budget
    result, first = (
        Result(Records(), learner, task),
        Runner(learner, task, budget, checks.count("seed", seed, 0), range(1)),
    )
    try:
        with _progress_bar(progress, runs, task.name) as watch:
            if experiment and workers > 1:
                _run_in_parallel(first, experiment, runs, workers, result.records, watch)
            else:
                _run_first(first, result.records, watch)
                if experiment:
                    experiment.run(range(1, runs), result.records, keep_going=False, watch=watch)
    except (DivergenceError, KeyboardInterrupt) as stop:
        stop.result = result  # type: ignore[union-attr]
        raise
    return result


def evaluate(
    learner: OnlineLearner | str | os.PathLike[str],
    task: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int = 10_000,
) -> "pd.DataFrame":
    """Play `episodes` greedily, without learning, and return a row for each, as `result.episodes` has.

    Where the task has no limit of its own, an episode is cut off after `max_steps`.
    """
    copy, task = _learner(learner), as_task(task)
    check_learner(copy, task)
    task = task if task.max_steps else task.replace(max_steps=max_steps)
    result, budget = Result(Records(), copy, task), budget_for(task, episodes, None, 2**60)
    # No run of `train` has this number, so these are not the episodes that the learner trained on.
    Runner(copy, task, budget, checks.count("seed", seed, 0), range(2**40, 2**40 + 1), learning=False).run(
        result.records
    )
    return result.episodes.assign(run=0)


def _learner(source: Any) -> Learner:
    if isinstance(source, str) and not os.path.exists(source):
        raise ValueError(f"there is no checkpoint {source!r}; an algorithm is given as an object, such as td.Sarsa()")
    learner = load(source) if isinstance(source, (str, os.PathLike)) else source
    if not isinstance(learner, OnlineLearner):
        raise TypeError(f"expected a Predictor, an Agent or the path of one's checkpoint, got {learner!r}")
    return learner.copy()


@contextlib.contextmanager
def _progress_bar(shown: bool, runs: int, name: str) -> Iterator[Watcher | None]:
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(
        total=runs, desc=name, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None
    ) as bar:
        yield lambda done: bar.update(min(done, runs - bar.n))


def _run_first(first: Runner, records: Records, watch: Watcher | None) -> None:
    try:
        first.run(records, watch=watch)
    finally:
        first.bookmark()


def _run_in_parallel(
    first: Runner, experiment: Experiment, runs: int, workers: int, records: Records, watch: Watcher | None
) -> None:
    """The first run stays on this thread, because its learner is wanted afterwards."""
    edges = np.unique(np.linspace(1, runs, 8 * workers).astype(int)).tolist()
    with workers_for([experiment], workers, watch=watch) as pool:
        parts = [range(*ends) for ends in itertools.pairwise(edges)]
        pending = [pool.submit(_batch, experiment, part) for part in parts]
        _run_first(first, records, watch)
        for part, future in zip(parts, pending, strict=True):
            batch, error = result_of(future)
            records.extend(batch)
            if error:
                raise error
            if watch and not pool.watched:
                watch(len(part))


def _batch(experiment: Experiment, runs: range, watch: Watcher | None = None) -> tuple[Records, DivergenceError | None]:
    records = Records()
    try:
        return experiment.run(runs, records, keep_going=False, watch=watch), None
    except DivergenceError as error:
        return records, error
