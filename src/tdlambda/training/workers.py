"""Where runs are done: on threads, on local processes, or on a Dask cluster. All three are standard executors."""

import concurrent.futures as futures
import contextlib
import dataclasses
import functools
import os
import signal
import sys
import sysconfig
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle
import gymnasium

from tdlambda import __version__
from tdlambda.core import checks
from tdlambda.core.pieces import Piece
from tdlambda.training.experiment import Experiment
from tdlambda.training.runner import Watcher

_CONNECT_SECONDS = 5
TICK_SECONDS = 0.5
_LOST = "the workers were lost, as when an environment crashes, memory runs out or the scheduler stops"


@dataclasses.dataclass
class Workers:
    """`submit(function, *arguments)` has a worker call that; on a thread, with the keyword `watch` too."""

    submit: Callable[..., "futures.Future[Any]"]
    count: Callable[[], int]
    watched: bool = False


def cores(jobs: int | None) -> int:
    """How many workers `jobs` asks for; -1 or None is every core."""
    if jobs is None or jobs == -1:
        import joblib

        return int(joblib.cpu_count())
    return checks.count("jobs", jobs)


def workers_for(
    experiments: list[Experiment], jobs: int, scheduler: Any = None, watch: Watcher | None = None
) -> contextlib.AbstractContextManager[Workers]:
    if scheduler is not None:
        return _cluster(scheduler, experiments)
    if jobs > 1 and any(experiment.holds_the_gil for experiment in experiments):
        return _processes(jobs, experiments)
    return _threads(jobs, watch)


def result_of(future: "futures.Future[Any]") -> Any:
    try:
        return future.result()
    except (futures.BrokenExecutor, futures.CancelledError) as error:
        raise OSError(_LOST) from error


@contextlib.contextmanager
def _threads(jobs: int, watch: Watcher | None) -> Iterator[Workers]:
    stopped = threading.Event()

    def relay(done: float) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt
        if watch:
            watch(done)

    pool = futures.ThreadPoolExecutor(jobs)
    try:
        yield Workers(functools.partial(pool.submit, watch=relay), lambda: jobs, watched=True)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _processes(jobs: int, experiments: list[Experiment]) -> Iterator[Workers]:
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, initializer=_serve, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"})
    try:
        yield Workers(_sending_to(pool, experiments), lambda: jobs)
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(TICK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextlib.contextmanager
def _cluster(scheduler: Any, experiments: list[Experiment]) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise ImportError("a scheduler needs Dask: in tdlambda's folder, pip install '.[dask]'") from error
    with contextlib.ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except OSError as error:
                raise ValueError(
                    f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`"
                ) from error
        pool = client.get_executor(pure=False)
        stack.callback(pool.shutdown, wait=False)
        stack.enter_context(_by_value(experiments))

        def threads() -> int:
            return int(client.scheduler_info()["total_threads"])

        if not threads():
            warnings.warn("the scheduler has no workers yet; waiting for a `dask worker`", stacklevel=1)
        try:
            yield Workers(_sending_to(pool, experiments), lambda: max(1, threads()))
        except distributed.KilledWorker as error:
            raise OSError(_LOST) from error


def _sending_to(pool: Any, experiments: list[Experiment]) -> Callable[..., "futures.Future[Any]"]:
    """A worker may not have run the code that registered an environment, so its entry travels too."""
    entries = {spec.id: spec for experiment in experiments if (spec := experiment.task.registration)}
    return lambda *job: pool.submit(_run_parcel, __version__, cloudpickle.dumps((entries, *job)))


def _run_parcel(version: str, parcel: bytes) -> Any:
    if version != __version__:
        raise ValueError(f"a worker has tdlambda {__version__} and this machine {version}; install the same on both")
    entries, function, *arguments = cloudpickle.loads(parcel)
    gymnasium.registry.update(entries)
    return function(*arguments)


@contextlib.contextmanager
def _by_value(experiments: list[Experiment]) -> Iterator[None]:
    """Send the code of the user's own modules, which a worker on another disk could not import."""
    names = {name for experiment in experiments for name in _module_names(list(vars(experiment).values()))}
    installed = tuple(sysconfig.get_path(place) for place in ("stdlib", "purelib", "platlib"))
    modules = [
        sys.modules[name]
        for name in names - cloudpickle.list_registry_pickle_by_value()
        if name.partition(".")[0] != "tdlambda"
        and not (getattr(sys.modules.get(name), "__file__", None) or installed[0]).startswith(installed)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _module_names(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        yield getattr(value, "__module__", None) or ""
        if isinstance(value, Piece):
            yield from _module_names(value.settings().values())
        elif isinstance(value, gymnasium.Wrapper):
            yield from _module_names([value.env])
