"""`train`."""

import concurrent.futures as futures
import contextlib
import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tdlambda.algorithms import Algorithm
from tdlambda.core import checks
from tdlambda.core.errors import DivergenceError
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.reopening import copy_or_load
from tdlambda.tasks import as_task
from tdlambda.training import signals
from tdlambda.training.budget import budget_for
from tdlambda.training.course import Course, Outcome, Stretch, follow
from tdlambda.training.experiment import OPTIONS, Experiment, task_for
from tdlambda.training.progress import Progress
from tdlambda.training.result import Result
from tdlambda.training.runner import Watcher
from tdlambda.training.workers import cores, result_of, workers_for

if TYPE_CHECKING:
    from tdlambda.training.folder import RunFolder

_STORED_STRETCHES = 128  # a folder's runs are cut into so many, whatever `jobs` is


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
    out: str | os.PathLike[str] | None = None,
    callback: Callable[[Result], Any] | None = None,
    evaluate_every: int | None = None,
    evaluation_episodes: int = 10,
    evaluation_task: Any = None,
    keep_learners: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Run `algorithm` on `task` for so many `episodes` or `steps`, `runs` times over, on `jobs` cores (-1: all).

    `task` is a built-in name, a task object, a Gymnasium id or environment, or a function that makes one. It chooses
    `features`, `gamma` and `epsilon` unless they are given; `lam`, `interest`, `temperature`, `initial_value` and
    the first `weights` can be too. `result.curve` gets a row every `interval` steps, and then `callback(result)`
    is called with that run so far; a true answer stops the run. `evaluate_every` so many steps, a copy of the learner
    plays `evaluation_episodes` on a copy of the task, or on `evaluation_task`.

    With `out`, the work is saved in that folder as it goes, and the same call carries on to the same total.

    In place of an algorithm, a learner or the path of its checkpoint carries on where `train` left it, with
    its own settings and random numbers; the result holds a trained copy.

        result = td.train(td.TrueOnlineSarsa(), "mountain-car", episodes=50, runs=10)
    """
    runs, seed = checks.count("runs", runs, high=10**8), checks.count("seed", seed, 0)
    for name in settings:
        checks.choice("setting of train", name, ("lam", *OPTIONS, *train.__kwdefaults__))  # type: ignore[misc]
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of the result so far, got {callback!r}")
    workers = min(runs, cores(jobs), 1 if callback else runs)  # a callback runs here, not in a worker
    if isinstance(algorithm, (OnlineLearner, str, os.PathLike)):
        if runs > 1 or any(value is not None for value in settings.values()):
            raise ValueError("a learner carries on as one run with its own settings; give only episodes= or steps=")
        learner = copy_or_load(algorithm)
        task = task_for(learner, as_task(task))
        course = Course(learner, None, task, budget_for(task, episodes, steps, interval), seed)
    else:
        experiment = Experiment(
            algorithm, task, episodes=episodes, steps=steps, interval=interval, seed=seed, **settings
        )
        course = Course(experiment.learner(0), experiment, experiment.task, experiment.budget, seed)
        if runs > 1:
            _ = experiment.spare_task  # before run 0 has touched the environment
    course.callback, course.keep_learners = callback, keep_learners
    if evaluate_every is not None:
        course.evaluate_every = checks.count("evaluate_every", evaluate_every)
        course.evaluation_episodes = checks.count("evaluation_episodes", evaluation_episodes)
        if evaluate_every > (course.budget.steps or evaluate_every) and course.experiment:
            raise ValueError(
                f"evaluate_every is {evaluate_every:,}, so a run of {steps:,} steps would never be evaluated"
            )
        given = course.task if evaluation_task is None else as_task(evaluation_task)
        is_its_own = runs == 1 and evaluation_task is not None and not given.shares_state_with(course.task)
        course.evaluation_task = task_for(course.first, given if is_its_own else given.untouched())
    with _progress_bar(progress, runs, course.task.name) as watch:
        training = _Training(course, runs, workers, watch)
        try:
            if out is None:
                training.complete()
            else:
                training.complete_in(out, own_interval=interval is not None)
        except (DivergenceError, KeyboardInterrupt, SystemExit) as stop:
            stop.result = training.result()  # type: ignore[union-attr]
            raise
    return training.result()


class _Training:
    """The first run stays on this thread, because it has the user's own environment."""

    def __init__(self, course: Course, runs: int, workers: int, watch: Watcher | None) -> None:
        self._course, self._runs, self._workers, self._watch = course, runs, workers, watch
        self._outcomes = [Outcome()]
        self._is_signalled: Callable[[], bool] = lambda: False

    def result(self) -> Result:
        first, whole = self._outcomes[0], Outcome()
        for outcome in self._outcomes:
            whole.records.extend(outcome.records)
            whole.learners |= outcome.learners
        course, learners = self._course, [learner for _, learner in sorted(whole.learners.items())]
        return Result(
            whole.records, first.learners.get(0, course.first), course.task, bool(course.budget.steps),
            best=first.best, kept=learners if course.keep_learners else None,
        )  # fmt: skip

    def complete_in(self, out: Any, own_interval: bool) -> None:
        from tdlambda.training.folder import RunFolder

        folder, course = RunFolder(out), self._course
        with folder.locked(), signals.deferred() as self._is_signalled:
            if course.experiment is None and folder.holds(course.first):
                folder.claim_for_more(course)
            else:
                folder.claim(course, self._runs, own_interval)
            course.folder = folder.path.resolve()
            try:
                self.complete(after_save=lambda: folder.refresh_tables(self.result()))
            except (DivergenceError, signals.Stopped) as stop:
                with contextlib.suppress(OSError):
                    folder.write_tables(self._with_other_runs(folder))
                    if isinstance(stop, DivergenceError):
                        folder.write_pictures(self.result(), with_values=False)
                raise
            folder.write_tables(result := self._with_other_runs(folder))
            folder.write_pictures(result, with_values=True)

    def _with_other_runs(self, folder: "RunFolder") -> Result:
        """Where only the first of a folder's runs has gone further, the others keep their rows."""
        for stretch in _stretches(folder.runs, _STORED_STRETCHES) if self._runs < folder.runs else ():
            self._outcomes.append(Outcome())
            Progress(folder.path, stretch).load(self._course.first, self._outcomes[-1].records)
        return self.result()

    def complete(self, after_save: Callable[[], None] = lambda: None) -> None:
        course, watch = self._course, self._watch
        first = Stretch(course, range(1), self._outcomes[0], watch, self._is_signalled, after_save)
        others = _stretches(self._runs, _STORED_STRETCHES if course.folder else 8 * self._workers - 7)
        if self._workers == 1 or course.experiment is None:
            first.complete()
            for stretch in others:
                self._outcomes.append(Outcome())
                Stretch(course, stretch, self._outcomes[-1], watch, self._is_signalled).complete()
            return
        with workers_for([course.experiment], self._workers, watch=watch) as pool:
            sent = dataclasses.replace(course, first=course.first.copy(), task=course.experiment.spare_task)
            pending = [pool.submit(follow, sent, stretch) for stretch in others]
            try:
                first.complete()
                for stretch, future in zip(others, pending, strict=True):
                    self._take(future)
                    if watch and not pool.watched:
                        watch(len(stretch))
            except signals.Stopped:
                assert course.folder
                Progress(course.folder, range(1)).stop_file.touch()
                futures.wait([future for future in pending if not future.cancel()])
                raise

    def _take(self, future: "futures.Future[Outcome]") -> None:
        while not futures.wait([future], timeout=0.1).done:
            if self._is_signalled():
                raise signals.Stopped
        self._outcomes.append(outcome := result_of(future))
        if outcome.error:
            raise outcome.error


def _stretches(runs: int, most: int) -> list[range]:
    """Of the runs after the first."""
    edges = sorted({1 + (runs - 1) * k // most for k in range(most + 1)})
    return [range(*ends) for ends in itertools.pairwise(edges)]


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
