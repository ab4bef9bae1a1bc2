"""From grids to a checked list of settings, each with a key that says what it computes."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tdlambda.algorithms import ALGORITHMS, Algorithm
from tdlambda.core import checks
from tdlambda.numerics.schedule import Schedule
from tdlambda.sweeps.grid import Choice, Grid, build, check_size, choices, combinations, shown
from tdlambda.sweeps.identity import Describer, key_of
from tdlambda.sweeps.metrics import Metric
from tdlambda.tasks import as_task
from tdlambda.training.experiment import OPTIONS, Experiment

_RESULT_COLUMNS = {"algorithm", "setting", "run", "runs", "score", "diverged", "failed", "mean", "ci_low", "ci_high"}


@dataclasses.dataclass(frozen=True)
class Setting:
    """One point of the grid. `columns` is how the tables show it, and `description` is all that decides its runs."""

    experiment: Experiment
    columns: dict[str, Any]
    description: str
    key: str


def task_choices(given: Any) -> list[Choice]:
    """A single task adds no column to the tables."""
    if isinstance(given, Grid):
        first = {name: choices(name, values)[0].value for name, values in given.settings.items()}
        task = as_task(given.kind, **first)  # a function may need them to make its environment
        found = choices("task", Grid(task, **given.settings))
        return [
            Choice(value, {name: cell for name, cell in columns.items() if name != "task"}) for value, columns in found
        ]
    if not isinstance(given, (list, Mapping)):
        return [Choice(as_task(given), {})]
    if not given:
        raise ValueError("the grid is empty: there is no task")
    entries = given.items() if isinstance(given, Mapping) else ((None, entry) for entry in given)
    found = [
        Choice(task, {"task": label or task.name} | columns)
        for label, entry in entries
        for task, columns in task_choices(entry)
    ]
    if len({str(choice.columns) for choice in found}) < len(found):
        raise ValueError('two tasks have the same name; name each, as in {"small": ..., "large": ...}, or use a Grid')
    return found


def settings_for(
    algorithms: Any, tasks: list[Choice], options: dict[str, Any], metric: Metric, seed: int, most: int
) -> list[Setting]:
    """Every setting, once. Raises if any could not run."""
    grids = [(label, grid, _axes(grid, options) | {"task": tasks}) for label, grid in _labelled(algorithms)]
    if not grids:
        raise ValueError("the grid is empty: there is no algorithm")
    check_size(size := sum(math.prod(map(len, axes.values())) for _, _, axes in grids))
    if size > most:
        raise ValueError(f"the grid has {size:,} settings, and with so many runs the limit is {most:,}; use fewer")
    settings: dict[tuple[str, str], Setting] = {}
    describer, spares = Describer(), {id(task): task.untouched() for task, _ in tasks}
    for label, grid, axes in grids:
        for values, columns in combinations(axes):
            name = label or (grid.kind if isinstance(grid.kind, str) else grid.kind.label())
            try:
                experiment = _experiment(grid.kind, values, metric, seed)
            except (ValueError, TypeError, OverflowError) as error:
                where = "".join(f", {key} = {cell}" for key, cell in columns.items())
                raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}{where}: {error}") from error
            experiment.spare_task = spares[id(experiment.task)]
            own = {key: shown(value) for key, value in experiment.algorithm.settings().items()}
            if clash := _RESULT_COLUMNS & own.keys():
                raise ValueError(
                    f"{name} has a setting called {clash.pop()!r}, as a column of the results is; rename it"
                )
            own |= {key: cell for key, cell in columns.items() if key not in own or isinstance(cell, str)}
            description = describer.experiment(experiment)
            key = key_of(description, metric.name, metric.budget, seed)
            settings.setdefault((name, key), Setting(experiment, {"algorithm": name, **own}, description, key))
    return list(settings.values())


def _labelled(given: Any, label: str = "") -> Iterator[tuple[str, Grid]]:
    if isinstance(given, Mapping):
        for name, entry in given.items():
            yield from _labelled(entry, str(name))
    elif isinstance(given, (list, tuple)):
        for entry in given:
            yield from _labelled(entry, label)
    else:
        grid = given if isinstance(given, Grid) else Grid(given)
        if isinstance(grid.kind, str):
            checks.choice("algorithm", grid.kind, ALGORITHMS)
        elif not issubclass(grid.kind if isinstance(grid.kind, type) else type(grid.kind), Algorithm):
            raise TypeError(
                f"expected an algorithm or a grid of one, such as td.Grid(td.TD, lam=[0, 1]), got {given!r}"
            )
        yield label, grid


def _axes(grid: Grid, options: dict[str, Any]) -> dict[str, list[Choice]]:
    fields = [field.name for field in dataclasses.fields(_kind(grid.kind))]
    for name in grid.settings:
        checks.choice("setting", name, [*fields, *["beta_ratio"] * ("beta" in fields), *OPTIONS])
    if {"beta", "beta_ratio"} <= grid.settings.keys():
        raise ValueError("give beta or beta_ratio, not both")
    given = grid.settings | {name: value for name, value in options.items() if name not in grid.settings}
    return {
        name: [Choice(value, {name: shown(value)})] if _is_one_array(name, value) else choices(name, value)
        for name, value in given.items()
        if value is not None
    }


def _is_one_array(name: str, value: Any) -> bool:
    """As in `train`, an array of weights or of interest has an entry for each feature or state."""
    return name in ("weights", "interest") and isinstance(value, np.ndarray)


def _kind(kind: Any) -> Any:
    return ALGORITHMS[kind] if isinstance(kind, str) else kind


def _experiment(kind: Any, values: dict[str, Any], metric: Metric, seed: int) -> Experiment:
    kind = _kind(kind)
    own = {field.name: values.pop(field.name) for field in dataclasses.fields(kind) if field.name in values}
    algorithm, task, ratio = build(kind, own), values.pop("task"), values.pop("beta_ratio", None)
    values |= {"seed": seed, **vars(metric.budget)}
    if ratio is not None:
        if isinstance(algorithm.alpha, Schedule):
            raise ValueError("beta_ratio needs one alpha; under a schedule, leave beta out and it follows alpha")
        alpha = algorithm.alpha or Experiment(algorithm, task, **values).learner(0).alpha
        algorithm = algorithm.replace(beta=float(f"{alpha * checks.positive('beta_ratio', ratio):.12g}"))
    experiment = Experiment(algorithm, task, **values)
    experiment.learner(0)
    return experiment
