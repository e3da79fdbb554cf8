"""Measure a signal's efficiency after trainings that saw a given amount of it, here or on Dask, and keep it."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core import provenance
from hepad.core.cache import CachedMap
from hepad.core.events import digest_of
from hepad.core.parallel import Mapper, cluster, processes
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.fit.known_peak import Background
from hepad.limits.scans import Trained
from hepad.limits.signals import Signal
from hepad.limits.tagger import categories_of, tails_of
from hepad.searches.channels import ALL_EVENTS
from hepad.searches.windows.draws import Draws
from hepad.searches.windows.injection import injected
from hepad.searches.windows.toys import Toys
from hepad.searches.workers import Workers, checkpoints_in


@dataclass(frozen=True)
class Injector:
    """All that a worker needs for one signal. Its `key` names all that decides the results, if they can be kept."""

    toys: Toys
    draws: Draws
    signal: Signal  # in the cells that are split
    cells: Background  # of the fit
    key: str | None

    @classmethod
    def of(cls, signal: Signal, trained: Trained, cells: Background, split: Window) -> Self:
        # Yields are relative to the window's, so that neither the luminosity nor the generated total is in the key.
        inside, total = signal.within(split), signal.in_window(trained.window)[0]
        views = [(table, provenance.digest((weights / total).astype(np.float32))) for table, weights in inside.views]
        tables = list(map(digest_of, signal.tables))
        key = trained.key and provenance.digest(["limit", trained.key, tables, views, cells.low, cells.high])
        return cls(trained.toys, Draws.of(signal.tables[0]), inside, cells, key)

    @property
    def window(self) -> Window:
        return self.toys.windows[0]

    def __call__(self, amount: int, repeat: int) -> Record:
        """Return, for each cut, the shares of the window's signal that pass: in the window, and by view and cell."""
        run = injected(self.toys, self.draws, self.window, amount, repeat)
        # The few injected events are among those scored, but each is scored by the model that did not see it.
        tails = [tails_of(run.fit, table) for table in self.signal.tables]
        nominal, total = self.signal.nominal, self.signal.in_window(self.window)[0]
        found: dict[str, list[Any]] = {"efficiency": [], "passing": [], "variances": []}
        for cut in self.toys.settings.efficiencies:
            categories = [categories_of(own, [cut]) for own in tails]
            yields = self.signal.yields(self.cells, ALL_EVENTS, {self.signal.config.name: categories}, 1)
            found["efficiency"].append(nominal[categories[0] == 1].between(*self.window).weights.sum() / total)
            found["passing"].append(yields.values[1] / total)
            found["variances"].append(yields.variances[1] / total**2)
        return found


class Task(NamedTuple):
    """One training with injected signal."""

    injector: int
    amount: int
    repeat: int


def _run_among(injectors: Sequence[Injector], task: Task) -> Record:
    return injectors[task.injector](task.amount, task.repeat)


def _run(item: tuple[Injector, Task]) -> Record:
    return item[0](item[1].amount, item[1].repeat)


class Runner(ExitStack):
    """Runs the tasks of all rounds on one pool, which starts with the first task that no earlier run has finished."""

    def __init__(self, injectors: Sequence[Injector], workers: Workers, output: Path | None, scheduler: Any) -> None:
        super().__init__()
        self._injectors, self._workers, self._scheduler = injectors, workers, scheduler
        self._mapper: Mapper | None = None
        self._store = checkpoints_in(output, "injections", has_key=all(injector.key for injector in injectors))

    def results(self, tasks: Sequence[Task]) -> list[Record]:
        self._workers.expect(len(tasks))
        keys = [(self._injectors[task.injector].key, task.amount, task.repeat) for task in tasks]
        return self._workers.finish(CachedMap(tasks, keys, self._store), self._compute)

    def _compute(self, tasks: Sequence[Task]) -> Generator[Record, None, None]:
        if self._mapper is None:
            pool = processes(self._workers.cores) if self._scheduler is None else cluster(self._scheduler)
            self._mapper = self.enter_context(pool)
        if self._scheduler is None:  # a process is sent the function with every task, but a cluster only once
            yield from self._mapper(_run, ((self._injectors[task.injector], task) for task in tasks))
        else:
            yield from self._mapper(partial(_run_among, self._injectors), tasks)
