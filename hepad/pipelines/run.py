"""Run a job over files and write one table, in input order, whatever the number of workers.

With several inputs, each one's rows are first kept in a part file. So a file that turns out bad half way can be
left out whole, and an interrupted run resumes.

A task is up to 1,000 events or 131,072 table rows of one file, and Dask repeats those of a worker that dies. A part
belongs to the settings, the models, and its input's path, size and times of change, or for a URL the ROOT file's UUID
and size.
"""

import logging
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any

from hepad.core import html, provenance
from hepad.core.cache import CachedMap
from hepad.core.cutflow import CutFlow, cutflow_rows
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.parallel import Mapper, cluster, processes, worker_count
from hepad.core.progress import reporter
from hepad.core.provenance import Record
from hepad.features.settings import agreed_settings, check_alike
from hepad.io.inputs import Input
from hepad.io.joining import common_columns, warn_of_left_out
from hepad.io.outputs import atomic, check_free
from hepad.io.writer import TREE, check_suffix, table_writer
from hepad.pipelines.job import Chunk, Job, Plan, Task, plan_file, release_file, run_task
from hepad.pipelines.parts import FileRows, Parts, read_part
from hepad.pipelines.repeats import IDENTITY, Repeats

Progress = Callable[[int, int], object]
"""Called with the rows done and the rows to do."""

_FILES_WORTH_PROCESSES = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Written:
    """What `write_features` or `write_scores` wrote.

    Attributes
    ----------
    output
        The path of the table that was written.
    rows
        The number of rows in that table.
    cutflow
        The events and the weight that remain after each cut, summed over all inputs.
    provenance
        The record of what made the table (settings, input files and library versions), as it is stored in the file.
    """

    output: Path
    rows: int
    cutflow: CutFlow
    provenance: Record

    def __repr__(self) -> str:
        return f"Written(output={str(self.output)!r}, rows={self.rows}, skipped={len(self.skipped)})"

    def _repr_html_(self) -> str:
        sentences = [f"Wrote {self.rows:,} rows to {self.output}", *(f"Skipped {fault}" for fault in self.skipped)]
        return html.paragraphs(sentences) + html.table(cutflow_rows(self.cutflow))

    @property
    def skipped(self) -> list[str]:
        """The error message of each bad input that was left out because of `skip_bad=True`."""
        return self.provenance["skipped"]

    def to_json(self) -> Record:
        """Return the output's path, its rows, the cut flow and the provenance as one dict of JSON's types."""
        return {"output": str(self.output), "rows": self.rows, "cutflow": self.cutflow.to_json()} | self.provenance


@dataclass(kw_only=True)
class Run:
    """One job's way from its inputs to one output. The fields are the options of `write_features` of those names.

    `last_cut` is the last step of the cut flow that all written rows pass, if that is the trigger or a later one.
    """

    job: Job
    kind: str
    output: Path
    tree: str = TREE
    jobs: int | None = None
    scheduler: Any = None
    skip_bad: bool = False
    progress: Progress | bool | None = None
    last_cut: str | None = None

    def __call__(self, inputs: Sequence[Input], *, force: bool, also_read: Iterable[str]) -> Written:
        """Process the inputs and write the output.

        `force` lets it replace an old output, but never one of the `inputs` or of the files `also_read`.
        """
        check_suffix(self.output)
        read = [path for file in inputs for path in (file.path, file.labels) if path]
        check_free([self.output], [*read, *also_read], force=force)
        self._skipped: list[HepadError] = []
        self._record = provenance.record(self.kind, **self.job.settings())
        self._settings = provenance.digest(self._record)
        parts_folder = self.output.with_name(f".{self.output.name}.parts")
        with ExitStack() as stack:
            (draft,) = stack.enter_context(atomic([self.output], force=force))
            stack.callback(release_file)
            self._report = stack.enter_context(reporter(self.progress, "rows"))
            self._cluster = None if self.scheduler is None else stack.enter_context(cluster(self.scheduler))
            plans = self._plan([file.absolute() for file in inputs] if self._cluster else inputs)
            if len(inputs) == 1:
                files: Iterable[FileRows] = stack.enter_context(closing(self._process(plans)))
            else:
                files = self._process_into_parts(plans, parts_folder)
                plans = self._survivors([plan for plan, _ in files])
            written = self._write(draft, plans, files)
            shutil.rmtree(parts_folder, ignore_errors=True)  # while the output's lock still covers the parts
        return written

    def _mapper(self, workers: int) -> AbstractContextManager[Mapper]:
        if self._cluster:
            return nullcontext(self._cluster)
        return processes(min(workers, worker_count(self.jobs)))

    def _set_aside(self, error: HepadError) -> None:
        if not self.skip_bad:
            raise error
        self._skipped.append(error)

    def _survivors(self, plans: list[Plan]) -> list[Plan]:
        """Return the plans of the inputs that were not skipped, or refuse if they give no output."""
        if not plans:
            raise HepadError(f"no input is usable; the first fault: {self._skipped[0]}")
        for plan in _deciding(plans):
            if plan.fault:
                raise plan.fault
        return plans

    def _plan(self, inputs: Sequence[Input]) -> list[Plan]:
        """Take a first look at each input."""
        plans = []
        workers = len(inputs) if len(inputs) >= _FILES_WORTH_PROCESSES else 1
        with self._mapper(workers) as mapper:
            for plan in mapper(partial(plan_file, self.job, self._settings), inputs):
                if isinstance(plan, HepadError):
                    self._set_aside(plan)
                else:
                    plans.append(plan)
        _output_columns(self._survivors(plans))  # refuse a mismatch before the work
        return plans

    def _process(self, plans: list[Plan]) -> Generator[FileRows, None, None]:
        """Start the workers, and yield each input with the results of its tasks."""
        tasks = [Task(plan.file, plan.key, *rows) for plan in plans for rows in plan.ranges()]
        in_processes = len(tasks) > 1 and any(plan.traits.clusters_jets for plan in plans)
        threads = 1 if in_processes or self._cluster else self.jobs
        with self._mapper(len(tasks) if in_processes else 1) as mapper:
            results = mapper(partial(run_task, self.job, self._settings, threads), tasks)
            results = self._reported(tasks, results)
            for plan in plans:
                chunks = islice(results, len(plan.ranges()))
                yield plan, chunks
                for _ in chunks:  # the rest of a file that turned out bad
                    pass

    def _reported(self, tasks: list[Task], results: Iterator[Chunk | HepadError]) -> Iterator[Chunk | HepadError]:
        """Pass the results on and report the progress. A bad input that may not be skipped stops the run at once."""
        report = self._report or (lambda done, total: None)
        total = sum(task.stop - task.start for task in tasks)
        done = 0
        report(done, total)
        for task, result in zip(tasks, results, strict=True):
            if isinstance(result, HepadError) and not self.skip_bad:
                raise result
            done += task.stop - task.start
            report(done, total)
            yield result

    def _process_into_parts(self, plans: list[Plan], folder: Path) -> list[FileRows]:
        """Make the parts that are not there yet, and return each good input with the rows of its part."""
        with_rows = [plan for plan in plans if plan.rows]
        keys = [plan.key for plan in with_rows]
        work = CachedMap(with_rows, keys, Parts(folder))
        if work.reused:
            _log.info("resuming: %d of %d files are done", work.reused, len(with_rows))
        parts = dict(zip(keys, work.run(self._process), strict=True))
        files: list[FileRows] = []
        for plan in plans:
            if not plan.rows:
                files.append((plan, []))
            elif isinstance(parts[plan.key], HepadError):
                self._set_aside(parts[plan.key])
            else:
                files.append((plan, read_part(parts[plan.key], plan)))
        return files

    def _write(self, draft: Path, plans: list[Plan], files: Iterable[FileRows]) -> Written:
        """Join the inputs' rows into the output, with their summed cut flow and the provenance."""
        columns = _output_columns(plans)
        deciding = _deciding(plans)
        counters = deciding[0].traits.counters
        cutflows = []
        tallies = Counter[str]()
        sources: list[Record] = []
        repeats = Repeats()
        with table_writer(draft, self.output.suffix, columns, tree=self.tree, counters=counters) as writer:
            for plan, chunks in files:
                cutflow = plan.empty.cutflow
                for chunk in chunks:
                    if isinstance(chunk, HepadError):
                        raise chunk
                    rows = chunk.columns
                    if plan.traits.origins:  # its column `source` counts from the first of its own origins
                        rows = rows | {"source": rows["source"] + len(sources)}
                    writer.append(repeats.without(rows, plan.file.path), table=plan.file.path)
                    cutflow += chunk.cutflow
                    tallies += chunk.tallies
                cutflow = plan.traits.cutflow or cutflow
                sources += _sources(plan, cutflow)
                if _counts_events(cutflow):  # a sum keeps only the steps that all have
                    cutflows.append(cutflow)
            total = reduce(add, cutflows) if cutflows else deciding[0].empty.cutflow
            total = repeats.corrected(total, self.last_cut)
            settings = agreed_settings([(plan.file.path, plan.traits.settings) for plan in deciding], joined=True)
            record = self._record | provenance.plain(self.job.conclude(tallies, writer.rows))
            record |= {"sources": sources, "skipped": [str(error) for error in self._skipped]}
            record |= settings.to_record()
            writer.finish(record, total)
        if repeats.count:
            cause = f"{listing(repeats.files, most=3)}: {repeats.count:,} events have come before"
            warnings.warn(f"{cause}, with the same ids and jets, so they are counted once", HepadWarning, stacklevel=4)
        self._warn(plans, columns, total)
        return Written(self.output, writer.rows, total, record)

    def _warn(self, plans: list[Plan], columns: dict[str, Any], cutflow: CutFlow) -> None:
        messages = [f"skipped {error}" for error in self._skipped]
        messages += [message for plan in plans for message in plan.traits.warnings]
        warn_of_left_out(_empty_tables(plans), columns)
        has_clustered = cutflow.steps["all"].events and all(plan.traits.clusters_jets for plan in _deciding(plans))
        first_empty_step = next((step for step, count in cutflow.steps.items() if not count.events), "all")
        if first_empty_step not in ("all", "two jets", "trigger", "signal region"):
            messages.append(f"no event is left after the cut '{first_empty_step}'; loosen it")
        elif has_clustered and not cutflow.steps["trigger"].events:
            remedy = "check the particles or the jets, `unit=` and `trigger=`"
            messages.append(f"no event has two jets and passes the trigger; {remedy}")
        for message in dict.fromkeys(messages):
            warnings.warn(message, HepadWarning, stacklevel=5)


def _output_columns(plans: list[Plan]) -> dict[str, Any]:
    """Return the output's columns without rows, or refuse inputs that were not made alike."""
    # A skim without rows still adds its cut flow, so it too must have been made alike.
    counted = [plan for plan in plans if plan.rows or _counts_events(plan.traits.cutflow)]
    check_alike((plan.file.path, plan.traits.settings) for plan in counted)
    return common_columns(_empty_tables(plans))


def _sources(plan: Plan, cutflow: CutFlow) -> list[Record]:
    """Return the files that an input's rows came from. If that is one file, the input's cut flow is that file's."""
    origins = plan.traits.origins
    if len(origins) == 1:
        return [{"cutflow": cutflow.to_json()} | origins[0]]
    return origins


def _deciding(plans: list[Plan]) -> list[Plan]:
    """Return the inputs that decide the output's columns: those with rows, or else one that the job can read."""
    with_rows = [plan for plan in plans if plan.rows]
    readable = [plan for plan in plans if not plan.fault]
    return with_rows or readable[:1] or plans[:1]


def _counts_events(cutflow: CutFlow | None) -> bool:
    return cutflow is not None and cutflow.steps["all"].events > 0


def _empty_tables(plans: list[Plan]) -> list[tuple[str, dict[str, Any]]]:
    """Return the path and the columns, without rows, of each input that decides the output's columns."""
    tables = []
    for plan in _deciding(plans):
        columns = {name: values for name, values in plan.empty.columns.items() if name != IDENTITY}
        tables.append((plan.file.path, columns))
    return tables
