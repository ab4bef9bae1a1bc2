"""How long a run is."""

import dataclasses
from typing import NamedTuple

from tdlambda.core import checks
from tdlambda.tasks import Task

NEVER = 2**62


class Counts(NamedTuple):
    steps: int = 0
    episodes: int = 0

    def has_reached(self, goal: "Counts") -> bool:
        return self.steps >= goal.steps or self.episodes >= goal.episodes


@dataclasses.dataclass(frozen=True)
class Budget:
    """A run stops at whichever limit comes first. The curve gets a row every `interval` steps."""

    episodes: int | None
    steps: int | None
    interval: int

    def goal(self, origin: Counts) -> Counts:
        return Counts(
            origin.steps + self.steps if self.steps else NEVER,
            origin.episodes + self.episodes if self.episodes else NEVER,
        )


def budget_for(task: Task, episodes: int | None, steps: int | None, interval: int | None) -> Budget:
    if episodes is None and steps is None:
        raise ValueError("say how long to run, with episodes= or steps=")
    if steps is None and task.continuing and task.max_steps is None:
        raise ValueError(f"{task.name} never ends an episode; give steps= instead of episodes=")
    given = {"episodes": episodes, "steps": steps, "interval": interval}
    episodes, steps, interval = (None if n is None else checks.count(name, n, high=2**60) for name, n in given.items())
    return Budget(episodes, steps, interval or (max(1, steps // 100) if steps else 1000))
