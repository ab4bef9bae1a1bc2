"""Taking a stretch of `train`'s runs to their goal: slice by slice, with callbacks, evaluations and saves between."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tdlambda.core.errors import DivergenceError
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.reopening import load_like
from tdlambda.tasks import Task
from tdlambda.training import defaults, evaluation, signals
from tdlambda.training.budget import NEVER, Budget, Counts
from tdlambda.training.experiment import Experiment
from tdlambda.training.progress import BEST, Progress, run_of
from tdlambda.training.records import EVALUATION, Records
from tdlambda.training.result import Result
from tdlambda.training.runner import Runner, Watcher, counted_from, stopped_at


@dataclasses.dataclass
class Course:
    """All that one call of `train` asks for. It travels to the workers."""

    first: OnlineLearner  # with which run 0 starts
    experiment: Experiment | None  # which gives the learners of the others
    task: Task
    budget: Budget
    seed: int
    callback: Callable[[Result], Any] | None = None
    evaluate_every: int | None = None
    evaluation_episodes: int = 10
    evaluation_task: Task | None = None
    keep_learners: bool = False
    folder: Path | None = None
    origin: Counts | None = None  # from which the budget counts; by default, where it began for the first learner

    @property
    def takes_runs_singly(self) -> bool:
        return bool(self.callback or self.evaluate_every or self.keep_learners)


@dataclasses.dataclass
class Outcome:
    """What a stretch has given so far. `learners` has run 0's, and the others' if they are kept."""

    records: Records = dataclasses.field(default_factory=Records)
    learners: dict[int, OnlineLearner] = dataclasses.field(default_factory=dict)
    best: OnlineLearner | None = None
    error: BaseException | None = None


def follow(course: Course, runs: range, watch: Watcher | None = None) -> Outcome:
    """For a worker, whose divergence or stop comes back with its records."""
    outcome = Outcome()
    try:
        with signals.deferred() as is_signalled:
            Stretch(course, runs, outcome, watch, is_signalled).complete()
    except (DivergenceError, signals.Stopped, SystemExit) as error:
        outcome.error = error
    return outcome


class Stretch:
    def __init__(
        self,
        course: Course,
        runs: range,
        outcome: Outcome,
        watch: Watcher | None,
        is_signalled: Callable[[], bool],
        after_save: Callable[[], None] = lambda: None,
    ) -> None:
        self._course, self._runs, self._outcome, self._records = course, runs, outcome, outcome.records
        self._watch, self._is_signalled, self._after_save = watch or (lambda done: None), is_signalled, after_save
        self._progress = Progress(course.folder, runs) if course.folder else None

    def complete(self) -> None:
        for learner, task, runs, is_stored in self._starts():
            purpose: Any = (
                "resumable" if self._progress or runs[0] == 0 or self._course.takes_runs_singly else "learning"
            )
            with Runner(learner, task, self._course.budget, self._course.seed, runs, purpose) as runner:
                self._position(runner, is_stored)
                if runs[0] == 0 or self._course.keep_learners:
                    self._outcome.learners[runs[0]] = learner
                self._finish(runner, is_last=runs[-1] == self._runs[-1])

    def _starts(self) -> Iterator[tuple[OnlineLearner, Task, range, bool]]:
        """Each learner with its task and its runs, and whether it comes from the folder."""
        course, experiment, runs = self._course, self._course.experiment, self._runs
        task = experiment.spare_task if experiment and runs[0] else course.task  # run 0 has the user's own object
        if self._progress and (stored := self._progress.load(course.first, self._records)):
            run = run_of(stored, runs[0])
            self._recall_finished(self._progress, range(runs[0], run))
            yield self._renewed(stored, course.origin or counted_from(stored)), task, range(run, run + 1), True
            runs = range(run + 1, runs.stop)
        elif runs[0] == 0:
            yield self._renewed(course.first, course.origin or stopped_at(course.first)), task, runs, False
            return
        for learner, batch in experiment.batches(runs, course.takes_runs_singly) if experiment else ():
            yield learner, task, batch, False

    def _renewed(self, learner: OnlineLearner, origin: Counts) -> OnlineLearner:
        goal, now, budget = self._course.budget.goal(origin), stopped_at(learner), self._course.budget
        steps, episodes = budget.steps and goal.steps - now.steps, budget.episodes and goal.episodes - now.episodes
        return learner if now.has_reached(goal) else defaults.still_exploring(learner, episodes, steps)

    def _recall_finished(self, progress: Progress, runs: range) -> None:
        self._watch(len(runs))
        for run in runs if self._course.keep_learners else ():
            self._outcome.learners[run] = load_like(progress.final_checkpoint(run), self._course.first)
        if self._runs[0] == 0 and (progress.folder / BEST).exists():
            self._outcome.best = load_like(progress.folder / BEST, self._course.first)

    def _position(self, runner: Runner, is_stored: bool) -> None:
        """Put the run where its learner stopped, if that can be done, and say so if not."""
        learner, name = runner.learner, runner.task.name
        origin = self._course.origin or counted_from(learner)
        if not learner._bookmark:
            learner.end_episode()
        elif difference := runner.task_difference():
            if is_stored:
                raise ValueError(
                    f"{self._course.folder} holds a run on a task other than this {name}: {difference}. "
                    "Choose another folder; to train that learner on this task, start from its checkpoint"
                )
            runner.start_afresh()
            _say(f"the task {name} differs from the one that the learner stopped on: {difference}")
        elif obstacle := runner.resume():
            _say(f"the episode that was under way on {name} cannot go on, since {obstacle}")
        if is_stored:
            runner.count_from(origin)
        self._watch(runner.runs_done())

    def _finish(self, runner: Runner, is_last: bool) -> None:
        course, learner, progress = self._course, runner.learner, self._progress
        learner._live_bookmark = runner.bookmark
        try:
            stop = (self._owes_evaluation(runner) and self._at_pause(runner)) or runner.counts.has_reached(runner.goal)
            while not stop:
                for done in runner.slices(self._records, until=(pause := self._next_pause(runner))):
                    if runner.counts.steps < pause:  # or a save would skip what is due at this step
                        self._save_if_due(runner.learner)
                    self._watch(done)
                stop = self._at_pause(runner) or runner.counts.has_reached(runner.goal)
        finally:
            learner._live_bookmark = None
            if runner.purpose == "resumable":
                learner._bookmark = runner.bookmark()
        if progress and course.keep_learners:
            learner.save(progress.final_checkpoint(runner.runs[0]))
        if progress and is_last:
            progress.save(learner, self._records)

    def _save_if_due(self, learner: OnlineLearner) -> None:
        if progress := self._progress:
            stopping = self._is_signalled() or progress.stop_file.exists()
            if stopping or progress.is_due:
                progress.save(learner, self._records)
                if stopping:
                    raise signals.Stopped
                self._after_save()

    def _owes_evaluation(self, runner: Runner) -> bool:
        """Whether the folder's run was saved in the middle of one."""
        every, step = self._course.evaluate_every, runner.counts.steps
        if not (self._progress and every and step > runner.origin.steps and step % every == 0):
            return False
        return step not in self._records.of_run(int(runner.at["run"])).table("evaluations")["step"]

    def _next_pause(self, runner: Runner) -> int:
        course, step = self._course, runner.counts.steps
        interval = step + max(1, course.budget.interval - int(runner.at["tally_steps"])) if course.callback else NEVER
        return min(
            interval, (step // course.evaluate_every + 1) * course.evaluate_every if course.evaluate_every else NEVER
        )

    def _at_pause(self, runner: Runner) -> bool:
        """Whether the callback stops the run."""
        course, stop = self._course, False
        if course.evaluate_every and runner.counts.steps % course.evaluate_every == 0:
            self._evaluate(runner)
        if course.callback and runner.at["tally_steps"] == 0:
            try:
                with runner.learner._random_numbers_kept():
                    stop = bool(course.callback(self._result_so_far(runner)))
            except BaseException:
                if self._progress:
                    self._progress.save(runner.learner, self._records)
                raise
        if not (stop or runner.counts.has_reached(runner.goal)):
            self._save_if_due(runner.learner)
        return stop

    def _result_so_far(self, runner: Runner) -> Result:
        records, by_steps = self._records.of_run(int(runner.at["run"])), bool(runner.budget.steps)
        return Result(records, runner.learner, runner.task, by_steps, best=self._outcome.best)

    def _evaluate(self, runner: Runner) -> None:
        course, run, copy = self._course, int(runner.at["run"]), runner.learner.copy()
        assert course.evaluation_task
        task, episodes = course.evaluation_task, course.evaluation_episodes
        rows = evaluation.play(copy, task, episodes, course.seed, None, True, lambda: self._save_if_due(copy)).episodes
        means = (rows[name].mean() for name in ("steps", "total_reward", "rms_error"))
        self._records.parts["evaluations"].append(np.array([(run, runner.counts.steps, len(rows), *means)], EVALUATION))
        table = self._records.table("evaluations")
        scores = table["total_reward"] if runner.task.spaces.controlled else -table["rms_error"]
        if self._runs[0] == 0 and scores[-1] >= scores.max():
            self._outcome.best = copy
            if course.folder:
                copy.save(course.folder / BEST)


def _say(what: str) -> None:
    warnings.warn(f"{what}. Training goes on from a new episode", RuntimeWarning, stacklevel=2)
