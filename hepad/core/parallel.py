"""Ordered maps over threads, processes or a Dask cluster, and seeds that do not depend on how many there are."""

import logging
import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, Protocol, TypeVar

import cloudpickle
import loky
import numpy as np
from loky.process_executor import TerminatedWorkerError

from hepad.core.errors import HepadError
from hepad.core.provenance import source_digest

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.2


class Mapper(Protocol):
    """Like `map`: results come lazily and in the order of the items, wherever they are computed."""

    def __call__(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]: ...


def worker_count(jobs: int | None) -> int:
    """Return the number of workers that `jobs` asks for.

    None and -1 mean every core that this process may use, -2 all but one, and so on.
    """
    if jobs == 0:
        raise HepadError("the number of jobs is 0; give 1 or more, or -1 for all cores")
    if jobs is None:
        jobs = -1
    return jobs if jobs > 0 else max(1, loky.cpu_count() + 1 + jobs)


def seeds(random_state: int | np.random.RandomState | np.random.Generator | None, count: int) -> list[int]:
    """Return `count` independent 32-bit seeds. The first ones stay the same when more are asked for."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        random_state = int.from_bytes(random_state.bytes(16))
    return [int(seed) for seed in np.random.SeedSequence(random_state).generate_state(count)]


def map_on_workers(
    function: Callable[[Item], Result], items: Sequence[Item], *, jobs: int | None, scheduler: Any
) -> Generator[Result, None, None]:
    """Yield `function` of each of the `items`, from a Dask `scheduler` if one is given, else from `jobs` processes."""
    workers = min(worker_count(jobs), len(items))
    pool = processes(workers) if scheduler is None else cluster(scheduler)
    with pool as mapper:
        yield from mapper(function, items)


@contextmanager
def threads(jobs: int | None) -> Iterator[Mapper]:
    """Give a mapper that runs in threads, for work that releases Python's global interpreter lock, as kernels do."""
    workers = worker_count(jobs)
    if workers == 1:
        yield map
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield ordered(pool.submit, ahead=4 * workers)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def processes(jobs: int | None) -> Iterator[Mapper]:
    """Give a mapper that runs in new processes, for work that holds Python's global interpreter lock.

    The pool is loky's. It sends functions and items with cloudpickle, so they may be defined in a notebook or in the
    running script, and it does not run that script again in the workers. Leaving the block ends all workers at once.
    """
    workers = worker_count(jobs)
    if workers == 1:
        yield map
        return
    environment = {
        # loky would take a worker that grows by 300 MB for a leaking one, and restart it. Ours hold whole tables.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
        # A worker that crashes prints its stack only if the user has asked Python for that.
        "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),
    }
    pool = loky.ProcessPoolExecutor(workers, initializer=end_with_parent, initargs=(os.getpid(),), env=environment)
    resource_tracker.ensure_running()  # starting this helper process later would undo the mask below

    def submit(function: Callable[[Item], Result], item: Item) -> Future[Result]:
        # Workers start here and inherit the mask, so Ctrl-C reaches only this process, which then ends them.
        with _interruptions_put_off():
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                return pool.submit(function, item)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def mapper(function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        try:
            yield from ordered(submit, ahead=2 * workers)(function, items)
        except TerminatedWorkerError:
            cause = "a worker process died, perhaps for lack of memory"
            raise HepadError(f"{cause}; try again with fewer `jobs=`") from None

    try:
        yield mapper
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _interruptions_put_off() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM act after the block. The pool cannot end a worker that it has only half started.

    A mask is not enough, since another thread can take the signal, and Python then still interrupts this one.
    """
    caught: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    try:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                if is_main_thread and callable(signal.getsignal(number)):
                    usual_handler = signal.signal(number, lambda received, frame: caught.append(received))
                    stack.callback(signal.signal, number, usual_handler)
            yield
    finally:
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def cluster(scheduler: Any) -> Iterator[Mapper]:
    """Give a mapper that runs on a Dask cluster, from a `distributed.Client` or the address of its scheduler.

    If a worker is lost, Dask runs its tasks again on another.
    """
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise HepadError("a scheduler needs Dask; install hepad's extra [dask]") from None
    with ExitStack() as stack:
        try:
            client = scheduler
            if isinstance(scheduler, str):
                client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError):
            raise HepadError(f"{scheduler}: no Dask scheduler answers there; check the address") from None
        slots = sum(client.nthreads().values())
        if not slots:
            logging.getLogger(__name__).info("waiting for the cluster's first worker")
        try:
            # Batch workers may be yet to come, and an adaptive cluster grows only when tasks wait.
            yield partial(_map_on, client, max(256, 4 * slots))
        except KilledWorker:
            raise HepadError(
                "one task killed several Dask workers, perhaps for lack of memory; give each 1 GB"
            ) from None
        except (CancelledError, CommClosedError):
            raise HepadError("the Dask scheduler was lost; start it again, and rerun to resume") from None


def _map_on(client: Any, ahead: int, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    # The function may hold a whole table, so it travels once. Unlike scattered data, a task's result survives a worker.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)

    def submit(_: Any, item: Item) -> Any:
        return client.submit(_call_with_same_source, source_digest(), shared, item, pure=False)

    return ordered(submit, ahead)(function, items)


def _call_with_same_source(client_source: str, function: Callable[[Item], Result], item: Item) -> Result:
    """Run one task on a Dask worker. The client would store what other code computes as if it were its own."""
    if source_digest() != client_source:
        raise HepadError("a Dask worker has another hepad than this one; install the same there, and start it again")
    return function(item)


def ordered(submit: Callable[..., Any], ahead: int) -> Mapper:
    """Make a mapper from `submit(function, item)`, which starts one task and returns its future.

    At most `ahead` tasks are running or waiting to be collected at any time, which bounds the memory in use.
    """

    def mapper(function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    return mapper


def end_with_parent(parent: int) -> None:
    """Make this worker exit when the process `parent` is gone. loky's workers would otherwise outlive a killed run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
