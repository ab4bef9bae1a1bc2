"""Stepping a Gymnasium environment between calls of the episode loop."""

import array
import contextlib
import functools
import random
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlambda.core import status
from tdlambda.spaces import observations
from tdlambda.spaces.actions import NumberedActions
from tdlambda.tasks.base import Driver, Stepper


class GymDriver(Driver):
    """Each reset and step is posted to the mailbox, and the loop then reads it."""

    first_slice = 1  # a step may take seconds

    def __init__(self, task: Any, mailbox: np.ndarray, run: Any, layout: observations.Layout | None) -> None:
        self.task, self.run, self.at = task, run, run.position[0]
        with contextlib.ExitStack() as stack:
            stack.enter_context(_global_generators_seeded(first_seed(self.at["seed"], self.at["run"])))
            self.env = task.make()
            stack.enter_context(_sole_use_of(self.env))
            if self.env is not task.env:
                stack.callback(self.env.close)
            self.close = stack.pop_all().close  # type: ignore[method-assign]
        self.inbox, self.mask = np.split(mailbox[3:], [task.spaces.width])
        self.post = _poster(self.env.observation_space, layout, self.inbox)
        self.post_outcome = functools.partial(struct.Struct("3d").pack_into, mailbox.data, 0)
        self.action_space = task.spaces.action_space
        self.mask_key = task.mask_key if self.action_space.numbers else None
        self.taken = array.array("d")  # the actions since `before_reset` last cleared them
        self.is_new = True

    def drive(self, stepper: Stepper, events: int) -> int:
        if self.is_new and not self.at["started"]:  # so that the loop is chosen knowing whether there are masks
            self.is_new, self.is_ahead = False, True
            self.post_reset(first_seed(self.at["seed"], self.at["run"]) if self.at["step"] == 0 else None)
            return status.OK
        advance, self.is_new = functools.partial(stepper(), 1), False
        if self.is_ahead:
            outcome = int(advance()[0])
            self.is_ahead = outcome == status.HISTORY_FULL
            return outcome
        self.is_ahead = True  # as it stays if the environment raises
        step, post, post_outcome, note = self.env.step, self.post, self.post_outcome, self.taken.append
        member, continuous = self.action_space.member, bool(self.action_space.bounds)
        first = self.action_space.start if isinstance(self.action_space, NumberedActions) else None
        key, masked, always = self.mask_key, self.masked, self.masked or callable(self.mask_key)
        quick_key = key if masked and first is not None else None  # for a mask that the loop alone checks
        put_mask, mask_shape = functools.partial(self.mask.__setitem__, ...), self.mask.shape
        action, outcome = int(self.run.actions[self.at["slot"], 0]) if self.at["started"] else -1, status.OK
        for _ in range(events):
            if not self.at["started"] if continuous else action < 0:
                self.post_reset(None)
            else:
                if continuous:
                    chosen = self.run.actions[self.at["slot"]]
                    self.taken.extend(chosen)
                    obs, reward, terminated, truncated, info = step(member(chosen))
                else:
                    note(action)
                    obs, reward, terminated, truncated, info = step(member(action) if first is None else action + first)
                try:
                    post(obs)
                    post_outcome(reward, terminated, truncated)
                except (struct.error, LookupError, TypeError, ValueError):
                    self._post_awkward(obs, reward, terminated, truncated)
                if always or (info and key in info):
                    if type(mask := info.get(quick_key)) is np.ndarray and mask.shape == mask_shape:
                        put_mask(mask)
                    else:
                        self.post_mask(info, terminated or truncated)
            if self.masked is not masked:
                return status.OK
            outcome, action = advance()
            if outcome:
                break
        self.is_ahead = outcome == status.HISTORY_FULL
        return int(outcome)

    def before_reset(self) -> None:
        del self.taken[:]

    def post_reset(self, seed: int | None) -> None:
        if isinstance(self.task.action_mask, str) and self.at["episode"] == 1 and not self.masked:
            raise ValueError(f"a whole episode of {self.task.name} had no {self.task.action_mask!r} in its info")
        self.before_reset()
        obs, info = self.env.reset(seed=seed)
        self._post_or_explain(obs)
        if self.masked or callable(self.mask_key) or self.mask_key in info:
            self.post_mask(info, False)

    def post_mask(self, info: Any, ended: bool) -> None:
        mask = self.mask_key(self.env) if callable(self.mask_key) else info.get(self.mask_key)
        if mask is None:
            self.mask[:] = 1
        else:
            self.mask[:], self.masked = self.action_space.allowed("the action mask", mask, unread=ended), True

    def _post_awkward(self, obs: Any, *outcome: Any) -> None:
        """For a reward or a flag inside an array, and to say what does not fit."""
        self._post_or_explain(obs)
        for name, value in zip(("reward", "terminated", "truncated"), outcome, strict=True):
            if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
                raise ValueError(
                    f"{self.task.name} gave {name} = {value!r:.80}, which is not one number"
                    + "; make it one with gymnasium.wrappers.TransformReward" * (name == "reward")
                )
        self.post_outcome(*(np.asarray(value).item() for value in outcome))

    def _post_or_explain(self, obs: Any) -> None:
        try:
            self.post(obs)
        except (LookupError, TypeError, ValueError) as error:
            space = self.env.observation_space
            raise ValueError(f"{self.task.name} gave the observation {obs!r:.200}, unlike {space}") from error


_in_use: set[int] = set()


@contextlib.contextmanager
def _sole_use_of(env: Any) -> Iterator[None]:
    if id(env.unwrapped) in _in_use:
        raise ValueError(f"this {type(env.unwrapped).__name__} is in the middle of a run; make another environment")
    _in_use.add(id(env.unwrapped))
    try:
        yield
    finally:
        _in_use.remove(id(env.unwrapped))


@contextlib.contextmanager
def _global_generators_seeded(seed: int) -> Iterator[None]:
    """Many environments draw from these. The caller gets them back as they were."""
    of_numpy, of_python = np.random.get_state(legacy=False), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)


def first_seed(seed: int, run: int) -> int:
    """For a run's first reset."""
    return int(np.random.SeedSequence([seed, run]).generate_state(1)[0] >> 1)


def _poster(space: Any, layout: observations.Layout | None, inbox: np.ndarray) -> Callable[[Any], None]:
    """A function that copies an observation of `space` to `inbox`, as a learner with this `layout` reads it."""
    places = (layout or observations.layout_of(space).in_sorted_order()).places_in(inbox)
    if not any(is_text for _, _, is_text in places):
        if places[0][0] == ():
            return functools.partial(places[0][1].__setitem__, ...)
        if isinstance(space, spaces.Tuple) and all(part.shape == () for part in space):
            return functools.partial(inbox.__setitem__, ...)
    return functools.partial(observations.fill, places)
