"""What a job is, and the two tasks that workers run for it: look at a file, and process a range of its rows."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, digest
from hepad.features.settings import FeatureSettings
from hepad.io.formats import open_source
from hepad.io.inputs import Input, is_url
from hepad.io.source import Source


class Chunk(NamedTuple):
    columns: Columns
    cutflow: CutFlow
    tallies: Counter[str]  # whatever else the job counts


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a job has found out about one file."""

    step: int  # rows a task
    origins: list[Record]  # the files that its column `source` counts; none if that column is the user's own
    clusters_jets: bool  # which holds the GIL, and so needs processes
    settings: FeatureSettings = field(default_factory=FeatureSettings)  # how its features are made
    cutflow: CutFlow | None = None  # one that the file brings, in place of the chunks'
    counters: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


class Reader(Protocol):
    traits: Traits

    def process(self, start: int, stop: int, threads: int | None) -> Chunk: ...


class Job(Protocol):
    """It is pickled for each task."""

    def settings(self) -> Record:
        """All that decides the output, besides the inputs."""

    def open(self, file: Input, source: Source) -> Reader: ...


@dataclass(frozen=True)
class Plan:
    file: Input
    key: str  # changes with the file, the settings and the versions
    rows: int
    traits: Traits
    empty: Chunk  # the result for no rows, which has the output's types

    def ranges(self) -> list[tuple[int, int]]:
        return [(start, min(start + self.traits.step, self.rows)) for start in range(0, self.rows, self.traits.step)]


class Task(NamedTuple):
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


def _open(job: Job, settings: str, file: Input) -> str:
    _last.release()
    _last.source = source = open_source(file)
    try:
        _last.reader = job.open(file, source)
    except BaseException:
        source.resources.close()
        raise
    stamps = [Path(path).stat() for path in (file.path, file.labels) if path and not is_url(path)]
    changes = [(stamp.st_size, stamp.st_mtime_ns, stamp.st_ctime_ns) for stamp in stamps]
    _last.key = digest([settings, vars(file.absolute()), source.identity, changes])
    return _last.key


def plan_file(job: Job, settings: str, file: Input) -> Plan | HepadError:
    """Bad input is returned rather than raised, since the run may go on without that file."""
    try:
        key = _open(job, settings, file)
        return Plan(file, key, _last.source.rows, _last.reader.traits, _last.reader.process(0, 0, 1))
    except HepadError as error:
        return error


def run_task(job: Job, settings: str, threads: int | None, task: Task) -> Chunk | HepadError:
    try:
        if _last.key != task.key and _open(job, settings, task.file) != task.key:
            raise HepadError(f"{task.file.path}: it changed during the run; run again when it is complete")
        return _last.reader.process(task.start, task.stop, threads)
    except HepadError as error:
        return error
