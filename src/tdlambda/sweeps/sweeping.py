"""`sweep`."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tdlambda.core import checks
from tdlambda.sweeps.batches import run_all
from tdlambda.sweeps.ledger import FRESH, Ledger
from tdlambda.sweeps.metrics import metric_for
from tdlambda.sweeps.plan import settings_for, task_choices
from tdlambda.sweeps.result import SweepResult
from tdlambda.training.experiment import OPTIONS
from tdlambda.training.workers import Workers, cores, workers_for

if TYPE_CHECKING:
    from tdlambda.sweeps.folder import Folder

MAX_RUNS = 20_000_000
_MAX_POINTS_IN_MEMORY = 250_000_000

Progress = Callable[[int, int], None]


def sweep(
    algorithms: Any,
    task: Any,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    interval: int | None = None,
    runs: int = 30,
    seed: int = 0,
    metric: str | None = None,
    over: str = "all",
    better: str | None = None,
    rerun_best: bool = True,
    out: str | os.PathLike[str] | None = None,
    jobs: int = -1,
    scheduler: Any = None,
    shard: tuple[int, int] | None = None,
    progress: bool | Progress = False,
    **options: Any,
) -> SweepResult:
    """Run every setting of `algorithms` on `task`, `runs` times with the same random numbers, and score each run.

    `algorithms` is an algorithm or a `Grid`, a list of these, or a dict that gives each method its own name.
    `task`, and the `features`, `epsilon`, `gamma`, `interest` and `weights` of `train`, can each be one value,
    a list, a dict of named values, or a `Grid`. A run's score is its `metric`, averaged `over` "all" of it, its
    "last-tenth" or its "last" point. Each method's best setting is run again on fresh seeds.

    With `out`, runs are stored in that folder as they finish, and those found there are not repeated. Work goes
    to `jobs` cores (-1: all) or to a Dask `scheduler`; `shard=(i, n)` does one part of n. `progress` is True for
    a bar, or a function of the runs done and the runs to do.

        result = td.sweep(td.Grid(td.TD, alpha=[0.1, 0.2], lam=[0, 0.8]), "random-walk", episodes=10, runs=100)
    """
    for name in options:
        checks.choice("setting of sweep", name, [*OPTIONS, *sweep.__kwdefaults__])  # type: ignore[misc]
    runs, seed, jobs = checks.count("runs", runs, high=MAX_RUNS), checks.count("seed", seed, 0), cores(jobs)
    if not isinstance(rerun_best, bool):
        raise TypeError(f"rerun_best must be true or false, got {rerun_best!r}")
    part, tasks = _part(shard, out), task_choices(task)
    measure = metric_for([choice.value for choice in tasks], metric, over, better, episodes, steps, interval)
    settings = settings_for(algorithms, tasks, options, measure, seed, most=MAX_RUNS // runs)
    folder = None
    if out is not None:
        from tdlambda.sweeps.folder import Folder

        folder = Folder(out, settings, measure, seed)
    elif len(settings) * runs * len(measure.positions) > _MAX_POINTS_IN_MEMORY:
        raise ValueError(f"the curves have over {_MAX_POINTS_IN_MEMORY:,} points, too many for memory; give out=")

    result = SweepResult(settings, Ledger(settings, range(runs), measure, keep_curves=not folder), folder)
    experiments = [setting.experiment for setting in settings]
    with workers_for(experiments, jobs, scheduler) as workers, _reporter(progress) as report:
        _complete(result.ledger, part, workers, folder, report)
        if folder and shard:
            folder.fill(result.ledger)
        if rerun_best and not result.missing:
            best = [settings[index] for index in result.winners if index is not None]
            result.fresh = Ledger(best, range(FRESH, FRESH + runs), measure, keep_curves=not folder)
            _complete(result.fresh, (0, 1), workers, folder, report)
    if failures := result.failures:
        warnings.warn(failures, RuntimeWarning, stacklevel=2)
    return result


def _part(shard: Any, out: Any) -> tuple[int, int]:
    """Shard n of n is shard 0, so that job arrays can count from either 0 or 1."""
    if shard is None:
        return 0, 1
    if out is None:
        raise ValueError("shards meet in a folder; give out=")
    if not isinstance(shard, (tuple, list)) or len(shard) != 2:
        raise TypeError(f"shard must be a pair (i, n), got {shard!r}")
    shards = checks.count("the number of shards", shard[1])
    return checks.count("the shard's number", shard[0], 0, shards) % shards, shards


def _complete(
    ledger: Ledger, part: tuple[int, int], workers: Workers, folder: "Folder | None", report: Progress
) -> None:
    if folder:
        folder.fill(ledger)
    stretches = list(ledger.to_do(part))
    if folder and stretches:
        folder.claim()
    report(0, sum(len(runs) for _, runs in stretches))
    try:
        for batch in run_all(workers, stretches, ledger.metric):
            if folder:
                folder.add(batch)
            if batch:
                ledger.add(batch)
                report(len(batch.runs), 0)
    finally:
        if folder:
            folder.flush()


@contextlib.contextmanager
def _reporter(progress: bool | Progress) -> Iterator[Progress]:
    """A function to tell of more runs done, and of more to do."""
    from tqdm import tqdm

    done = total = 0
    with tqdm(unit=" runs", leave=False, disable=None if progress is True else True) as bar:

        def report(more_done: int, more_to_do: int) -> None:
            nonlocal done, total
            done, total = done + more_done, total + more_to_do
            bar.total = total
            bar.update(more_done)
            if callable(progress):
                progress(done, total)

        yield report
