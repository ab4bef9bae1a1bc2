"""Reading a sweep file into the arguments of `sweep`."""

import itertools
import os
import tomllib
from pathlib import Path
from typing import Any

import tdlambda.features
from tdlambda.core import checks
from tdlambda.core.own_files import OwnFiles
from tdlambda.features import Concat
from tdlambda.networks import MLP
from tdlambda.numerics.schedule import Schedule
from tdlambda.optimizers import OPTIMIZERS
from tdlambda.sweeps.grid import Grid, build, choices, linear_range, log_range
from tdlambda.sweeps.plan import task_choices
from tdlambda.tasks import Task
from tdlambda.training.experiment import OPTIONS

_COUNTS = ("episodes", "steps", "interval", "runs", "seed")
_KEYS = ("task", "algorithm", *_COUNTS, "metric", "over", "better", "rerun_best", *OPTIONS)
_RANGES = {"linear": linear_range, "log": log_range}
_DEPTHS = {"bounds": 2, "matrix": 2, "hidden": 1, "categorical": 1, "dimensions": 1}  # where one value is itself a list
_FEATURES = {
    kind.label(): kind
    for kind in (*(getattr(tdlambda.features, name) for name in tdlambda.features.__all__), MLP)
    if kind is not tdlambda.features.CustomFeatures
}


def read_sweep(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keyword arguments for `sweep` that a TOML file stands for."""
    path = Path(path)
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error
    except RecursionError:
        raise ValueError(f"{path} nests its lists too deeply") from None
    file = {checks.choice("key", name, _KEYS): value for name, value in _snake(file).items()}
    for name, example in (("task", 'task = "random-walk"'), ("algorithm", 'an [[algorithm]] table with name = "td"')):
        if name not in file:
            raise ValueError(f"{path} names no {name}; add {example}")
    reader = _Reader(path.parent, file.pop("task"))
    algorithms = [reader.algorithm(entry) for entry in _listed(file.pop("algorithm"))]
    whole = {name: int(n) for name in _COUNTS if isinstance(n := file.get(name), float) and n.is_integer()}
    options = reader.settings({name: file[name] for name in OPTIONS if name in file})
    return file | whole | options | {"algorithms": algorithms, "task": reader.task}


class _Reader:
    def __init__(self, folder: Path, task: Any) -> None:
        self._own = OwnFiles(folder).find
        self.task = [self._task(entry) for entry in task] if isinstance(task, list) else self._task(task)

    def algorithm(self, entry: Any) -> Any:
        name, settings = _named("algorithm", entry)
        if misplaced := [key for key in settings if key in _KEYS and key not in OPTIONS]:
            raise ValueError(f"{misplaced[0]} is inside the table of {name}; move it above the first [[algorithm]]")
        label = settings.pop("label", None)
        grid = Grid(self._own(name) or name, **self.settings(settings))
        return grid if label is None else {label: grid}

    def settings(self, table: dict[str, Any]) -> dict[str, Any]:
        return {name: self._values(name, value) for name, value in table.items()}

    def _task(self, entry: Any) -> Any:
        name, settings = _named("task", entry)
        task = self._own(name) or name
        return Grid(task, **self.settings(settings)) if settings else task

    def _features(self, entry: Any) -> Any:
        name, settings = _named("features", entry)
        if (own := self._own(name)) is not None:
            return Grid(own, **self.settings(settings)) if settings else own
        if "parts" in settings:  # a list of features that make one value, and not an axis
            settings["parts"] = [self._features(part) for part in _listed(settings["parts"])]
            return [
                Concat(*(part.value for part in parts))
                for parts in itertools.product(*(choices("features", part) for part in settings["parts"]))
            ]
        nested = {
            key: _frozen(settings.pop(key))
            for key in ("groups", "centres")
            if name != "aggregation" and _depth(settings.get(key)) == 2
        }
        return _features_grid(
            name, self.settings(settings) | nested, [choice.value for choice in task_choices(self.task)]
        )

    def _optimizer(self, entry: Any) -> Any:
        name, settings = _named("optimizer", entry)
        own = self._own(name)
        if own is None and not settings:
            return name
        return Grid(own or OPTIMIZERS[checks.choice("optimizer", name, OPTIMIZERS)], **self.settings(settings))

    def _values(self, name: str, value: Any) -> Any:
        if name in _DEPTHS and _depth(value) <= _DEPTHS[name]:
            return _frozen(value)
        if isinstance(value, list):
            entries = (_frozen(entry) if isinstance(entry, list) else self._values(name, entry) for entry in value)
            return [item for entry in entries for item in (entry if isinstance(entry, list) else [entry])]
        if name == "features":
            return self._features(value)
        if name == "optimizer":
            return self._optimizer(value)
        if not isinstance(value, dict):
            return value
        if name in ("epsilon", "alpha", "temperature") and value.keys() & {"start", "end"}:
            return Grid(Schedule, **self.settings(value))
        kinds = [checks.choice(f"kind of range for {name}", key, _RANGES) for key in value]
        if len(kinds) != 1 or not isinstance(ends := value[kinds[0]], list) or len(ends) != 3:
            raise ValueError(f"write a range as {name} = {{ linear = [first, last, count] }}, or with log")
        return _RANGES[kinds[0]](*ends)


def features_named(name: str, settings: dict[str, Any], task: Task) -> Any:
    """The features that a table with this name and these single values stands for."""
    grid = _features_grid(name, settings, [task])
    return build(grid.kind, grid.settings)


def _features_grid(name: str, settings: dict[str, Any], tasks: list[Task]) -> Grid:
    """What the settings leave out comes from the task: its own features' settings, its bounds or its states."""
    kind, (task, *others) = _FEATURES[checks.choice("features", name, _FEATURES)], tasks
    if not (wanted := {"bounds", "n"} & kind.__dataclass_fields__.keys() - settings.keys()):
        return Grid(kind, **settings)
    if any(other.spaces != task.spaces for other in others):
        raise ValueError(f"the tasks differ in their observations; give {name} its {wanted.pop()}")
    if "bounds" in wanted:
        default = task.linear_features()
        if type(default) is kind:
            return Grid(default, **settings)
        return Grid(kind(getattr(default, "bounds", task.spaces.bounds)), **settings)
    size = len(task.spaces.states) if task.spaces.states and name != "vector" else task.spaces.width
    return Grid(kind, **dict.fromkeys(wanted, size), **settings)


def _named(what: str, entry: Any) -> tuple[str, dict[str, Any]]:
    settings = _snake(entry) if isinstance(entry, dict) else {"name": entry}
    if not isinstance(name := settings.pop("name", None), str):
        raise ValueError(f'each {what} is a name, or a table with one name = "..."; got {entry!r}')
    return name, settings


def _snake(table: dict[str, Any]) -> dict[str, Any]:
    """`lambda` is what people type; Python reserves the word."""
    renamed = {"lam" if name == "lambda" else name.replace("-", "_"): value for name, value in table.items()}
    if len(renamed) < len(table):
        raise ValueError(f"a setting is given twice, in two spellings, among {', '.join(table)}")
    return renamed


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
