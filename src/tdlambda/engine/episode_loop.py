"""The compiled loop behind `train`: act, step the task, learn and keep the score, run after run."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.ops import op
from tdlambda.core import status
from tdlambda.engine.state import LearnerState
from tdlambda.engine.step import Operations
from tdlambda.families.transition import Transition
from tdlambda.features.base import SPARE_SLOT, Encoding
from tdlambda.numerics.arrays import copy
from tdlambda.numerics.random import stream
from tdlambda.tasks.base import Dynamics

# Where a run stands: its counts, and those of the current episode and of the current interval of the curve.
_COUNTS = ("seed", "run", "slot", "step", "episode", "length", "tally_steps", "tally_episodes")
POSITION = np.dtype(
    [*((name, np.int64) for name in _COUNTS), ("total", float), ("tally", float), ("started", bool), ("over", bool)],
    align=True,
)

_LIMITS = ("last_step", "last_episode", "last_run", "max_steps", "interval")
LIMITS = np.dtype([*((name, np.int64) for name in (*_LIMITS, "episodes", "intervals")), ("learning", bool)], align=True)

EPISODE = np.dtype([("run", int), ("episode", int), ("steps", int), ("total_reward", float), ("rms_error", float)])
INTERVAL = np.dtype(
    [("run", int), ("step", int), ("steps", int), ("episodes", int), ("total_reward", float), ("rms_error", float)]
)


class RunState(NamedTuple):
    position: np.ndarray  # setting its `over` makes the loop go on to the next run
    obs: np.ndarray  # the two slots, and the spare
    actions: np.ndarray
    rng: Any
    learner: np.ndarray  # the learner's packed state, and a copy of how it starts; empty for a single run
    first_learner: np.ndarray


class Recorder(NamedTuple):
    limits: np.ndarray  # with how many rows of the two tables are filled
    episodes: np.ndarray
    intervals: np.ndarray
    errors: np.ndarray  # [2, row]: the squared errors that go with those two, with a lane for each setting
    survived: np.ndarray  # for each run, counted back from the last: the steps that each lane took before diverging
    truth: Any  # for each state its true value and its weight in the error, or None


def episode_loop(operations: Operations, dynamics: Dynamics, squared_error: Callable[..., Any]) -> Callable[..., Any]:
    (encode, view, absorb, _, _), (reset, step), behaviour = operations.encoding, dynamics, operations.behaviour
    learn, is_full, signals_at, reseed = operations.learn, operations.is_full, operations.signals_at, behaviour.reseed
    choose_before, choose_after = behaviour.choose_before_learning, behaviour.choose_after_learning
    allows_score, report_survival = operations.guard.allows_score, operations.guard.report

    def play(s: LearnerState, world: Any, run: RunState, recorder: Recorder, events: int) -> tuple[int, int]:
        """Take up to `events` resets and steps. Returns the status, and the next action (-1 to reset)."""
        at, outcome = run.position[0], status.OK
        while events > 0 and outcome == status.OK:
            if at.over:
                _start_next_run(run)
            outcome, events = play_run(s, world, run, recorder, events)
        return outcome, int(run.actions[at.slot, 0]) if at.started else -1

    @op
    def play_run(s: LearnerState, world: Any, run: RunState, recorder: Recorder, events: int) -> tuple[int, int]:
        """Until the run is over at the latest. Returns the status, and how many events are left."""
        assume_no_overlap()
        at, limits = run.position[0], recorder.limits[0]
        while events > 0 and not at.over:
            events -= 1
            if is_full(s.rule, 0):
                return status.HISTORY_FULL, events
            slot, next_slot, stepping = at.slot, 1 - at.slot, at.started
            obs, next_obs = run.obs[np.uintp(slot)], run.obs[np.uintp(next_slot)]
            action, next_action = run.actions[np.uintp(slot)], run.actions[np.uintp(next_slot)]
            reward, terminated, truncated, rho = 0.0, False, False, 1.0
            if stepping:
                reward, terminated, truncated, rho = step(world, run.rng, obs, action, next_obs)
                truncated |= at.length + 1 >= limits.max_steps
            else:  # a stream for each episode, so that settings meet the same starts however they behave
                run.rng.state[0] = stream(at.seed, at.run, at.episode + 1)
                if at.step == 0:
                    reseed(s.policy, stream(at.seed, at.run, 0))
                reset(world, run.rng, next_obs)
            ended = terminated | truncated
            if terminated:
                next_obs, next_slot = obs, slot
            elif not encode(s.features, next_obs, next_slot):
                return status.BAD_NEXT_OBS, events
            elif limits.learning:
                absorb(s.features, next_obs, next_slot)

            x_next = view(s.features, next_obs, next_slot)
            following = 0 if terminated else choose_before(s, x_next, next_action, not limits.learning)
            if stepping and limits.learning:
                gamma_next, lam_next, interest = signals_at(s, obs, next_obs, following)
                transition = Transition(
                    x=view(s.features, obs, slot), x_next=x_next, reward=reward, gamma_next=gamma_next,
                    lam_next=lam_next, terminated=terminated, truncated=truncated, rho=rho, interest=interest,
                    obs=obs, next_obs=next_obs, action=action, next_action=following, just_chosen=True,
                )  # fmt: skip
                outcome = learn(s, transition)[0]
                if outcome:
                    return outcome, events
            if not ended:
                choose_after(s, x_next, next_action, not limits.learning)
            at.slot, at.started = 1 - slot, not ended
            if not stepping:
                continue

            at.step, at.length, at.tally_steps = at.step + 1, at.length + 1, at.tally_steps + 1
            at.total, at.tally = at.total + reward, at.tally + reward
            due = at.tally_steps >= limits.interval
            if ended or due:
                error = squared_error(s, recorder.truth, run.obs[SPARE_SLOT])
                if not allows_score(error):
                    return status.DIVERGED, events
                _record(at, recorder, ended, due, error)
            elif at.step < limits.last_step:
                continue
            if at.step >= limits.last_step or at.episode >= limits.last_episode:
                report_survival(s.rule.numbers(), recorder.survived, max(0, limits.last_run - at.run))
                if at.run >= limits.last_run:
                    return status.FINISHED, events
                at.over = True
            if max(limits.episodes, limits.intervals) == len(recorder.episodes):
                return status.RECORDS_FULL, events
        return status.OK, events

    return play


@op
def _start_next_run(run: RunState) -> None:
    at = run.position[0]
    copy(run.learner, run.first_learner)
    at.run += 1
    at.step = at.episode = at.length = at.tally_steps = at.tally_episodes = 0
    at.total = at.tally = 0.0
    at.started = at.over = False


@op
def _record(at: Any, recorder: Recorder, ended: bool, due: bool, error: Any) -> None:
    filled = recorder.limits[0]
    if ended:
        row = recorder.episodes[filled.episodes]
        row.run, row.episode, row.steps, row.total_reward = at.run, at.episode, at.length, at.total
        recorder.errors[0, filled.episodes] = error
        filled.episodes += 1
        at.episode, at.tally_episodes, at.length, at.total = at.episode + 1, at.tally_episodes + 1, 0, 0.0
    if due:
        line = recorder.intervals[filled.intervals]
        line.run, line.step, line.steps, line.episodes = at.run, at.step, at.tally_steps, at.tally_episodes
        line.total_reward, recorder.errors[1, filled.intervals] = at.tally, error
        filled.intervals += 1
        at.tally_steps, at.tally_episodes, at.tally = 0, 0, 0.0


@functools.cache
def scoring(encoding: Encoding, unit: Callable[..., Any]) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    @op
    def squared_error(s: LearnerState, truth: np.ndarray, probe: np.ndarray) -> Any:
        """Of the learned values against the true ones; NaN if the features refuse a state."""
        error = 0.0
        for state in range(len(truth)):
            probe[0] = state
            if not encode(s.features, probe, SPARE_SLOT):
                return error + np.nan
            miss = s.rule.store.value(0, view(s.features, probe, SPARE_SLOT)) * unit(s.rule.numbers()) - truth[state, 0]
            error += truth[state, 1] * miss * miss
        return error

    return squared_error


def recalling(encoding: Encoding, recall: Callable[..., Any]) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    def take_up(s: LearnerState, obs: np.ndarray, slot: int) -> None:
        """Redo the scratch work that the loop had done on the observation at which a run was stopped."""
        encode(s.features, obs, slot)
        recall(s, view(s.features, obs, slot))

    return take_up
