"""Copies of the command's process, which load libraries and do Python's own work on other cores.

Threads cannot do that, since they share one interpreter, and a new process would first load everything again. A copy
is safe only of a process whose content is known. So only the command line makes them, and only on Linux. Elsewhere,
and whenever a copy fails, the caller does the work itself, and so also meets any error itself.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from hepad.core.parallel import end_with_parent, worker_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_FORKS = 8


class _Fork:
    """A copy of this process, which runs `work` with its end of the `connection`."""

    def __init__(self, work: Callable[[Connection], None]) -> None:
        self.connection, other_end = Pipe()
        parent = os.getpid()
        # The copy keeps this mask, so Ctrl-C reaches only this process, which then ends the copy.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        self._pid = None
        with suppress(OSError), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of the libraries' threads, which are idle
            self._pid = os.fork()
        if self._pid == 0:
            try:
                self.connection.close()
                end_with_parent(parent)
                work(other_end)
            finally:
                os._exit(0)
        other_end.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def send(self, message: Any) -> None:
        with suppress(OSError):
            self.connection.send(message)

    def result_of(self, task: Callable[[], Result]) -> Result:
        """Return the copy's answer to a task, and give its warnings. If the copy has ended, do the task here."""
        try:
            result, doubts = self.connection.recv()
        except (EOFError, OSError):
            pass
        else:
            for doubt in doubts:
                warnings.warn(doubt, stacklevel=2)
            return result
        return task()

    def close(self) -> None:
        self.connection.close()
        if self._pid is not None:
            with suppress(ProcessLookupError, ChildProcessError):  # if the user's shell has children reaped unasked
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


class _State:
    may_fork = False
    assistant: _Fork | None = None
    cores = 1  # among which work is shared out. Only an assistant has more.


def allow_forks() -> None:
    """Say that this process runs nothing but hepad."""
    _State.may_fork = sys.platform == "linux"


@contextmanager
def assistant(jobs: int | None) -> Iterator[None]:
    """Keep a copy of this process during the block, for `prepare_aside` and `start_aside`."""
    if not _State.may_fork or worker_count(jobs) == 1 or threading.active_count() > 1:
        yield
        return
    with closing(_Fork(partial(_assist, worker_count(jobs)))) as _State.assistant:
        try:
            yield
        finally:
            _State.assistant = None


def prepare_aside(preparation: Callable[[], object]) -> None:
    """Let the assistant load what a later task will need."""
    if _State.assistant is not None:
        _State.assistant.send((preparation, False))


def start_aside(task: Callable[[], Result]) -> Callable[[], Result]:
    """Give the assistant a task, and return a function that waits for its result. Call that before the next task."""
    if _State.assistant is None:
        return task
    _State.assistant.send((task, True))
    return partial(_State.assistant.result_of, task)


def shared_out(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return the function's result for each item. In an assistant, it and some copies of it take the items in turn."""
    count = max(1, min(_State.cores, len(items), _MOST_FORKS))

    def share(first: int) -> list[Result]:
        return [function(item) for item in items[first::count]]

    results: list[Any] = [None] * len(items)
    with ExitStack() as stack:
        tasks = {first: partial(share, first) for first in range(1, count)}
        forks = {first: stack.enter_context(closing(_Fork(partial(_answer, task)))) for first, task in tasks.items()}
        results[::count] = share(0)
        for first, fork in forks.items():
            results[first::count] = fork.result_of(tasks[first])
    return results


def _assist(cores: int, connection: Connection) -> None:
    _State.cores = cores
    while True:
        task, is_awaited = connection.recv()
        if is_awaited:
            _answer(task, connection)
        else:
            task()


def _answer(task: Callable[[], object], connection: Connection) -> None:
    with warnings.catch_warnings(record=True) as caught:
        result = task()
    connection.send((result, [one.message for one in caught]))
