"""Doing one batch of runs, wherever that is, and choosing how many runs make a batch."""

import itertools
import queue
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tdlambda.compiler.lanes import WIDTH
from tdlambda.core.errors import CompileError
from tdlambda.sweeps.ledger import Batch
from tdlambda.sweeps.metrics import WINDOWS, Metric
from tdlambda.sweeps.plan import Setting
from tdlambda.training.runner import Watcher
from tdlambda.training.side_by_side import company, run_side_by_side
from tdlambda.training.workers import TICK_SECONDS, Workers, result_of

_BATCH_SECONDS = 0.25
_BATCH_RECORDS = 250_000
_MOST_WAITING = 10_000


def run_batch(settings: list[Setting], runs: range, metric: Metric, watch: Watcher | None = None) -> list[Batch]:
    """One setting, or a few side by side. An error fails only the run that raised it, unless no run could work."""
    began, shapes = time.perf_counter(), [(len(runs), len(WINDOWS)), (len(runs), len(metric.positions))]
    batches = [
        Batch(setting.key, runs, np.full(shapes[0], np.nan), np.full(shapes[1], np.nan), {}, {}) for setting in settings
    ]
    experiments = [setting.experiment for setting in settings]
    parts = [range(run, run + 1) for run in runs] if experiments[0].task.runs_in_python else [runs]
    while parts:
        part = parts.pop()
        try:
            if company(experiments[0]):
                outcomes = run_side_by_side(experiments, part, watch)
            else:
                outcomes = [experiments[0].run(part, watch=watch)]
        except (CompileError, MemoryError):
            raise
        except Exception as error:
            if len(part) > 1:
                parts += [range(run, run + 1) for run in part]
            for batch in batches if len(part) == 1 else ():
                batch.errors[part[0]] = f"{type(error).__name__}: {error}"
        else:
            place = slice(part.start - runs.start, part.stop - runs.start)
            for batch, records in zip(batches, outcomes, strict=True):
                batch.scores[place], batch.curves[place] = metric.measure(records, part)
                batch.diverged |= records.diverged
                batches[0].records += sum(map(len, records.episode_parts + records.interval_parts))
    batches[0].seconds = time.perf_counter() - began
    return batches


def run_all(workers: Workers, stretches: Iterable[tuple[Setting, range]], metric: Metric) -> Iterator[Batch | None]:
    """Batches as they finish, and None now and then while none does."""
    portions = Portions(metric)
    waiting, running = portions.cut(stretches), dict[Any, Setting]()
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while True:
        count = workers.count()
        wanted = min(workers.backlog * count, _MOST_WAITING + 3 * count)
        for settings, runs in itertools.islice(waiting, max(0, wanted - len(running))):
            running[future := workers.submit(run_batch, settings, runs, metric)] = settings[0]
            future.add_done_callback(finished.put)
        if not running:
            return
        try:
            future = finished.get(timeout=TICK_SECONDS)
        except queue.Empty:
            yield None
            continue
        batches = result_of(future)
        portions.learn(running.pop(future), batches[0])
        yield from batches


class Portions:
    """Cuts stretches of runs into batches long enough to hide their overhead, and short enough to lose."""

    def __init__(self, metric: Metric) -> None:
        self._most = max(1, _BATCH_RECORDS // metric.length)
        self._sizes: dict[str, float] = {}

    def cut(self, stretches: Iterable[tuple[Setting, range]]) -> Iterator[tuple[list[Setting], range]]:
        groups: dict[tuple[Any, range], list[Setting]] = {}
        for setting, runs in stretches:
            groups.setdefault((company(setting.experiment) or setting.key, runs), []).append(setting)
        for (_, all_runs), members in groups.items():
            for first in range(0, len(members), WIDTH):
                settings, runs = members[first : first + WIDTH], all_runs
                while runs:
                    size = min(self._sizes.get(settings[0].columns["algorithm"], 1), self._most / len(settings))
                    yield settings, runs[: max(1, int(size))]
                    runs = runs[max(1, int(size)) :]

    def learn(self, setting: Setting, batch: Batch) -> None:
        method = setting.columns["algorithm"]
        size = len(batch.runs) * _BATCH_SECONDS / max(batch.seconds, 1e-6)
        if batch.diverged or batch.errors:  # these end early, and make the next setting look cheap
            size = min(size, max(2 * len(batch.runs), self._sizes.get(method, 1)))
        self._sizes[method] = min(size, len(batch.runs) * _BATCH_RECORDS / max(batch.records, 1))
