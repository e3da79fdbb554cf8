"""What was generated of a simulated sample before any cut, which NanoAOD keeps in the tree `Runs`.

Each entry of that tree sums one job of the generator. Every job must count once, however the files were skimmed, merged
or split since.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing
from hepad.features.table import Table, open_table
from hepad.io.formats import format_of
from hepad.io.inputs import Input, is_url

_BRANCHES = ("genEventCount", "genEventSumw", "genEventSumw2")
_LEAST_DISTINCT_WEIGHTS = 5
_SAMPLE_ROWS = 1000


class NoRunsError(HepadError):
    """A sample has no tree Runs, as opposed to a faulty one."""


class Generated(NamedTuple):
    """The number of generated events, the sum of their `genWeight` and that of its square. NaN is unknown."""

    events: float
    sum_weights: float
    sum_weights2: float
    doubt: str | None = None


class _Job(NamedTuple):
    """One entry of Runs."""

    totals: Generated
    fingerprint: str  # all its branches, as text
    has_varying_scales: bool


def original_files(inputs: Sequence[Input]) -> list[Input]:
    """Return the files that a sample's events came from. A table that hepad made names its own inputs."""
    originals = []
    for file in inputs:
        with open_table(file) as table:
            records = table.source.provenance
        if any(record.get("kind") == "split" for record in records):
            raise NoRunsError(f"{file.path} holds only a part of its sample")
        sources = [source for record in records for source in record.get("sources", [])]
        originals += [Input(source.get("path", ""), source.get("tree")) for source in sources] or [file.absolute()]
    return list({file.path: file for file in originals}.values())


def generated_in(files: Sequence[Input]) -> Generated:
    """Return the totals of the trees Runs in all files of one sample, those without events too."""
    jobs_by_file = {file: _jobs_in(file.path) for file in files}
    jobs = [job for file_jobs in jobs_by_file.values() for job in file_jobs]
    distinct = _distinct(jobs)
    if len(distinct) == len(jobs):
        return _sum_of(jobs)
    weights = _first_weights(files)
    if _differ_in_every_job(distinct, weights):
        return _sum_of(distinct)  # equal entries are then copies, as in the parts of a split file
    return _sum_of(jobs)._replace(doubt=_doubt_of_equal_jobs(jobs_by_file, weights))


def _distinct(jobs: Iterable[_Job]) -> list[_Job]:
    return list({job.fingerprint: job for job in jobs}.values())


def _sum_of(jobs: Sequence[_Job]) -> Generated:
    return Generated(*np.sum([job.totals[:3] for job in jobs], axis=0).tolist())


def _jobs_in(path: str) -> list[_Job]:
    is_root_file = is_url(path) or (Path(path).is_file() and format_of(path) == "root")
    if not is_root_file:
        raise NoRunsError(f"{path or 'a table in memory'} is no ROOT file with a tree Runs")
    with ExitStack() as stack:
        try:
            runs = stack.enter_context(open_table(Input(path, "Runs")))
        except HepadError as error:
            raise NoRunsError(str(error)) from None
        totals = np.column_stack([_branch(runs, name) for name in _BRANCHES])
        entries = ak.zip(runs.read(runs.readable_names()), depth_limit=1).tolist()
    if not entries:
        raise HepadError(f"{path}: its tree Runs is empty")
    jobs = []
    for row, entry in zip(totals.tolist(), entries, strict=True):
        jobs.append(_Job(Generated(*row), repr(entry), _has_varying_scales(entry)))
    if any(job.totals.sum_weights == 0 for job in jobs if job.totals.events != 0):
        raise HepadError(f"{path}: an entry of its tree Runs has lost its genEventSumw")
    return jobs


def _has_varying_scales(entry: dict[str, Any]) -> bool:
    """Tell whether an entry has means of scale weights that vary. Those of constant ones are round, as 0.5 is."""
    means = np.hstack([[], *(values for name, values in entry.items() if name.startswith("LHEScaleSumw"))])
    return bool(np.any(np.abs(means - means.round(2)) > 1e-6))


def _branch(runs: Table, name: str) -> Any:
    """Return a branch of Runs. Some versions end its name in `_`, and a merged file has both, with 0 in the other."""
    spellings = [spelling for spelling in (name, f"{name}_") if spelling in runs.source.columns]
    if not spellings:
        return np.full(runs.rows, np.nan)
    columns = [values.astype(np.float64) for values in runs.numbers(spellings).values()]
    first, second = columns[0], columns[-1]
    if np.any((first != 0) & (second != 0) & ~np.isclose(first, second, rtol=1e-6, atol=0, equal_nan=True)):
        raise HepadError(f"{runs.name}: {name} and {name}_ contradict each other in its tree Runs")
    return np.where(first != 0, first, second)


def _first_weights(files: Sequence[Input]) -> Floats:
    """Return the generator's weights of some events, or none if no file has enough of them."""
    for file in files:
        with open_table(file) as events:
            if events.has_numbers("genWeight") and events.rows >= _LEAST_DISTINCT_WEIGHTS:
                return events.numbers(["genWeight"], 0, min(events.rows, _SAMPLE_ROWS))["genWeight"]
    return np.empty(0)


def _differ_in_every_job(jobs: Sequence[_Job], weights: Floats) -> bool:
    """Tell whether two jobs cannot have equal sums by chance, because what is summed varies from event to event."""
    if all(job.has_varying_scales for job in jobs):
        return True
    has_many_sizes = len(np.unique(np.abs(weights))) >= max(_LEAST_DISTINCT_WEIGHTS, len(weights) / 2)
    return has_many_sizes and all(job.totals.sum_weights % 1 > 0 for job in jobs)


def _doubt_of_equal_jobs(jobs_by_file: dict[Input, list[_Job]], weights: Floats) -> str | None:
    """Look at equal entries that may be copies, or jobs of one size. Refuse them if copies are the likelier.

    Jobs of one size always have equal entries if all events weigh the same, and seldom otherwise.
    """
    files_by_job = defaultdict(list)
    for file, jobs in jobs_by_file.items():
        for job in jobs:
            files_by_job[job.fingerprint].append(file)
    all_jobs = [job for jobs in jobs_by_file.values() for job in jobs]
    total = _sum_of(all_jobs)
    do_weights_vary = len(np.unique(weights)) > 1 or total.events * total.sum_weights2 > 1.001 * total.sum_weights**2

    doubt = None
    for files in dict.fromkeys(tuple(files) for files in files_by_job.values() if len(files) > 1):
        rows = {file.path: _rows_in(file) for file in dict.fromkeys(files)}
        parts = [path for path in rows if rows[path]]
        generated = _sum_of(_distinct(job for file in dict.fromkeys(files) for job in jobs_by_file[file])).events
        if sum(rows.values()) > generated:  # too many events for copies
            continue
        if do_weights_vary or (len(parts) > 1 and sum(rows.values()) == generated):
            sums = f"{_sum_of(_distinct(all_jobs)).sum_weights:.9g} if they are, or else {total.sum_weights:.9g}"
            cause = f"equal entries of Runs seem to be copies, as in the parts of one file: genEventSumw is {sums}"
            raise HepadError(f"{listing(rows, most=3)}: {cause}")
        if len(parts) > 1:
            cause = "their trees Runs are equal, and each is counted as a job of its own"
            doubt = f"{listing(parts, most=3)}: {cause}; if they are parts of one file, give `generated` as a number"
    return doubt


def _rows_in(file: Input) -> int:
    with open_table(file) as events:
        return events.rows
