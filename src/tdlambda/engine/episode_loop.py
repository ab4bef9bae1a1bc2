"""The compiled loop behind `train`: act, step the task, learn and keep the score, run after run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.ops import op
from tdlambda.core import status
from tdlambda.engine.scoring import TD_SQUARES, Scorer
from tdlambda.engine.state import LearnerState
from tdlambda.engine.step import Operations
from tdlambda.families.transition import Transition
from tdlambda.features.base import SPARE_SLOT, Encoding
from tdlambda.numerics.arrays import copy, fill
from tdlambda.numerics.random import stream
from tdlambda.tasks.base import Dynamics

# Where a run stands: its counts, and those of the current episode and of the current interval of the curve.
_COUNTS = ("seed", "run", "slot", "step", "episode", "length", "tally_steps", "tally_episodes")
POSITION = np.dtype(
    [*((name, np.int64) for name in _COUNTS), ("total", float), ("tally", float), ("started", bool), ("over", bool)],
    align=True,
)

_LIMITS = ("last_step", "last_episode", "last_run", "max_steps", "interval")
LIMITS = np.dtype(
    [*((name, np.int64) for name in (*_LIMITS, "episodes", "intervals")), ("learning", bool), ("greedy", bool)],
    align=True,
)

EPISODE = np.dtype([("run", int), ("episode", int), ("steps", int), ("total_reward", float), ("rms_error", float)])
INTERVAL = np.dtype(
    [
        ("run", int),
        ("step", int),
        ("steps", int),
        ("episodes", int),
        ("total_reward", float),
        ("rms_error", float),
        ("rms_td_error", float),
    ]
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
    errors: np.ndarray  # [3, row]: the squared errors of those two, and the intervals' TD errors; a lane a setting
    sums: np.ndarray  # from which those are worked out
    survived: np.ndarray  # for each run, counted back from the last: the steps that each lane took before diverging
    truth: Any  # for `against_truth`, or None


def episode_loop(operations: Operations, dynamics: Dynamics, scorer: Scorer) -> Callable[..., Any]:
    (encode, view, absorb, _, _), (reset, step, mask_in), behaviour = (
        operations.encoding,
        dynamics,
        operations.behaviour,
    )
    learn, is_full, signals_at, reseed = operations.learn, operations.is_full, operations.signals_at, behaviour.reseed
    choose_before, choose_after = behaviour.choose_before_learning, behaviour.choose_after_learning
    allows_score, report_survival = operations.guard.allows_score, operations.guard.report
    (squared_errors, follow, watch), move_masks_on = scorer, behaviour.move_masks_on

    def play(pinned: Any, events: int) -> tuple[int, int]:
        """Take up to `events` resets and steps. Returns the status, and the next action (-1 to reset)."""
        s, world, run, recorder = pinned[0]
        at, outcome = run.position[0], status.OK
        while events > 0 and outcome == status.OK:
            if at.over:
                _start_next_run(run, recorder)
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

            if move_masks_on(s.policy, mask_in(world)) and not ended:
                return status.BAD_MASK, events
            x_next = view(s.features, next_obs, next_slot)
            following = 0 if terminated else choose_before(s, x_next, next_action, limits.greedy)
            if stepping:
                gamma_next, lam_next, interest = signals_at(s, obs, next_obs, following)
                transition = Transition(
                    x=view(s.features, obs, slot), x_next=x_next, reward=reward, gamma_next=gamma_next,
                    lam_next=lam_next, terminated=terminated, truncated=truncated, rho=rho, interest=interest,
                    obs=obs, next_obs=next_obs, action=action, next_action=following, just_chosen=True,
                )  # fmt: skip
                if limits.learning:
                    outcome, value, delta = learn(s, transition)
                    if outcome:
                        return outcome, events
                    recorder.sums[TD_SQUARES] += delta * delta
                    follow(recorder.sums, transition, value, delta)
                else:
                    watch(s, recorder.sums, transition)
            if not ended:
                choose_after(s, x_next, next_action, limits.greedy)
            at.slot, at.started = 1 - slot, not ended
            if not stepping:
                continue

            at.step, at.length, at.tally_steps = at.step + 1, at.length + 1, at.tally_steps + 1
            at.total, at.tally = at.total + reward, at.tally + reward
            due = at.tally_steps >= limits.interval
            if ended or due:
                errors = squared_errors(s, recorder.sums, recorder.truth, run.obs[SPARE_SLOT], at, ended, due)
                if not allows_score(errors[0]):
                    return status.DIVERGED, events
                _record(at, recorder, ended, due, errors)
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
def _start_next_run(run: RunState, recorder: Recorder) -> None:
    at = run.position[0]
    copy(run.learner, run.first_learner)
    fill(recorder.sums, 0.0)
    at.run += 1
    at.step = at.episode = at.length = at.tally_steps = at.tally_episodes = 0
    at.total = at.tally = 0.0
    at.started = at.over = False


@op
def _record(at: Any, recorder: Recorder, ended: bool, due: bool, errors: Any) -> None:
    filled = recorder.limits[0]
    if ended:
        row = recorder.episodes[filled.episodes]
        row.run, row.episode, row.steps, row.total_reward = at.run, at.episode, at.length, at.total
        recorder.errors[0, filled.episodes] = errors[0]
        filled.episodes += 1
        at.episode, at.tally_episodes, at.length, at.total = at.episode + 1, at.tally_episodes + 1, 0, 0.0
    if due:
        line = recorder.intervals[filled.intervals]
        line.run, line.step, line.steps, line.episodes = at.run, at.step, at.tally_steps, at.tally_episodes
        line.total_reward, recorder.errors[1, filled.intervals] = at.tally, errors[1]
        recorder.errors[2, filled.intervals] = recorder.sums[TD_SQUARES] / at.tally_steps
        recorder.sums[TD_SQUARES] = 0.0
        filled.intervals += 1
        at.tally_steps, at.tally_episodes, at.tally = 0, 0, 0.0


def recalling(encoding: Encoding, recall: Callable[..., Any]) -> Callable[..., Any]:
    encode, view = encoding.encode, encoding.view

    def take_up(s: LearnerState, obs: np.ndarray, slot: int) -> None:
        """Redo the scratch work that the loop had done on the observation at which a run was stopped."""
        encode(s.features, obs, slot)
        recall(s, view(s.features, obs, slot))

    return take_up
