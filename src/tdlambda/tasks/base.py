"""What every task gives to `train`."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tdlambda.compiler.ops import nothing
from tdlambda.core import checks
from tdlambda.core.pieces import Piece, describe
from tdlambda.features import OneHot, Pairs, Tiles
from tdlambda.features.base import Features
from tdlambda.spaces.actions import Actions
from tdlambda.spaces.observations import Layout

Bounds = tuple[tuple[float, float], ...]


class Dynamics(NamedTuple):
    """Compiled functions, each called with the task's data first. The first two write the new observation to `out`."""

    reset: Callable[..., None]  # (data, rng, out)
    step: Callable[..., Any]  # (data, rng, obs, action, out) -> reward, terminated, truncated, ρ
    mask: Callable[..., Any] = nothing  # (data) -> an array that ends with the newest mask, if its driver is `masked`


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spaces:
    """What a task's observations and actions are. A prediction task has no actions."""

    states: range | None = None  # if the observation is a state number
    bounds: Any = ()  # otherwise one (low, high) a dimension
    shape: tuple[int, ...] = ()
    is_binary_image: bool = False  # of rows, columns and channels
    categories: dict[int, int] = dataclasses.field(default_factory=dict)  # how many, for discrete dimensions
    actions: range | None = None
    action_bounds: Bounds | None = None
    # How the user's own observations and actions stand to those numbers, where that needs saying.
    layout: Layout | None = None
    action_space: Actions | None = None

    @property
    def width(self) -> int:
        return 1 if self.states else len(self.bounds)

    @property
    def controlled(self) -> bool:
        return bool(self.actions or self.action_bounds)

    def tiles(self, bounds: Any = None) -> Tiles:
        """The one rule for any task: the more continuous dimensions, the more and coarser the tilings."""
        continuous = self.width - len(self.categories)
        tilings, tiles = (
            (1, 1) if not continuous else (8, 8) if continuous <= 2 else (16, 4) if continuous <= 4 else (16, 3)
        )
        across = tuple(self.categories.get(d, tiles) for d in range(self.width)) if self.categories else tiles
        bounds = self.bounds if bounds is None else bounds
        return Tiles(bounds, tilings=tilings, tiles=across, categorical=tuple(self.categories))


Stepper = Callable[[], Callable[[int], Any]]  # gives the episode loop, as a function of the number of events


class Driver:
    """Calls the episode loop. A task that is stepped from Python has one of its own, which does that in between."""

    first_slice = 32
    masked = False  # the task has given an action mask
    is_ahead = False  # the task has taken a step that the loop has not seen

    def drive(self, stepper: Stepper, events: int) -> int:
        """Take up to `events` resets and steps, and return the loop's status."""
        return int(stepper()(events)[0])

    def notes(self) -> dict[str, np.ndarray]:
        """What a checkpoint needs, besides the observation, to find the task's state again."""
        return {}

    def difference_from(self, notes: dict[str, np.ndarray]) -> str | None:
        """How the task differs from the one of the same identity on which the notes were taken."""
        return None

    def replay(self, notes: dict[str, np.ndarray]) -> str | None:
        """Find that state again, or say why the episode cannot go on."""
        return None

    def adopt(self, notes: dict[str, np.ndarray]) -> None:
        """From the notes of another task, take only what the policy depends on."""

    def close(self) -> None:
        pass


class Task(Piece):
    """`gamma` is the default discount, and an episode is truncated after `max_steps`."""

    gamma: Any = 1.0
    max_steps: int | None = None

    continuing: ClassVar[bool] = False
    axes: ClassVar[tuple[str, ...]] = ()  # names for pictures
    moves: ClassVar[tuple[str, ...]] = ()
    runs_in_python: ClassVar[bool] = False  # so its runs go one at a time, and more cores need processes
    ends_in_failure: ClassVar[bool | None] = False  # whether long episodes are the good ones; None if not known
    ordered_states: ClassVar[bool] = False  # they lie on a line; otherwise their numbers are only labels
    random_features: ClassVar[bool] = False  # each run draws its own
    # The settings of its published experiments, where it has them.
    first_weights: ClassVar[Any] = None
    lam: ClassVar[Any] = None  # a λ for each state
    epsilon: ClassVar[float | None] = None  # for linear features

    def __post_init__(self) -> None:
        self._normalise("gamma", checks.signal("gamma", self.gamma))
        if self.max_steps is not None:
            checks.count("max_steps", self.max_steps)

    @property
    def name(self) -> str:
        return self.label()

    @property
    def spaces(self) -> Spaces:
        raise NotImplementedError

    @property
    def has_limit(self) -> bool | None:
        """Whether it cuts long episodes short; None if that is not known."""
        return self.max_steps is not None

    @property
    def off_policy(self) -> bool:
        return False

    @property
    def knows_true_values(self) -> bool:
        return False

    @property
    def grid(self) -> tuple[tuple[int, int], dict[str, tuple[int, int]]] | None:
        """If its states are the cells of a grid: the rows and columns, and the cells to mark in a picture."""
        return None

    @property
    def registration(self) -> Any:
        """Its entry in Gymnasium's registry, if it is made from one."""
        return None

    def truth(self, gamma: Any) -> np.ndarray:
        """If it `knows_true_values`: a row a state, with its value, its weight in the error and its observation."""
        raise NotImplementedError

    def linear_features(self, seed: int = 0, run: int = 0) -> Features:
        """Its default features, for a method that is not a streaming one."""
        if self.spaces.is_binary_image:
            return Pairs(self.spaces.shape)
        states = self.spaces.states
        return OneHot(len(states), start=states[0]) if states else self.spaces.tiles()

    def identity(self) -> Any:
        """JSON data by which a checkpoint knows the task that it stopped on."""
        return describe(self)

    def untouched(self) -> Self:
        """The task as it is now, for any number of later runs, none of which can change it."""
        return self

    def compile(self) -> tuple[Dynamics, Any]:
        raise NotImplementedError

    def shares_state_with(self, other: "Task") -> bool:
        """Whether a step of one is a step of the other."""
        return False

    def sorted_settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """For `replace`, from a user who names the task's parameters as if they were its settings."""
        return given

    def with_action_levels(self, levels: int) -> Self:
        """The task with so many values of each dimension of its actions, if it can be so; otherwise itself."""
        return self

    def driver(self, data: Any, run: Any, layout: Layout | None, resumable: bool) -> Driver:
        """`layout` is the learner's. Only a `resumable` driver need take notes."""
        return Driver()

    def as_in_training(self, driver: Any, notes: dict[str, np.ndarray]) -> contextlib.AbstractContextManager[None]:
        """For an evaluation: the task shows the policy what it did when the notes were taken."""
        return contextlib.nullcontext()
