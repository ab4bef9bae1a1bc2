"""Where runs are done: on threads, on local processes, or on a Dask cluster. All three are standard executors."""

import concurrent.futures as futures
import contextlib
import dataclasses
import functools
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tdlambda import __version__
from tdlambda.core import checks
from tdlambda.core.pickling import pack, unpack
from tdlambda.training import shipping
from tdlambda.training.experiment import Experiment
from tdlambda.training.runner import Watcher

_CONNECT_SECONDS = 5
TICK_SECONDS = 0.5
# An adaptive cluster asks for a worker for each 5 s of submitted work. This many batches take about 15 s.
_CLUSTER_BACKLOG = 60
_LOST = "the workers were lost, as when an environment crashes, memory runs out or the scheduler stops"


@dataclasses.dataclass
class Workers:
    """`submit(function, *arguments)` has a worker call that; on a thread, with the keyword `watch` too."""

    submit: Callable[..., "futures.Future[Any]"]
    count: Callable[[], int]
    watched: bool = False
    backlog: int = 3  # how many short jobs to keep submitted for each worker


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
        yield Workers(_sending_to(pool, shipping.shipment_for(experiments)), lambda: jobs)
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
        # As a task's result it is sent once, and is made again if the workers that hold it are lost.
        shipment = client.submit(bytes, shipping.shipment_for(experiments), pure=False)
        stack.callback(shipment.release)

        def threads() -> int:
            return int(client.scheduler_info()["total_threads"])

        if not threads():
            warnings.warn("the scheduler has no workers yet; waiting for a `dask worker`", stacklevel=1)
        try:
            yield Workers(_sending_to(pool, shipment), lambda: max(1, threads()), backlog=_CLUSTER_BACKLOG)
        except distributed.KilledWorker as error:
            raise OSError(_LOST) from error


def _run_parcel(version: str, shipment: bytes, parcel: Any) -> Any:
    if version != __version__:
        raise ValueError(f"a worker has tdlambda {__version__} and this machine {version}; install the same on both")
    shipping.receive(shipment)
    function, *arguments = unpack(parcel)
    return function(*arguments)


def _sending_to(pool: Any, shipment: Any) -> Callable[..., "futures.Future[Any]"]:
    return lambda *job: pool.submit(_run_parcel, __version__, shipment, pack(job))
