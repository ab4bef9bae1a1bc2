"""The lines that `tdlambda train` prints."""

from pathlib import Path

import pandas as pd

from tdlambda.report import plots
from tdlambda.training.result import Result


def of_training(result: Result, folder: Path | None) -> str:
    lines = [f"{result.learner.algorithm!r} on {result.task.name}: {result.learner.steps:,} steps"]
    kind, table = ("episodes", result.episodes) if len(result.episodes) else ("intervals", result.curve)
    if len(table):
        runs = table.groupby("run")
        last = table[runs.cumcount() >= 9 * runs.run.transform("size") // 10]
        lines.append(f"Mean over the last tenth of {len(table):,} {kind}: {_means(last)}")
    if result.best:
        best = result.evaluations.query("run == 0 and step <= @result.best.steps").tail(1)
        lines.append(f"Best evaluation, after {result.best.steps:,} steps: {_means(best)}")
    if folder is None:
        return "\n".join([*lines, "Nothing was saved; add --out DIR to keep it."])
    return "\n".join([*lines, f"Wrote {folder}: {', '.join(sorted(file.name for file in folder.glob('[!.]*')))}"])


def of_evaluation(episodes: pd.DataFrame) -> str:
    return f"Mean of {len(episodes):,} episodes: {_means(episodes)}"


def _means(table: pd.DataFrame) -> str:
    return ", ".join(f"{label} {table[name].mean():.4g}" for name, label in plots.MEASURES.items() if name in table)
