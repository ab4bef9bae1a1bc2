"""Finding a run's place in a Gymnasium environment again.

A simulator's state cannot always be read. So the notes hold the environment's plain data from before a recent reset,
and the actions since, which are taken again. Where the plain data is all there is, it can stand alone.
"""

import contextlib
import json
import math
import time
import warnings
from typing import Any

import cloudpickle
import numpy as np

from tdlambda.core.plain_data import Encoder
from tdlambda.tasks import gym_notes
from tdlambda.tasks.gym_driver import GymDriver, first_seed

_RESET = math.inf  # its mark among the actions
_LONGEST_REPLAY = 10_000  # steps of one episode
_RAREST_SHARE = 300  # reading the state takes at most one part in so many of the time


class ResumableDriver(GymDriver):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        began = time.perf_counter()
        self._observer = gym_notes.Observer(self.env, self.task.twin)
        self._state: gym_notes.Notes | None = {}  # before the first of `taken`; None if that is not a reset
        self._is_seeded, self._due = (
            True,
            _next_due(began),
        )  # whether that reset is the run's first, and when to move it on

    def before_reset(self) -> None:
        if (began := time.perf_counter()) > self._due or self._state is None:
            self._is_seeded = bool(self.at["step"] == 0)
            self._state = {} if self._is_seeded else self._observer.state()
            self._due = _next_due(began)
            del self.taken[:]
        self.taken.append(_RESET)

    def notes(self) -> dict[str, np.ndarray]:
        state = now = self._observer.state()
        taken, resumes = np.zeros(0), "between episodes"
        if self.at["started"]:
            spec, can_replay = self.env.unwrapped.spec, self._state is not None
            readable = self._observer.is_whole and not self.is_ahead
            if spec and spec.nondeterministic:
                resumes = "it is marked nondeterministic"
            elif readable and not (spec and can_replay and self.at["length"] <= _LONGEST_REPLAY):
                resumes = "in place"
            elif can_replay and (spec or _is_self_contained(self.env)):
                state, taken, resumes = self._state or {}, self._taken_so_far(), "by replay"
            else:
                resumes = "it is not registered, and holds something that cannot be copied"
        notes = self._observer.notes(state, now, self.run.obs[self.at["slot"]])
        notes |= {"resumes": resumes, "seeded": bool(self._is_seeded and len(taken)), "masked": self.masked}
        return {"gym_actions": taken, "gym": np.frombuffer(json.dumps(notes).encode(), np.uint8)}

    def _taken_so_far(self) -> np.ndarray:
        """Without an action whose outcome an interruption kept from the loop."""
        taken = np.array(self.taken)
        return taken[: np.flatnonzero(taken == _RESET)[-1] + 1 + self.at["length"] * self.run.actions.shape[1]]

    def difference_from(self, stored: dict[str, np.ndarray]) -> str | None:
        if "gym" not in stored:
            return None
        self.env.reset(seed=first_seed(stored["seed"][0], stored["run"][0]))  # so that it has all its attributes
        path = self._observer.difference_from(_notes(stored))
        if path is None or path == "wrappers":
            return path and "it has other wrappers"
        hint = " (if each copy has its own, pass a function that makes the environment)" * (self.env is self.task.env)
        return f"its {path.removeprefix('env.')} is not the same{hint}"

    def adopt(self, stored: dict[str, np.ndarray]) -> None:
        gym_notes.give_statistics(self.env, _notes(stored))
        self._observer = gym_notes.Observer(self.env, self.task.twin)

    def replay(self, stored: dict[str, np.ndarray]) -> str | None:
        notes, taken = _notes(stored), stored["gym_actions"]
        self._observer.take_up(notes)
        self.masked = notes["masked"]
        obstacle = self._find_place(notes, taken)
        if not obstacle and (lost := self._observer.unrestored(notes)):
            warnings.warn(
                f"{', '.join(lost)} of {self.task.name} could not be restored, since a checkpoint holds only plain "
                "data. If the environment depends on that, this run will differ from an unbroken one",
                RuntimeWarning,
                stacklevel=2,
            )
        return obstacle

    def _find_place(self, notes: gym_notes.Notes, taken: np.ndarray) -> str | None:
        if notes["resumes"] != "by replay":
            self._state = None
            return None if notes["resumes"] in ("in place", "between episodes") else notes["resumes"]
        self._state, self._is_seeded = notes["state"], notes["seeded"]
        self.taken.extend(taken)
        arrived = self._take_again(taken) and np.array_equal(self.inbox, self.run.obs[self.at["slot"]])
        return None if arrived else "the same actions did not lead it to the same observation"

    def _take_again(self, taken: np.ndarray) -> bool:
        """Whether the last episode is then under way."""
        ended, seed = True, first_seed(self.at["seed"], self.at["run"]) if self._is_seeded else None
        for episode in np.split(taken, np.flatnonzero(taken == _RESET))[1:]:
            obs, ended, seed = self.env.reset(seed=seed)[0], False, None
            for action in episode[1:].reshape(-1, self.run.actions.shape[1]):
                if ended:
                    return False
                chosen = action if self.action_space.bounds else action[0]
                obs, _, terminated, truncated, _ = self.env.step(self.action_space.member(chosen))
                ended = terminated or truncated
            self.post(obs)
        return not ended


def _next_due(began: float) -> float:
    """When to read the state again, after a reading that began then."""
    return began + max(0.05, _RAREST_SHARE * (time.perf_counter() - began))


def as_in_training(env: Any, stored: dict[str, np.ndarray]) -> contextlib.AbstractContextManager[None]:
    return gym_notes.statistics_lent(env, _notes(stored))


def _notes(stored: dict[str, np.ndarray]) -> gym_notes.Notes:
    if "gym" in stored:
        return json.loads(stored["gym"].tobytes())
    return _from_format_2(stored)


def _from_format_2(stored: dict[str, np.ndarray]) -> gym_notes.Notes:
    """It noted only the environment's generator, and not even that in a run's first episodes."""
    random = json.loads(stored["gym_random"].tobytes()) if "gym_random" in stored else None
    state = {}
    if random is not None:
        bits = getattr(np.random, random["bit_generator"])()
        bits.state = random
        state["env._np_random"] = Encoder(math.inf).encode(np.random.Generator(bits))
    resumes = "by replay" if len(stored.get("gym_actions", ())) else "its actions were not noted"
    return {
        "state": state,
        "others": {},
        "statistics": {},
        "resumes": resumes,
        "seeded": random is None,
        "masked": False,
    }


def _is_self_contained(env: Any) -> bool:
    """One that holds a port, a socket or a file may drive something real, which must not repeat an episode."""
    try:
        cloudpickle.dumps(env)
    except Exception:  # pickling can raise anything
        return False
    return True
