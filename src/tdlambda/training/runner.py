"""Driving the episode loop in slices, and collecting what it records."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.lanes import allocate, floats
from tdlambda.compiler.ops import nothing
from tdlambda.core import status
from tdlambda.core.errors import DivergenceError
from tdlambda.core.pacing import Pace
from tdlambda.engine import episode_loop
from tdlambda.engine.episode_loop import EPISODE, INTERVAL, LIMITS, POSITION, Recorder, RunState
from tdlambda.engine.state import packed
from tdlambda.features.base import SPARE_SLOT
from tdlambda.learners.learner import Learner
from tdlambda.memory.stored import fill_from
from tdlambda.numerics.random import Random
from tdlambda.tasks import Task
from tdlambda.training.records import Records

_NEVER = 2**62
_TABLE_LENGTH = 4096
_LASTING = ("seed", "run", "step", "episode", "length", "tally_steps", "tally_episodes", "total", "tally", "started")
_NOTHING = np.zeros(0, np.uint64)

# Told, after each slice, how many runs have been done since the last call. It may raise to stop the work.
Watcher = Callable[[float], None]


@dataclasses.dataclass(frozen=True)
class Budget:
    """A run stops at whichever limit comes first. The curve gets a row every `interval` steps."""

    episodes: int | None
    steps: int | None
    interval: int


def _identity(task: Task) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(json.dumps(task.identity()).encode()).digest(), np.uint8)


def stopped_on(learner: Learner, task: Task) -> bool:
    """Whether `train` left the learner on this task, so that it can carry on from there."""
    return bool(learner._bookmark) and np.array_equal(learner._bookmark["task"], _identity(task))


class Runner:
    """Runs `learner` on `task`, once for each number in `runs`, each time from the learner's present state."""

    def __init__(
        self, learner: Learner, task: Task, budget: Budget, seed: int, runs: range, learning: bool = True
    ) -> None:
        self.learner, self.task, self.budget, self.runs = learner, task, budget, runs
        engine, settings = learner._engine, learner._settings
        position = np.zeros(1, POSITION)
        position["seed"], position["run"] = seed, runs[0]
        obs = np.zeros((SPARE_SLOT + 1, task.spaces.width), settings.features.obs_dtype)
        actions, rng = np.zeros((2, settings.action_width)), Random(np.zeros(1, np.uint64))
        self.state, self.at = RunState(position, obs, actions, rng, _NOTHING, _NOTHING), position[0]
        dynamics, self.world = task.compile()
        self.driver = task.driver(self.world, self.state)
        if not (learning and self._resume()):
            learner.end_episode()
        if settings.features.obs_width is None:
            engine.make_room(task.spaces.width)
        if len(runs) > 1:
            engine.state, block = packed(engine.state)
            self.state = self.state._replace(learner=block, first_learner=block.copy())

        self.start = int(self.at["step"]), int(self.at["episode"])
        last = self.start[0] + (budget.steps or _NEVER), self.start[1] + (budget.episodes or _NEVER)
        final_run = runs[-1] if len(runs) > 1 else 0
        limits = np.array([(*last, final_run, task.max_steps or _NEVER, budget.interval, 0, 0, learning)], LIMITS)
        tables = np.empty(_TABLE_LENGTH, EPISODE), np.empty(_TABLE_LENGTH, INTERVAL)
        scores = allocate((2, _TABLE_LENGTH), engine.lanes), allocate((len(runs) * engine.lanes,), engine.lanes)
        truth, score = None, nothing
        if task.knows_true_values:
            truth = task.truth(settings.gamma)
            score = episode_loop.scoring(engine.operations.encoding, engine.operations.unit)
        self.recorder = Recorder(limits, *tables, *scores, truth)
        self.loop = specialise(episode_loop.episode_loop, (engine.operations, dynamics, score), *self._loop_inputs, 0)

    @property
    def _loop_inputs(self) -> tuple[Any, ...]:
        return self.learner._engine.state, self.world, self.state, self.recorder

    def run(self, *records: Records, keep_going: bool = False, watch: Watcher | None = None) -> None:
        """Add to the `records` of each lane, even if interrupted. With `keep_going`, divergence is only noted."""
        pace, reported, outcome = Pace(), 0.0, status.OK
        try:
            while outcome != status.FINISHED:
                outcome = self.driver.drive(self.loop, self._loop_inputs, pace.next())
                if outcome == status.HISTORY_FULL:
                    self.learner._engine.make_room()
                elif outcome == status.RECORDS_FULL:
                    self._collect(records)
                elif outcome not in (status.OK, status.FINISHED):
                    outcome = self._fail(outcome, records[0], keep_going)
                if watch:
                    done = len(self.runs) if outcome == status.FINISHED else self._runs_done()
                    watch(done - reported)
                    reported = done
            if len(self.recorder.survived):
                self._note_diverged_lanes(records)
        finally:
            self._collect(records)
            self.driver.close()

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

    def _runs_done(self) -> float:
        steps, episodes = self.at["step"] - self.start[0], self.at["episode"] - self.start[1]
        share = max(steps / (self.budget.steps or _NEVER), episodes / (self.budget.episodes or _NEVER))
        return float((self.at["run"] - self.runs[0]) * (len(self.runs) > 1) + share)

    def _collect(self, lanes: Sequence[Records]) -> None:
        filled = self.recorder.limits[0]
        for k, name in enumerate(("episodes", "intervals")):
            table, count = getattr(self.recorder, name), filled[name]
            written, errors = table[:count].view(np.uint8), np.sqrt(floats(self.recorder.errors)[k, :count])
            for lane, records in enumerate(lanes if count else ()):
                part = written.copy().view(table.dtype)
                part["rms_error"] = errors[:, lane]
                (records.episode_parts, records.interval_parts)[k].append(part)
            filled[name] = 0

    def _note_diverged_lanes(self, lanes: Sequence[Records]) -> None:
        self._collect(lanes)
        steps = self.budget.steps
        if not steps:
            episodes = lanes[0].episodes[-len(self.runs) * (self.budget.episodes or 0) :]
            steps = episodes["steps"].reshape(len(self.runs), -1).sum(axis=1)
        for records, survived in zip(lanes, floats(self.recorder.survived)[::-1].T, strict=False):
            records.diverged |= {self.runs[k]: int(survived[k]) for k in np.flatnonzero(survived < steps).tolist()}

    def bookmark(self) -> None:
        """Leave with the learner what it takes to carry on from here."""
        self.learner._bookmark = self._lasting() | self.driver.notes() | {"task": _identity(self.task)}

    def _lasting(self) -> dict[str, np.ndarray]:
        """Views, by their stored names."""
        run, slot = self.state, self.at["slot"]
        counts = {name: run.position[name] for name in _LASTING}
        return counts | {"obs": run.obs[slot], "action": run.actions[slot], "random": run.rng.state}

    def _resume(self) -> bool:
        """Take up the learner's bookmark, if it is from this task. True if its episode can go on."""
        if not stopped_on(self.learner, self.task):
            return False
        fill_from(self.learner._bookmark, self._lasting())
        if not self.driver.replay(self.learner._bookmark):
            self.at["started"], self.at["length"], self.at["total"] = False, 0, 0.0
        if self.at["started"]:
            engine, slot = self.learner._engine, int(self.at["slot"])
            pieces = engine.operations.encoding, engine.operations.behaviour.recall
            arguments = engine.state, self.state.obs[slot], slot
            specialise(episode_loop.recalling, pieces, *arguments)(*arguments)
        return bool(self.at["started"])
