"""Stepping a Gymnasium environment between calls of the episode loop, and finding its place again later."""

import array
import functools
import json
import math
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlambda.core import nested, status
from tdlambda.tasks.base import Driver

_RESET = math.inf


class GymDriver(Driver):
    """An environment's state cannot be stored, so a checkpoint keeps a recent random state and the actions since."""

    def __init__(self, task: Any, mailbox: np.ndarray, run: Any) -> None:
        self.task, self.env, self.run, self.at = task, task.make(), run, run.position[0]
        self.inbox = mailbox[3:]
        self.post = _poster(self.env.observation_space, self.inbox)
        self.post_outcome = functools.partial(struct.Struct("3d").pack_into, mailbox.data, 0)
        self.first_action = (task.spaces.actions or [0])[0]
        self.actions = array.array("d")  # and a mark for each reset
        self.random_state: Any = None  # before the first of those; None before the run's first, which is seeded
        self.unread = False

    def drive(self, loop: Callable[..., Any], arguments: tuple[Any, ...], events: int) -> int:
        advance = functools.partial(loop, *arguments, 1)
        if self.unread:
            self.unread = False
            return int(advance()[0])
        step, post, post_outcome, note = self.env.step, self.post, self.post_outcome, self.actions.append
        first, continuous, seed = self.first_action, self.task.spaces.action_bounds is not None, None
        action = int(self.run.actions[self.at["slot"], 0]) if self.at["started"] else -1
        noted = False
        for _ in range(events):
            if not self.at["started"] if continuous else action < 0:
                seed = None if noted else self._note_random_state()
                noted = True
                note(_RESET)
                post(self.env.reset(seed=seed)[0])
            else:
                if continuous:
                    chosen = self.run.actions[self.at["slot"]]
                    self.actions.extend(chosen)
                    obs, reward, terminated, truncated, _info = step(self._in_space(chosen))
                else:
                    note(action)
                    obs, reward, terminated, truncated, _info = step(action + first)
                post(obs)
                post_outcome(reward, terminated, truncated)
            outcome, action = advance()
            if outcome:
                self.unread = outcome == status.HISTORY_FULL
                return int(outcome)
        return status.OK

    def _in_space(self, action: np.ndarray) -> Any:
        space: Any = self.env.action_space
        if isinstance(space, spaces.Discrete):
            return int(action[0]) + self.first_action
        return action.astype(space.dtype).reshape(space.shape)

    def _note_random_state(self) -> int | None:
        """Start the notes afresh before a reset, and return the seed that it should get."""
        del self.actions[:]
        self.random_state = self.env.np_random.bit_generator.state if self.at["step"] else None
        return self._seed()

    def _seed(self) -> int | None:
        if self.random_state is not None:
            return None
        return int(np.random.SeedSequence([self.at["seed"], self.at["run"]]).generate_state(1)[0] >> 1)

    def notes(self) -> dict[str, np.ndarray]:
        taken, state = np.zeros(0), self.env.np_random.bit_generator.state
        if self.at["started"] and self.task.replayable:  # without an action whose outcome Ctrl-C kept from the loop
            taken, state = np.array(self.actions), self.random_state
            taken = taken[: np.flatnonzero(taken == _RESET)[-1] + 1 + self.at["length"] * self.run.actions.shape[1]]
        text = json.dumps(state, default=np.ndarray.tolist)
        return {"gym_actions": taken, "gym_random": np.frombuffer(text.encode(), np.uint8)}

    def replay(self, notes: dict[str, np.ndarray]) -> bool:
        """Bring the environment to where the notes were taken. False if that is between episodes, or did not work."""
        self.random_state, taken = json.loads(notes["gym_random"].tobytes()), notes["gym_actions"]
        if self.random_state is not None:
            bits = getattr(np.random, self.random_state["bit_generator"])()
            bits.state = self.random_state
            self.env.np_random = np.random.Generator(bits)
        self.actions.extend(taken)
        ended, seed = True, self._seed()
        for episode in np.split(taken, np.flatnonzero(taken == _RESET))[1:] if self.task.replayable else ():
            obs, ended, seed = self.env.reset(seed=seed)[0], False, None
            for action in episode[1:].reshape(-1, self.run.actions.shape[1]):
                if ended:
                    return False
                obs, _, terminated, truncated, _ = self.env.step(self._in_space(action))
                ended = terminated or truncated
            self.post(obs)
        return not ended and np.array_equal(self.inbox, self.run.obs[self.at["slot"]])

    def close(self) -> None:
        if self.env is not self.task.env:
            self.env.close()


def _poster(space: Any, inbox: np.ndarray) -> Callable[[Any], None]:
    """A function that copies an observation of `space` to `inbox`."""
    paths, parts = zip(*nested.leaves(space), strict=True)
    if paths == ((),):
        return functools.partial(inbox.reshape(space.shape).__setitem__, ...)
    if isinstance(space, spaces.Tuple) and all(part.shape == () for part in space):
        return functools.partial(inbox.__setitem__, ...)
    pieces = np.split(inbox, np.cumsum([math.prod(part.shape) for part in parts]))
    places = [(path, piece.reshape(part.shape)) for path, part, piece in zip(paths, parts, pieces, strict=False)]

    def post(obs: Any) -> None:
        for path, place in places:
            place[...] = functools.reduce(operator.getitem, path, obs)

    return post
