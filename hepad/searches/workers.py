"""Where the work of a search runs, how its progress is counted, and how finished pieces are kept."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hepad.core import provenance
from hepad.core.errors import HepadWarning
from hepad.core.parallel import cluster, processes, threads, worker_count
from hepad.io.checkpoints import Checkpoints

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int | None], object]


class Workers:
    """The data are searched on threads, and toys and injections on processes or on Dask."""

    def __init__(
        self, jobs: int | None, output: Path | None = None, scheduler: Any = None, progress: Progress | None = None
    ) -> None:
        self.cores, self._output, self._scheduler, self._progress = worker_count(jobs), output, scheduler, progress
        self._total = self._done = 0

    def expect(self, steps: int) -> None:
        """Add to the total that the progress is measured against."""
        self._total += steps

    def on_threads(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the function's result for each item. Each counts as one step."""
        with threads(max(1, min(self.cores, len(items)))) as mapper:
            for result in mapper(function, items):
                self.advance(1)
                yield result

    def resumed(self, kind: str, function: Callable[[Any], Any], tasks: Sequence[Any], keys: list[str]) -> list[Any]:
        """Return the function's result for each task, from the output's folder `kind` if an earlier run left it there.

        `keys` name all that decides the function. Results are stored under the first, and looked for under each.
        Without a key nothing is kept.
        """
        if self._output is not None and tasks and not keys:
            cause = "the template has no settings(), or a classifier's setting has no form in JSON"
            warnings.warn(f"{cause}, so finished toys are not kept for a later run", HepadWarning, stacklevel=2)
        store = Checkpoints(self._output / kind if self._output is not None and keys else None)
        names = [[provenance.digest([key, task]) for key in keys or [""]] for task in tasks]
        results = [next((kept for kept in map(store.get, own) if kept is not None), None) for own in names]
        due = [k for k, result in enumerate(results) if result is None]
        self.advance(len(tasks) - len(due))
        if due:
            pool = processes(min(self.cores, len(due))) if self._scheduler is None else cluster(self._scheduler)
            with pool as mapper:
                for k, result in zip(due, mapper(function, (tasks[k] for k in due)), strict=True):
                    results[k] = store.put(names[k][0], result, task=tasks[k])
                    self.advance(1)
        return results

    def advance(self, steps: int) -> None:
        """Count some steps as finished."""
        self._done += steps
        if self._progress and steps:
            self._progress(self._done, self._total)
