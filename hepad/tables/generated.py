"""What was generated of a simulated sample before any cut, which NanoAOD keeps in the tree `Runs`.

Each entry of that tree sums one job of the generator. Every job must count once, however the files were skimmed, merged
or split since.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepad.core.errors import HepadError, listing, warn_of
from hepad.features.table import Table, open_table
from hepad.io.formats import format_of
from hepad.io.inputs import Input, is_url

_BRANCHES = ("genEventCount", "genEventSumw", "genEventSumw2")
_LEAST_DISTINCT_WEIGHTS = 5
_SAMPLE_ROWS = 1000


class Generated(NamedTuple):
    """The number of generated events, the sum of their `genWeight` and that of its square. NaN is unknown."""

    events: float
    sum_weights: float
    sum_weights2: float


class _Job(NamedTuple):
    """One entry of Runs."""

    totals: Generated
    fingerprint: str  # all its branches, as text
    has_scale_sums: bool


def original_files(inputs: Sequence[Input]) -> list[str]:
    """Return the paths of the files that a sample's events came from. A table that hepad made names its own inputs."""
    paths = []
    for file in inputs:
        with open_table(file) as table:
            records = table.source.provenance
        if any(record.get("kind") == "split" for record in records):
            raise HepadError(f"{file.path} holds only a part of its sample")
        sources = [source.get("path", "") for record in records for source in record.get("sources", [])]
        paths += sources or [file.absolute().path]
    return list(dict.fromkeys(paths))


def generated_in(paths: Sequence[str]) -> Generated:
    """Return the totals of the trees Runs in all files of one sample, those without events too."""
    jobs_by_file = {path: _jobs_in(path) for path in paths}
    jobs = [job for file_jobs in jobs_by_file.values() for job in file_jobs]
    distinct = {job.fingerprint: job for job in jobs}
    if len(distinct) < len(jobs):
        if _differ_in_every_job(list(distinct.values()), paths):
            jobs = list(distinct.values())  # equal entries are then copies, as in the parts of a split file
        else:
            _check_not_split(jobs_by_file)
    return Generated(*np.sum([job.totals for job in jobs], axis=0).tolist())


def _jobs_in(path: str) -> list[_Job]:
    is_root_file = is_url(path) or (Path(path).is_file() and format_of(path) == "root")
    if not is_root_file:
        raise HepadError(f"{path or 'a table in memory'} is no ROOT file with a tree Runs")
    with open_table(Input(path, "Runs")) as runs:
        totals = np.column_stack([_branch(runs, name) for name in _BRANCHES])
        entries = ak.zip(runs.read(runs.readable_names()), depth_limit=1).tolist()
    if not entries:
        raise HepadError(f"{path}: its tree Runs is empty")
    jobs = []
    for row, entry in zip(totals.tolist(), entries, strict=True):
        has_scale_sums = any(name.startswith("LHEScaleSumw") and values for name, values in entry.items())
        jobs.append(_Job(Generated(*row), repr(entry), has_scale_sums))
    if any(job.totals.sum_weights == 0 for job in jobs if job.totals.events != 0):
        raise HepadError(f"{path}: an entry of its tree Runs has lost its genEventSumw")
    return jobs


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


def _differ_in_every_job(jobs: Sequence[_Job], paths: Sequence[str]) -> bool:
    """Tell whether two jobs cannot have equal sums by chance, because what is summed varies from event to event."""
    if all(job.has_scale_sums for job in jobs):
        return True
    if not all(job.totals.sum_weights % 1 > 0 for job in jobs):
        return False
    for path in paths:
        with open_table(Input(path)) as events:
            if events.has_numbers("genWeight") and events.rows >= _LEAST_DISTINCT_WEIGHTS:
                weights = events.numbers(["genWeight"], 0, min(events.rows, _SAMPLE_ROWS))["genWeight"]
                return len(np.unique(np.abs(weights))) >= max(_LEAST_DISTINCT_WEIGHTS, len(weights) / 2)
    return False


def _check_not_split(jobs_by_file: dict[str, list[_Job]]) -> None:
    """Look at files whose trees Runs are equal, as those of equal jobs are too if all events weigh the same."""
    paths_by_tree = defaultdict(list)
    for path, jobs in jobs_by_file.items():
        paths_by_tree[tuple(job.fingerprint for job in jobs)].append(path)
    for paths in (paths for paths in paths_by_tree.values() if len(paths) > 1):
        rows = {}
        for path in paths:
            with open_table(Input(path)) as events:
                rows[path] = events.rows
        parts = [path for path in paths if rows[path]]
        generated = sum(job.totals.events for job in jobs_by_file[paths[0]])
        if len(parts) < 2 or sum(rows.values()) > generated:
            continue
        names = listing(parts, most=3)
        if sum(rows.values()) == generated:
            raise HepadError(f"{names} seem to be parts of one file, as each one's tree Runs counts the events of all")
        remedy = "if they are parts of one file, give `generated` as a number"
        warn_of([f"{names}: their trees Runs are equal, and each is counted as a job of its own; {remedy}"])
