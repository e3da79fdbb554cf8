"""Run a job over files and write one table, in input order, whatever the number of workers.

With several inputs, each one's rows are first kept in a part file. So a file that turns out bad half way can be
left out whole, and an interrupted run resumes.
"""

import logging
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any

from hepad.core import provenance
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.parallel import Mapper, cluster, processes, worker_count
from hepad.core.provenance import Record
from hepad.features.settings import agreed_settings, check_alike
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.joining import common_columns, warn_of_left_out
from hepad.io.outputs import atomic, check_free
from hepad.io.writer import TREE, check_suffix, table_writer
from hepad.pipelines.job import Chunk, Job, Plan, Task, plan_file, release_file, run_task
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
    progress: Progress | None = None
    last_cut: str | None = None

    def __call__(
        self,
        inputs: Sequence[Input],
        *,
        force: bool,
        also_read: Iterable[str] = (),
        conclude: Callable[[Counter[str], int], Record] = lambda tallies, rows: {},
    ) -> Written:
        """Process the inputs and write the output.

        `also_read` are further files that the output may not replace. `conclude` turns the summed tallies and the
        number of rows into entries of the provenance.
        """
        check_suffix(self.output)
        read = [path for file in inputs for path in (file.path, file.labels) if path]
        check_free([self.output], [*read, *also_read], force=force)
        self._skipped: list[HepadError] = []
        self._record = provenance.record(self.kind, **self.job.settings())
        self._settings = provenance.digest(self._record)
        self._folder = self.output.with_name(f".{self.output.name}.parts")
        with ExitStack() as stack:
            (draft,) = stack.enter_context(atomic([self.output], force=force))
            stack.callback(release_file)
            self._cluster = None if self.scheduler is None else stack.enter_context(cluster(self.scheduler))
            plans = self._plan([file.absolute() for file in inputs] if self._cluster else inputs)
            if len(inputs) == 1:
                with self._workers(plans) as results:
                    written = self._write(draft, plans, lambda plan: results, conclude)
            else:
                written = self._write(draft, self._fill_parts(plans), self._read_part, conclude)
            shutil.rmtree(self._folder, ignore_errors=True)  # while the output's lock still covers the parts
        return written

    def _mapper(self, workers: int) -> AbstractContextManager[Mapper]:
        return nullcontext(self._cluster) if self._cluster else processes(min(workers, worker_count(self.jobs)))

    def _set_aside(self, error: HepadError) -> None:
        if not self.skip_bad:
            raise error
        self._skipped.append(error)

    def _survivors(self, plans: list[Plan]) -> list[Plan]:
        if not plans:
            raise HepadError(f"no input is usable; the first fault: {self._skipped[0]}")
        if faults := [plan.fault for plan in _deciding(plans) if plan.fault]:
            raise faults[0]
        return plans

    def _plan(self, inputs: Sequence[Input]) -> list[Plan]:
        plans = []
        with self._mapper(len(inputs) if len(inputs) >= _FILES_WORTH_PROCESSES else 1) as mapper:
            for plan in mapper(partial(plan_file, self.job, self._settings), inputs):
                if isinstance(plan, HepadError):
                    self._set_aside(plan)
                else:
                    plans.append(plan)
        self._columns(self._survivors(plans))  # refuse a mismatch before the work
        return plans

    def _columns(self, plans: list[Plan]) -> dict[str, Any]:
        # A skim without rows still adds its cut flow, so it too must have been made alike.
        counted = [plan for plan in plans if plan.rows or _counts_events(plan.traits.cutflow)]
        check_alike((plan.file.path, plan.traits.settings) for plan in counted)
        return common_columns(_empty_tables(plans))

    @contextmanager
    def _workers(self, plans: list[Plan]) -> Iterator[Iterator[Chunk | HepadError]]:
        """Start the workers, and give the results of all ranges of these files, in order."""
        tasks = [Task(plan.file, plan.key, *rows) for plan in plans for rows in plan.ranges()]
        total = sum(plan.rows for plan in plans)
        in_processes = len(tasks) > 1 and any(plan.traits.clusters_jets for plan in plans)
        threads = 1 if in_processes or self._cluster else self.jobs

        def reported(results: Iterator[Chunk | HepadError]) -> Iterator[Chunk | HepadError]:
            done, report = 0, self.progress or (lambda done, total: None)
            report(done, total)
            for task, result in zip(tasks, results, strict=True):
                done += task.stop - task.start
                report(done, total)
                yield result

        with self._mapper(len(tasks) if in_processes else 1) as mapper:
            yield reported(mapper(partial(run_task, self.job, self._settings, threads), tasks))

    def _part(self, plan: Plan) -> Path:
        return self._folder / f"{plan.key}.parquet"

    def _fill_parts(self, plans: list[Plan]) -> list[Plan]:
        """Make the parts that are not there yet, and return the plans without those of files that turned out bad."""
        filled = [plan for plan in plans if plan.rows]
        missing, bad_keys = [plan for plan in filled if not self._is_finished(plan)], set()
        if len(missing) < len(filled):
            _log.info("resuming: %d of %d files are done", len(filled) - len(missing), len(filled))
        with self._workers(missing) as results:
            for plan in missing:
                own = islice(results, len(plan.ranges()))
                try:
                    self._write_part(plan, own)
                except _BadFile as bad:
                    self._set_aside(bad.args[0])
                    bad_keys.add(plan.key)
                    for _ in own:
                        pass
        return self._survivors([plan for plan in plans if plan.key not in bad_keys])

    def _is_finished(self, plan: Plan) -> bool:
        with suppress(HepadError), open_source(Input(str(self._part(plan)))):
            return True
        self._part(plan).unlink(missing_ok=True)
        return False

    def _write_part(self, plan: Plan, results: Iterable[Chunk | HepadError]) -> None:
        cutflow, tallies = plan.empty.cutflow, Counter[str]()
        with (
            atomic([self._part(plan)], shared=True) as (draft,),
            table_writer(draft, ".parquet", plan.empty.columns) as writer,
        ):
            for chunk in results:
                if isinstance(chunk, HepadError):
                    raise _BadFile(chunk)
                writer.append(chunk.columns)
                cutflow, tallies = cutflow + chunk.cutflow, tallies + chunk.tallies
            writer.finish(provenance.record("part", tallies=tallies), cutflow)

    def _read_part(self, plan: Plan) -> Iterator[Chunk]:
        if not plan.rows:
            return
        with open_source(Input(str(self._part(plan)))) as part:
            yield Chunk(plan.empty.columns, part.cutflow or plan.empty.cutflow, Counter(part.provenance[0]["tallies"]))
            names = [name for name in plan.empty.columns if name != IDENTITY or name in part.columns]
            for start in range(0, part.rows, plan.traits.step):
                yield plan.empty._replace(columns=part.read(names, start, start + plan.traits.step))

    def _write(
        self,
        draft: Path,
        plans: list[Plan],
        results_of: Callable[[Plan], Iterable[Chunk | HepadError]],
        conclude: Callable[[Counter[str], int], Record],
    ) -> Written:
        columns, cutflows, tallies = self._columns(plans), [], Counter[str]()
        sources: list[Record] = []
        repeats = Repeats()
        counters = _deciding(plans)[0].traits.counters
        with table_writer(draft, self.output.suffix, columns, tree=self.tree, counters=counters) as writer:
            for plan in plans:
                cutflow, origins = plan.empty.cutflow, plan.traits.origins
                for chunk in results_of(plan):
                    if isinstance(chunk, HepadError):
                        raise chunk
                    shifted = {"source": chunk.columns["source"] + len(sources)} if origins else {}
                    writer.append(repeats.without(chunk.columns | shifted, plan.file.path), table=plan.file.path)
                    cutflow, tallies = cutflow + chunk.cutflow, tallies + chunk.tallies
                cutflows.append(plan.traits.cutflow or cutflow)
                own = {"cutflow": cutflows[-1].to_json()} if len(origins) == 1 else {}
                sources += [own | origin for origin in origins]
            record = self._record | provenance.plain(conclude(tallies, writer.rows))
            record |= {"sources": sources, "skipped": [str(error) for error in self._skipped]}
            record |= agreed_settings(
                [(p.file.path, p.traits.settings) for p in _deciding(plans)], joined=True
            ).to_record()
            # A sum keeps only the steps that all have, so a file that counted no event must not take part.
            total = reduce(
                add,
                list(filter(_counts_events, cutflows)) or [_deciding(plans)[0].empty.cutflow],
            )
            writer.finish(record, total := repeats.corrected(total, self.last_cut))
        if repeats.count:
            cause = f"{listing(repeats.files, most=3)}: {repeats.count:,} events have come before"
            warnings.warn(f"{cause}, with the same ids and jets, so they are counted once", HepadWarning, stacklevel=4)
        self._warn(plans, columns, total)
        return Written(self.output, writer.rows, total, record)

    def _warn(self, plans: list[Plan], columns: dict[str, Any], cutflow: CutFlow) -> None:
        messages = [f"skipped {error}" for error in self._skipped]
        messages += [message for plan in plans for message in plan.traits.warnings]
        warn_of_left_out(_empty_tables(plans), columns)
        clustered = cutflow.steps["all"].events and all(plan.traits.clusters_jets for plan in _deciding(plans))
        emptied = next((step for step, count in cutflow.steps.items() if not count.events), "all")
        if emptied not in ("all", "two jets", "trigger", "signal region"):
            messages.append(f"no event is left after the cut '{emptied}'; loosen it")
        elif clustered and not cutflow.steps["trigger"].events:
            remedy = "check the particles or the jets, `unit=` and `trigger=`"
            messages.append(f"no event has two jets and passes the trigger; {remedy}")
        for message in dict.fromkeys(messages):
            warnings.warn(message, HepadWarning, stacklevel=5)


def _deciding(plans: list[Plan]) -> list[Plan]:
    """Return the inputs that decide the output's columns: those with rows, or else one that the job can read."""
    return [plan for plan in plans if plan.rows] or [plan for plan in plans if not plan.fault][:1] or plans[:1]


def _counts_events(cutflow: CutFlow | None) -> bool:
    return cutflow is not None and cutflow.steps["all"].events > 0


def _empty_tables(plans: list[Plan]) -> list[tuple[str, dict[str, Any]]]:
    tables = ((plan.file.path, plan.empty.columns) for plan in _deciding(plans))
    return [(path, {name: own for name, own in table.items() if name != IDENTITY}) for path, table in tables]


class _BadFile(Exception):
    """Carries an input's fault past the code that reports the output's."""
