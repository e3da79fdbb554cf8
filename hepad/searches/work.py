"""Where the fits of a search run: the data's on threads, and toys and injections on processes or Dask."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hepad.core import provenance
from hepad.core.parallel import cluster, processes, threads, worker_count
from hepad.core.regions import Window
from hepad.io.checkpoints import Checkpoints
from hepad.searches.counting import Experiment, Trained, train_window
from hepad.searches.injection import Injector
from hepad.searches.settings import Settings
from hepad.searches.toys import Toys


class Work:
    def __init__(
        self,
        output: str | os.PathLike[str] | None,
        jobs: int | None,
        scheduler: Any,
        progress: Callable[[int, int | None], object] | None,
        *,
        total: int,
    ) -> None:
        self._output, self._cores, self._scheduler = output, worker_count(jobs), scheduler
        self._progress, self._total, self._done = progress, total, 0

    def scan(self, observed: Experiment, windows: Sequence[Window], settings: Settings) -> Iterator[list[Trained]]:
        workers = min(self._cores, len(windows))
        with threads(workers) as mapper:
            for trained in mapper(
                partial(train_window, observed, settings=settings, jobs=self._cores // workers), windows
            ):
                self._advance(1)
                yield trained

    def resumed(self, kind: str, function: Toys | Injector, tasks: Sequence[Any]) -> list[Any]:
        """The function's result for each task, from the folder `kind` if an earlier run left it there."""
        if not tasks:
            return []
        store, shared = Checkpoints(None if self._output is None else Path(self._output) / kind), function.key()
        keys = [provenance.digest([shared, task]) for task in tasks]
        results = list(map(store.get, keys))
        due = [k for k, result in enumerate(results) if result is None]
        self._advance(len(tasks) - len(due))
        if due:
            with (
                processes(min(self._cores, len(due))) if self._scheduler is None else cluster(self._scheduler) as mapper
            ):
                for k, result in zip(due, mapper(function, (tasks[k] for k in due)), strict=True):
                    results[k] = store.put(keys[k], result, task=tasks[k])
                    self._advance(1)
        return results

    def _advance(self, steps: int) -> None:
        self._done += steps
        if self._progress:
            self._progress(self._done, self._total)
