"""Driving the episode loop in slices, and collecting what it records."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.lanes import allocate, floats
from tdlambda.compiler.pinned import pinned
from tdlambda.core import status
from tdlambda.core.errors import DivergenceError
from tdlambda.core.pacing import Pace
from tdlambda.engine import episode_loop, scoring
from tdlambda.engine.episode_loop import EPISODE, INTERVAL, LIMITS, POSITION, Recorder, RunState
from tdlambda.engine.state import masked, packed
from tdlambda.families.masks import NEXT, new_masks
from tdlambda.features.base import SPARE_SLOT
from tdlambda.learners.online import OnlineLearner
from tdlambda.memory.stored import fill_from
from tdlambda.numerics.random import Random
from tdlambda.tasks import Task
from tdlambda.training.budget import NEVER, Budget, Counts
from tdlambda.training.clipping import ClippingWatch
from tdlambda.training.records import Records

_TABLE_LENGTH = 4096
_LASTING = ("seed", "run", "step", "episode", "length", "tally_steps", "tally_episodes", "total", "tally", "started")
_NOTHING = np.zeros(0, np.uint64)

# Told, after each slice, how many runs have been done since the last call. It may raise to stop the work.
Watcher = Callable[[float], None]
# Learning, with or without what a checkpoint needs; or playing, with or without exploration.
Purpose = Literal["resumable", "learning", "greedy", "exploring"]


def _identity(task: Task) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(json.dumps(task.identity()).encode()).digest(), np.uint8)


def stopped_on(learner: OnlineLearner, task: Task) -> bool:
    """Whether `train` left the learner on a task of this name or description."""
    return bool(learner._bookmark) and np.array_equal(learner._bookmark["task"], _identity(task))


def stopped_at(learner: OnlineLearner) -> Counts:
    return Counts(*(int(learner._bookmark[name][0]) for name in ("step", "episode"))) if learner._bookmark else Counts()


def counted_from(learner: OnlineLearner) -> Counts:
    """Where the budget of the call that last trained it began."""
    return Counts(*learner._bookmark.get("origin", np.zeros(2, int)).tolist())


class Runner:
    """Runs `learner` on `task`, once for each number in `runs`, each time from the learner's present state.

    It is a context manager, which closes what it made for the task.
    """

    def __init__(
        self, learner: OnlineLearner, task: Task, budget: Budget, seed: int, runs: range, purpose: Purpose = "learning"
    ) -> None:
        self.learner, self.task, self.budget, self.runs, self.purpose = learner, task, budget, runs, purpose
        engine, settings = learner._engine, learner._settings
        position = np.zeros(1, POSITION)
        position["seed"], position["run"] = seed, runs[0]
        obs = np.zeros((SPARE_SLOT + 1, task.spaces.width), settings.features.obs_dtype)
        actions, rng = np.zeros((2, settings.action_width)), Random(np.zeros(1, np.uint64))
        self.state, self.at = RunState(position, obs, actions, rng, _NOTHING, _NOTHING), position[0]
        if settings.features.obs_width is None:
            engine.make_room(task.spaces.width)
        if len(runs) > 1:
            engine.state, block = packed(engine.state)
            self.state = self.state._replace(learner=block, first_learner=block.copy())

        learning, final_run = purpose in ("resumable", "learning"), runs[-1] if len(runs) > 1 else 0
        limits = (0, 0, final_run, task.max_steps or NEVER, budget.interval, 0, 0, learning, purpose == "greedy")
        tables = np.empty(_TABLE_LENGTH, EPISODE), np.empty(_TABLE_LENGTH, INTERVAL)
        shapes = (3, _TABLE_LENGTH), (scoring.SUMS,), (len(runs) * engine.lanes,)
        truth = task.truth(settings.gamma) if task.knows_true_values else None
        scores = (allocate(shape, engine.lanes) for shape in shapes)
        self.recorder = Recorder(np.array([limits], LIMITS), *tables, *scores, truth)  # type: ignore[call-arg]
        self.origin, self.goal = Counts(), budget.goal(Counts())
        self._masks, self._loops = new_masks(settings.outputs), dict[bool, Callable[..., Any]]()
        self._dynamics, self._world = task.compile()
        self.driver = task.driver(self._world, self.state, learner._layout, purpose == "resumable")
        self._clipping = ClippingWatch(settings.features, task) if learning and runs[0] == 0 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.driver.close()

    @property
    def counts(self) -> Counts:
        return Counts(int(self.at["step"]), int(self.at["episode"]))

    def count_from(self, origin: Counts) -> None:
        self.origin, self.goal = origin, self.budget.goal(origin)

    def run(self, *records: Records, keep_going: bool = False, watch: Watcher | None = None) -> None:
        """To the end, and close. With `keep_going`, divergence is only noted."""
        with self:
            for done in self.slices(*records, keep_going=keep_going):
                if watch:
                    watch(done)
            if len(self.recorder.survived):
                self._note_diverged_lanes(records)

    def slices(self, *records: Records, keep_going: bool = False, until: int = NEVER) -> Iterator[float]:
        """Go on to the goal, or to step `until`, adding to the `records` of each lane.

        It yields the runs done since it last did, at moments when the run can be bookmarked.
        """
        limits, pace, outcome = self.recorder.limits[0], Pace(self.driver.first_slice), status.OK
        limits["last_step"], limits["last_episode"] = min(self.goal.steps, until), self.goal.episodes
        reported, clipping = self.runs_done(), self._clipping
        while outcome != status.FINISHED:
            looking = clipping is not None and clipping.is_looking
            try:
                outcome = self.driver.drive(self._stepper, ClippingWatch.STRIDE if looking else pace.next())
            finally:
                self._collect(records)
            if outcome == status.HISTORY_FULL:
                self.learner._engine.make_room()
            elif outcome not in (status.OK, status.FINISHED, status.RECORDS_FULL):
                outcome = self._fail(outcome, records[0], keep_going)
            if self.driver.is_ahead and outcome != status.FINISHED:
                continue
            if clipping and looking and self.at["started"]:
                clipping.see(self.state.obs[self.at["slot"]])
            done = len(self.runs) if outcome == status.FINISHED and until >= self.goal.steps else self.runs_done()
            yield done - reported
            reported = done
        if clipping and clipping.is_looking and self.counts.has_reached(self.goal):
            clipping.conclude()

    def _stepper(self) -> Callable[[int], Any]:
        engine = self.learner._engine
        state = masked(engine.state, self._masks) if self.driver.masked else engine.state
        inputs = pinned((state, self._world, self.state, self.recorder))
        if self.driver.masked not in self._loops:
            pieces = engine.operations, self._dynamics, self._scorer()
            self._loops[self.driver.masked] = specialise(episode_loop.episode_loop, pieces, inputs, 0)
        return functools.partial(self._loops[self.driver.masked], inputs)

    def _scorer(self) -> scoring.Scorer:
        operations = self.learner._engine.operations
        if self.task.knows_true_values:
            return scoring.against_truth(operations.encoding, operations.worth)
        return scoring.Scorer() if self.task.spaces.controlled else scoring.against_returns(operations.worth)

    def _fail(self, outcome: int, records: Records, keep_going: bool) -> int:
        run, step = int(self.at["run"]), int(self.at["step"])
        try:
            observations = {"the observation": self.state.obs[1 - self.at["slot"]]}
            self.learner._refuse(outcome, observations, {}, f"{self.task.name}, run {run}, step {step}: ")
        except DivergenceError:
            records.diverged[run] = step
            if not keep_going:
                raise
        if len(self.runs) == 1 or run == self.runs[-1]:
            return status.FINISHED
        self.at["over"] = True
        return status.OK

    def runs_done(self) -> float:
        steps, episodes = self.at["step"] - self.origin.steps, self.at["episode"] - self.origin.episodes
        share = max(steps / (self.budget.steps or NEVER), episodes / (self.budget.episodes or NEVER))
        return float((self.at["run"] - self.runs[0]) * (len(self.runs) > 1) + share)

    def _collect(self, lanes: Sequence[Records]) -> None:
        filled, squares = self.recorder.limits[0], floats(self.recorder.errors)
        for name, own, columns in _SCORED:
            table, count = getattr(self.recorder, own), filled[own]
            if count:
                written = table[:count].view(np.uint8)
                errors = {column: np.sqrt(squares[row, :count]) for column, row in columns.items()}
                for lane, records in enumerate(lanes):
                    part = written.copy().view(table.dtype)
                    for column, values in errors.items():
                        part[column] = values[:, lane]
                    records.parts[name].append(part)
                filled[own] = 0

    def _note_diverged_lanes(self, lanes: Sequence[Records]) -> None:
        steps = self.budget.steps
        if not steps:
            episodes = lanes[0].episodes[-len(self.runs) * (self.budget.episodes or 0) :]
            steps = episodes["steps"].reshape(len(self.runs), -1).sum(axis=1)
        for records, survived in zip(lanes, floats(self.recorder.survived)[::-1].T, strict=False):
            records.diverged |= {self.runs[k]: int(survived[k]) for k in np.flatnonzero(survived < steps).tolist()}

    # Stopping, and carrying on.

    def bookmark(self) -> dict[str, np.ndarray]:
        """What the learner needs to carry on from here."""
        lasting = self._lasting() | self._later_additions()
        own = {name: array.copy() for name, array in lasting.items()}
        return own | self.driver.notes() | {"task": _identity(self.task), "origin": np.array(self.origin)}

    def _lasting(self) -> dict[str, np.ndarray]:
        """Views, by their stored names."""
        run, slot = self.state, self.at["slot"]
        counts = {name: run.position[name] for name in _LASTING}
        return counts | {"obs": run.obs[slot], "action": run.actions[slot], "random": run.rng.state}

    def _later_additions(self) -> dict[str, np.ndarray]:
        """Those that checkpoints have had since format 3."""
        return {"sums": self.recorder.sums} | ({"mask": self._masks.rows[NEXT]} if self.driver.masked else {})

    def task_difference(self) -> str | None:
        """How the task differs from the one that the learner stopped on. Ask once, and before `resume`."""
        if not stopped_on(self.learner, self.task):
            return "it has another name or other settings"
        return self.driver.difference_from(self.learner._bookmark)

    def start_afresh(self) -> None:
        """With a learner that has been elsewhere."""
        self.driver.adopt(self.learner._bookmark)
        self.learner.end_episode()

    def resume(self) -> str | None:
        """Take up the learner's bookmark. If its episode cannot go on, a new one starts, and this says why."""
        bookmark, self.learner._bookmark = self.learner._bookmark, {}
        fill_from(bookmark, self._lasting())
        self.count_from(self.counts)
        self._clipping, obstacle = None, self.driver.replay(bookmark)
        fill_from(bookmark, {name: view for name, view in self._later_additions().items() if name in bookmark})
        if not self.at["started"]:
            return None
        if obstacle:
            self.at["started"], self.at["length"], self.at["total"] = False, 0, 0.0
            scoring.forget_episode(self.recorder.sums)
            self.learner.end_episode()
            return obstacle
        engine, slot = self.learner._engine, int(self.at["slot"])
        pieces = engine.operations.encoding, engine.operations.behaviour.recall
        arguments = engine.state, self.state.obs[slot], slot
        specialise(episode_loop.recalling, pieces, *arguments)(*arguments)
        return None


# For each table, its name in the recorder, and the row of the recorder's squared errors for each of its columns.
_SCORED = ("episodes", "episodes", {"rms_error": 0}), ("curve", "intervals", {"rms_error": 1, "rms_td_error": 2})
