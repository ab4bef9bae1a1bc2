"""Grids: every combination of some lists of settings."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tdlambda.core import checks
from tdlambda.core.pieces import Piece
from tdlambda.tasks import Task, as_task

MAX_SETTINGS = 100_000


class Grid:
    """Every combination of `settings` for an algorithm, features, a schedule or a task.

    `kind` is a class, an object to vary, or the name of an algorithm or task. A list, range or 1-D array gives
    the values to try, and a dict does so with a name for each; anything else, a tuple too, is one value.
    An algorithm's grid also takes `beta_ratio` (β over α), and `features`, `epsilon`, `gamma`, `interest` and
    `weights` of its own.

        td.Grid(td.TrueOnlineTD, alpha=td.log_range(0.01, 1, 9), lam=[0, 0.8, 0.9])
    """

    def __init__(self, kind: Any, /, **settings: Any) -> None:
        self.kind, self.settings = kind, settings

    def __repr__(self) -> str:
        return f"Grid({self.kind!r}, **{self.settings!r})"


class Choice(NamedTuple):
    """One value, and what the tables show for it."""

    value: Any
    columns: dict[str, Any]


def linear_range(first: float, last: float, count: int) -> list[float]:
    """`count` evenly spaced numbers from `first` to `last`, both included."""
    return _tidy(np.linspace(checks.number("first", first), checks.number("last", last), _length(count)))


def log_range(first: float, last: float, count: int) -> list[float]:
    """`count` numbers from `first` to `last`, both included, each the same multiple of the one before."""
    ends = (checks.positive("each end of a log range", end) for end in (first, last))
    return _tidy(np.geomspace(next(ends), next(ends), _length(count)))


def _length(count: int) -> int:
    return checks.count("the number of values in a range", count, 2, MAX_SETTINGS)


def _tidy(values: np.ndarray) -> list[float]:
    """0.30000000000000004 must be the 0.3 of a finer range, or of a list, for stored runs to be found again."""
    return [float(f"{value:.12g}") for value in values]


def check_size(settings: int) -> None:
    if settings > MAX_SETTINGS:
        raise ValueError(f"the grid has {settings:,} settings or more, and the limit is {MAX_SETTINGS:,}; thin it out")


def combinations(axes: Mapping[str, list[Choice]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The values by name, and the columns, of each combination."""
    check_size(math.prod(map(len, axes.values())))
    for picked in itertools.product(*axes.values()):
        columns = {name: shown for choice in picked for name, shown in choice.columns.items()}
        yield {name: choice.value for name, choice in zip(axes, picked, strict=True)}, columns


def choices(name: str, given: Any) -> list[Choice]:
    """The values that `given` asks to try for the setting `name`."""
    if isinstance(given, Grid):
        return _pieces(name, given)
    if isinstance(given, Mapping):
        found = [
            Choice(choice.value, (choice.columns if isinstance(value, Grid) else {}) | {name: str(label)})
            for label, value in given.items()
            for choice in (_pieces(name, value) if isinstance(value, Grid) else [Choice(value, {})])
        ]
    elif isinstance(given, (list, range)) or (isinstance(given, np.ndarray) and given.ndim == 1):
        check_size(len(given))
        found = [choice for value in given for choice in _one_entry(name, value)]
    else:
        return _one_entry(name, given)
    if not found:
        raise ValueError(f"the grid is empty: {name} has no values")
    return found


def _one_entry(name: str, value: Any) -> list[Choice]:
    if isinstance(value, Grid):
        return _pieces(name, value)
    return [Choice(value, {name: shown(value)})]


def _pieces(name: str, grid: Grid) -> list[Choice]:
    axes = {key: choices(f"{name}.{key}", given) for key, given in grid.settings.items()}
    built = ((build(grid.kind, values), columns) for values, columns in combinations(axes))
    return [Choice(piece, {name: piece.label()} | columns) for piece, columns in built]


def build(kind: Any, values: dict[str, Any]) -> Any:
    """A piece from its class or from another piece. A task's own parameters are set like its other settings."""
    if not hasattr(kind, "create"):
        raise TypeError(f"a grid varies an algorithm, features, a schedule or a task, got {kind!r}")
    if not isinstance(kind, Piece):
        return kind.create(**values)
    return as_task(kind, **values) if isinstance(kind, Task) else kind.replace(**values)


def shown(value: Any) -> Any:
    """A value as one cell of a table."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, (list, tuple, np.ndarray)):
        return np.array2string(np.array(value, object), threshold=12, separator=", ").replace("\n", "")
    return getattr(value, "__name__", None) or steady_repr(value)


def steady_repr(value: Any) -> str:
    """Without memory addresses, which differ from one process to the next."""
    return re.sub(r" at 0x\w+", "", repr(value))
