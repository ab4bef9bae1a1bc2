"""What a rule declares as its state."""

import dataclasses
import functools
import keyword
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

from tdlambda.core import checks

Span = Literal["episode", "forever"]
# A number, or a function of `p`, which has the numeric settings and the `alpha` and `beta` in use.
Start = float | Callable[[Any], float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Declaration:
    """What lasts an episode goes back to its start when the episode ends.

    Checkpoints hold it under its name or, once it has been renamed, under `stored_as`.
    """

    lasts: Span = "forever"
    stored_as: str | None = None

    spans: ClassVar[tuple[str, ...]] = ("episode", "forever")

    def __post_init__(self) -> None:
        checks.choice("value of lasts", self.lasts, self.spans)
        if not callable(start := getattr(self, "start", 0.0)):
            checks.number("start", start)

    def first_value(self, p: Any) -> float:
        start = getattr(self, "start", 0.0)
        try:
            return checks.number("start", start(p)) if callable(start) else start
        except AttributeError as error:
            raise ValueError(f"a start reads p.{error.name}, but p has only: {', '.join(vars(p))}") from error

    @functools.cached_property
    def for_compiling(self) -> "Declaration":
        """Without what does not change the compiled code."""
        return type(self)(lasts=self.lasts)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Weights(Declaration):
    """The weights of a function of the features: `m.name @ t.x` is its value, through the network if there is one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PerWeight(Declaration):
    """A number for each weight, such as its step size or a running mean of its squared updates."""

    start: Start = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trace(Declaration):
    """A vector that starts at zero, and fades back to it where no feature is active.

    With per-weight arithmetic on sparse features, an entry counts as zero once it is below `negligible` times
    the largest.
    """

    lasts: Span = "episode"
    negligible: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.negligible is not None:
            checks.fraction("negligible", self.negligible)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Number(Declaration):
    """One number."""

    start: Start = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unstored(Number):
    """A number of the engine's that follows from the settings, or that each step works out afresh."""

    lasts: Any = "step"

    spans = ("step",)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Array(Declaration):
    """An array of floats for our own rules: `make(n_weights)` gives it. One that lasts a step is not
    stored, and so is either scratch or never changed.
    """

    make: Any = None
    lasts: Any = "forever"

    spans = ("step", "forever")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scalars(Declaration):
    """The four numbers that every rule of a user's has without asking."""

    lasts: Span = "episode"

    length: ClassVar[int] = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecentSteps(Declaration):
    """A `History`, for our own forward views."""

    lasts: Span = "episode"


VECTORS = Weights, PerWeight, Trace  # in the order of a store


class State(dict[str, Declaration]):
    """A rule's own state, by name: `td.State(h=td.PerWeight(), count=td.Number())` gives it `m.h` and `m.count`."""

    def __init__(self, **declarations: Declaration) -> None:
        for name, declaration in declarations.items():
            if not isinstance(declaration, Declaration):
                raise TypeError(
                    f"the state {name} must be td.Weights(), td.Trace(), td.PerWeight() or td.Number(), "
                    f"got {declaration!r}"
                )
            if name in ("p", "trace", "credit") or not name.isidentifier() or keyword.iskeyword(name):
                raise ValueError(f"m.{name} cannot be the name of state; choose another")
        super().__init__(declarations)


def named(state: Mapping[str, Declaration], *kinds: type[Declaration]) -> list[str]:
    """The names of each kind in turn."""
    return [name for kind in kinds for name, declaration in state.items() if isinstance(declaration, kind)]
