"""What a job is, and the two tasks that workers run for it: look at a file, and process a range of its rows."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, digest
from hepad.features.settings import FeatureSettings
from hepad.features.table import origin
from hepad.io.formats import open_source
from hepad.io.inputs import Input, is_url
from hepad.io.source import Source


class Chunk(NamedTuple):
    """The result of one task."""

    columns: Columns
    cutflow: CutFlow
    tallies: Counter[str]  # whatever else the job counts


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a job has found out about one file."""

    step: int  # rows a task
    origins: list[Record]  # the files that its column `source` counts; none if that column is the user's own
    clusters_jets: bool  # or takes stored ones, either of which holds the GIL, and so needs processes
    settings: FeatureSettings = field(default_factory=FeatureSettings)  # how its features are made
    cutflow: CutFlow | None = None  # one that the file brings, in place of the chunks'
    counters: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


class Reader(Protocol):
    """A job's view of one open file. `process` computes the output for a range of its rows."""

    traits: Traits

    def process(self, start: int, stop: int, threads: int | None) -> Chunk: ...


class Job(Protocol):
    """What to make of each input, such as features or scores. It is sent to the workers, so it must pickle."""

    def settings(self) -> Record:
        """Return all that decides the output, besides the inputs."""

    def conclude(self, tallies: Counter[str], rows: int) -> Record:
        """Turn the summed tallies and the number of written rows into entries of the provenance."""

    def open(self, file: Input, source: Source) -> Reader: ...


@dataclass(frozen=True)
class Plan:
    """What a first look at one input has found: enough to divide it into tasks, and to lay out the output."""

    file: Input
    key: str  # changes with the file, the settings and the versions
    rows: int
    traits: Traits
    empty: Chunk  # the result for no rows, which has the output's types
    fault: HepadError | None = None  # what the job would say of a file without rows, if it is the only input

    def ranges(self) -> list[tuple[int, int]]:
        """Return the `start` and `stop` of each task's rows."""
        return [(start, min(start + self.traits.step, self.rows)) for start in range(0, self.rows, self.traits.step)]


class Task(NamedTuple):
    """A range of rows of one file. `key` is that of the file's plan, and shows whether the file has changed since."""

    file: Input
    key: str
    start: int
    stop: int


class _LastOpened(threading.local):
    """A worker's tasks mostly follow each other in one file, and opening it can cost more than a task."""

    key: str | None = None
    source: Source
    reader: Reader

    def release(self) -> None:
        if self.key is not None:
            self.key = None
            self.source.resources.close()
            del self.source, self.reader


_last = _LastOpened()
release_file = _last.release


def _open(job: Job, key: str, file: Input, source: Source) -> None:
    """Make the source this thread's open file, or close it if the job refuses it."""
    try:
        _last.reader = job.open(file, source)
    except BaseException:
        source.resources.close()
        raise
    _last.key, _last.source = key, source


def _key(settings: str, file: Input, source: Source) -> str:
    paths = [Path(path) for path in (file.path, file.labels) if path and not is_url(path)]
    stamps = [path.stat() for path in paths if path.exists()]  # the job reports a missing file of labels
    changes = [(stamp.st_size, stamp.st_mtime_ns, stamp.st_ctime_ns) for stamp in stamps]
    return digest([settings, vars(file.absolute()), source.identity, changes])


def plan_file(job: Job, settings: str, file: Input) -> Plan | HepadError:
    """Look at one input. Its fault is returned rather than raised, since the run may go on without that file."""
    _last.release()
    try:
        source = open_source(file)
    except HepadError as error:
        return error
    key = _key(settings, file, source)
    try:
        _open(job, key, file, source)
        empty, traits = _last.reader.process(0, 0, 1), _last.reader.traits
    except HepadError as error:
        if source.rows or source.cutflow or file.labels:
            return error
        # A batch job that selected nothing often writes none of the usual columns. Its file just adds no rows.
        traits = Traits(step=1, origins=[origin(file, source)], clusters_jets=False)
        return Plan(file, key, 0, traits, Chunk({}, CutFlow.of(0, {}), Counter()), fault=error)
    return Plan(file, key, source.rows, replace(traits, warnings=[*traits.warnings, *source.notes]), empty)


def run_task(job: Job, settings: str, threads: int | None, task: Task) -> Chunk | HepadError:
    """Process one range of rows. As in `plan_file`, a fault of the input is returned."""
    try:
        if _last.key != task.key:
            _last.release()
            source = open_source(task.file)
            _open(job, _key(settings, task.file, source), task.file, source)
        if _last.key != task.key:
            raise HepadError(f"{task.file.path}: it changed during the run; run again when it is complete")
        return _last.reader.process(task.start, task.stop, threads)
    except HepadError as error:
        return error
