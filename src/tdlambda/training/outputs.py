"""The folder that `tdlambda train` writes, and the lines that it prints."""

import os
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from tdlambda.core.errors import DivergenceError
from tdlambda.learners.loading import load
from tdlambda.report import plots
from tdlambda.report.tables import write_csv
from tdlambda.tasks import Task
from tdlambda.training import pictures
from tdlambda.training.result import Result
from tdlambda.training.runner import stopped_on

_CHECKPOINT = "checkpoint.npz"
_TABLES = {"episodes": "episode", "curve": "step"}  # and what orders the rows of a run


def prepare_folder(folder: Path | None, resumed_from: Path | None, task: Task) -> None:
    """Fail before the training, not after it."""
    if folder is None:
        return
    if (folder / _CHECKPOINT).exists() and not _carries_on(folder, resumed_from):
        raise ValueError(
            f"{folder} holds an earlier run; choose another --out, or carry on with --resume {folder / _CHECKPOINT}"
        )
    if _carries_on(folder, resumed_from) and not stopped_on(load(folder / _CHECKPOINT), task):
        raise ValueError(f"{folder} holds a run on a task other than {task.name}; choose another --out")
    for name, order in _TABLES.items():
        path = folder / f"{name}.csv"
        if _carries_on(folder, resumed_from) and path.exists() and not {"run", order} <= set(pd.read_csv(path)):
            raise ValueError(f"{path} is no longer as it was written; move it away, or choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write to {folder}")


def _carries_on(folder: Path, resumed_from: Path | None) -> bool:
    return resumed_from is not None and resumed_from.resolve() == (folder / _CHECKPOINT).resolve()


def write_training(
    result: Result, folder: Path | None, resumed_from: Path | None, stop: BaseException | None = None
) -> str:
    """Write what there is of a run that finished, or that `stop` ended. Returns a summary."""
    if folder is None:
        return f"{_summary(result)}\nNothing was saved; add --out DIR to keep it."
    for name, order in _TABLES.items():
        path, table = folder / f"{name}.csv", getattr(result, name)
        if _carries_on(folder, resumed_from) and path.exists():
            table = pd.concat([pd.read_csv(path, usecols=list(table)).astype(table.dtypes), table])
            table = table.drop_duplicates(["run", order], keep="last").sort_values(["run", order], ignore_index=True)
            setattr(result, name, table)
        write_csv(table, path)
    if not isinstance(stop, DivergenceError):
        result.learner.save(folder / _CHECKPOINT)
    if not isinstance(stop, KeyboardInterrupt) and len(result.episodes) + len(result.curve):
        plots.save(result.plot(plots.new_figure()[1]).figure, folder / "learning.png")
    if stop is None and pictures.can_draw(result.task):
        plots.save(
            pictures.values_figure(result.learner, result.task, Figure(layout="constrained")), folder / "values.png"
        )
    return f"{_summary(result)}\nWrote {folder}: {', '.join(sorted(file.name for file in folder.glob('[!.]*')))}"


def write_evaluation(episodes: pd.DataFrame, folder: Path | None) -> str:
    if folder:
        write_csv(episodes, folder / "evaluation.csv")
    return f"Mean of {len(episodes):,} episodes: {_means(episodes)}"


def _summary(result: Result) -> str:
    kind, table = ("episodes", result.episodes) if len(result.episodes) else ("intervals", result.curve)
    heading = f"{result.learner.algorithm!r} on {result.task.name}: {result.learner.steps:,} steps"
    if table.empty:
        return heading
    runs = table.groupby("run")
    last = table[runs.cumcount() >= 9 * runs.run.transform("size") // 10]
    return f"{heading}\nMean over the last tenth of {len(table):,} {kind}: {_means(last)}"


def _means(table: pd.DataFrame) -> str:
    return ", ".join(f"{label} {table[name].mean():.4g}" for name, label in plots.MEASURES.items() if name in table)
