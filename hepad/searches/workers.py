"""Where the work of a search runs, how its progress is counted, and how finished pieces are kept."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from hepad.core.cache import CachedMap
from hepad.core.errors import HepadWarning
from hepad.core.parallel import map_on_workers, threads, worker_count
from hepad.core.progress import Progress
from hepad.io.checkpoints import Checkpoints

Item = TypeVar("Item")
Result = TypeVar("Result")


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

    def resumed(self, kind: str, function: Callable[[Any], Any], tasks: Sequence[Any], key: str | None) -> list[Any]:
        """Return the function's result for each task, from the output's folder `kind` if an earlier run left it there.

        `key` names all that decides the function. Without a key nothing is kept.
        """
        store = checkpoints_in(self._output, kind, has_key=key is not None)
        work = CachedMap(tasks, [(key, task) for task in tasks], store)
        return self.finish(work, partial(map_on_workers, function, jobs=self.cores, scheduler=self._scheduler))

    def finish(self, work: CachedMap[Item], compute: Callable[[list[Item]], Generator[Any, None, None]]) -> list[Any]:
        """Run a cached map. Each of its pieces counts as one step."""
        self.advance(work.reused)
        return work.run(compute, lambda done: self.advance(1))

    def advance(self, steps: int) -> None:
        """Count some steps as finished."""
        self._done += steps
        if self._progress and steps:
            self._progress(self._done, self._total)


def checkpoints_in(output: Path | None, kind: str, *, has_key: bool) -> Checkpoints:
    """Return the store in the output's folder `kind`. Work that has no key cannot be kept, and the user is told so."""
    if output is not None and not has_key:
        cause = "the template has no settings(), or a classifier's setting has no form in JSON"
        pieces = kind.removeprefix("evidence_")
        warnings.warn(f"{cause}, so finished {pieces} are not kept for a later run", HepadWarning, stacklevel=3)
    return Checkpoints(output / kind if output is not None and has_key else None)
