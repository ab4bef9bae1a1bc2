"""A sweep's CSV files and its page."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.csv

from tdlambda.core.files import atomic_path
from tdlambda.report.page import Section, write_page
from tdlambda.report.plots import literal, new_figure
from tdlambda.report.tables import as_text, write_csv
from tdlambda.sweeps import pictures
from tdlambda.sweeps.tables import SweepTables

_ROWS_ON_PAGE = 2000
_PICTURES_OF_A_KIND = 12
_PAIRS_IN_PICTURE = 45
_RUNS_AT_ONCE = 200_000
_SIZE = (9.0, 4.4)


def write_report(result: SweepTables, folder: str | os.PathLike[str]) -> None:
    folder = Path(folder)
    write_csv(result.summary, folder / "summary.csv")
    _write_runs(result, folder / "runs.csv")
    write_csv(result.best, folder / "best.csv")
    if result.fresh:
        write_csv(result.differences, folder / "differences.csv")
    else:
        (folder / "differences.csv").unlink(missing_ok=True)
    tasks = ", ".join(dict.fromkeys(setting.experiment.task.name for setting in result.settings))
    write_page(folder / "index.html", f"A sweep on {tasks}", list(_sections(result)), overview(result))


def _write_runs(result: SweepTables, path: Path) -> None:
    """In parts and through Arrow, as there can be millions of rows."""
    settings, stride = range(len(result.settings)), max(1, _RUNS_AT_ONCE // len(result.ledger.runs))
    with atomic_path(path) as draft, draft.open("wb") as file:
        for first in settings[::stride]:
            table = result.runs_of(settings[first : first + stride])
            for name in table.select_dtypes(exclude=["number", "bool"]):
                table[name] = table[name].astype("category").map(lambda cell: str(as_text(cell)), na_action="ignore")
            options = pyarrow.csv.WriteOptions(include_header=first == 0)
            pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table, preserve_index=False), file, options)


def overview(result: SweepTables) -> str:
    metric = result.metric
    return (
        f"{len(result.settings):,} settings, each run {len(result.ledger.runs):,} times for "
        f"{metric.budget.episodes or metric.budget.steps:,} {metric.axis}s from seed "
        f"{result.settings[0].experiment.seed}. The score is the {pictures.score_name(result)}; "
        f"{'lower' if metric.lower_is_better else 'higher'} is better. Intervals are 95% bootstrap intervals."
    )


def best_lines(result: SweepTables) -> list[str]:
    """For the terminal."""
    names = ["algorithm", *result.problem_columns, *pictures.varied(result, range(len(result.settings)))]
    lines = []
    for row in result.best.to_dict("records"):
        interval = f" [{row['ci_low']:.4g}, {row['ci_high']:.4g}]" if row.get("runs", 0) > 1 else ""
        score = f"{row['mean']:.4g}{interval} on fresh seeds" if result.fresh else f"{row['selection_mean']:.4g}"
        lines.append(f"Best: {pictures.label_of({name: row[name] for name in names})}: {score}")
    return lines + cautions(result)


def cautions(result: SweepTables) -> list[str]:
    notes, diverged = [], result.summary["diverged"]
    if diverged.any():
        notes.append(f"{diverged.sum():,} runs diverged, in {(diverged > 0).sum():,} settings, which rank last.")
    for (method, group), winner in zip(result.methods.items(), result.winners, strict=True):
        name = pictures.label_of(dict(zip(("algorithm", *result.problem_columns), method, strict=True)))
        alphas = {alpha for index in group if isinstance(alpha := result.settings[index].columns["alpha"], float)}
        if winner is None:
            notes.append(f"{name} has no best setting: each has a run that diverged or failed.")
        elif len(alphas) > 1 and result.settings[winner].columns["alpha"] in (min(alphas), max(alphas)):
            notes.append(f"The best α of {name} is at the edge of its grid; a wider grid may do better.")
    return notes


def _sections(result: SweepTables) -> Iterator[Section]:
    if result.failures:
        yield Section("Failed runs", [result.failures, "runs.csv has each error. Sweeping again retries these runs."])
    problems: dict[tuple[Any, ...], list[int]] = {}
    for method, winner in zip(result.methods, result.winners, strict=True):
        if winner is not None:
            problems.setdefault(method[1:], []).append(winner)
    curves = [
        pictures.curves_plot(result, winners, _axes(), fresh=bool(result.fresh)).figure
        for winners in list(problems.values())[:_PICTURES_OF_A_KIND]
    ]
    fairness = (
        "These numbers and curves come from fresh runs, which took no part in the choice."
        if result.fresh
        else "These runs also made the choice, so they flatter it."
    )
    yield Section("The best setting of each method", [fairness, *cautions(result)], curves, result.best)
    if result.fresh and (pairs := len(result.differences)):
        drawn = (
            [pictures.differences_plot(result, _axes(1.2 + 0.3 * pairs)).figure] if pairs <= _PAIRS_IN_PICTURE else []
        )
        about = "The first method's score less the second's, run for run on the same fresh seeds."
        yield Section("Differences between methods", [about], drawn, result.differences.head(_ROWS_ON_PAGE))
    if drawn := list(_sensitivities(result)):
        yield Section("Sensitivity", ["A line that leaves the frame scores far worse than the rest."], drawn)
    more = [f"The first {_ROWS_ON_PAGE:,}; summary.csv has them all."] * (len(result.settings) > _ROWS_ON_PAGE)
    yield Section("Every setting", more, table=result.summary.head(_ROWS_ON_PAGE).reset_index(names="setting"))


def _sensitivities(result: SweepTables) -> Iterator[Any]:
    everything = pictures.varied(result, range(len(result.settings)))
    for parameter in everything if len(result.methods) > 1 else everything[1:]:
        yield pictures.sensitivity_plot(result, parameter, [], _axes()).figure
    for method, group in list(result.methods.items())[:_PICTURES_OF_A_KIND]:
        if len(pictures.varied(result, group)) > (len(result.methods) > 1):
            ax = pictures.sensitivity_plot(result, None, None, _axes(), group)
            ax.set_title(
                literal(pictures.label_of(dict(zip(("algorithm", *result.problem_columns), method, strict=True))))
            )
            yield ax.figure


def _axes(height: float = _SIZE[1]) -> Any:
    return new_figure(size=(_SIZE[0], height))[1]
