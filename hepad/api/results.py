"""The results that users get: a record of numbers, which can also write its report."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hepad.io.outputs import claimed
from hepad.limits.result import LimitRecord
from hepad.report.notebook import confirmation_html, limit_html, search_html
from hepad.searches.confirmation.record import ConfirmationRecord
from hepad.searches.result import SearchRecord


class _Writable:
    def write(self, folder: str | os.PathLike[str], *, force: bool = False) -> list[Path]:
        """Write all that the command writes: the report, its figures, the numbers and the rest.

        Parameters
        ----------
        folder
            Where the files go. It is made if need be.
        force
            Replace the files of an earlier result there. An input is never replaced.

        Returns
        -------
        The paths of the files.
        """
        from hepad.report.confirmation import write_confirmation  # matplotlib is slow to load
        from hepad.report.folder import write_search
        from hepad.report.limit_folder import write_limit

        writers: dict[type, Any] = {SearchResult: write_search, Confirmation: write_confirmation}
        write = writers.get(type(self), write_limit)
        with claimed(Path(folder)):
            return write(self, Path(folder), force=force)


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult(SearchRecord, _Writable):
    """What `search` returns. A blind search has no `candidates`, `spectrum_fit`, `best`, `features` or `scores`.

    What it has against mass is expected from a stiff fit, and is not counted in the data.

    Attributes
    ----------
    mass
        The name of the column that was searched.
    range
        The masses at which peaks were sought.
    blind
        Whether the search was blind.
    candidates
        The excesses that may be resonances, the most significant first.
    flags
        The reasons not to trust the search, each as a sentence under a short name.
    warnings
        The same, as a list of lines.
    spectrum_fit
        The spectrum of all events with its fitted background and peaks, or None if that was not searched. With
        eras or categories it is the sum of their fits.
    evidence
        The evidence for a peak in a region of the features, against mass. It is None if no features were searched.
    comparison
        Histograms of the data and the template before any cut, for each feature and the score. They are those of the
        best window, or else of the first candidate's masses. It is None without features, and in a blind search.
    regions
        For the first ten candidates that have a region, its histograms and its likeliest events.
    stacks
        With simulated backgrounds, the `Stack` of the mass, of each feature, and of the mass by category and by era.
    windows
        The counts in each window of mass. A search has them only if it was asked to count in windows.
    best
        The window with the largest local significance, or None without windows.
    toys
        How that significance compares with those of the toys, if there were any.
    global_p
        The share of the toys whose best window is as significant, or None without toys. `toys` says whether it is only
        a bound, and what it assumes.
    spectrum
        The mass spectrum before and after the best window's cut, or None without windows.
    features
        How the events that pass that cut differ from the template, for each feature.
    most_anomalous
        The ids, scores and `features` of the best window's 25 most anomalous events.
    injection
        The sensitivity to the given signal and a limit on it, if one was given.
    control
        The result of the same search in the control region, if `control_check` was given. It is blind if this one is.
    fingerprint
        A hash of the data, the template and the settings, by which unblinding is held to the blind search. Only a blind
        search stores it.
    scores
        Columns with a row for each input row: the ids, the `fold`, and for each window `score_<low>_<high>` and
        `tail_<low>_<high>`, the share of the template that scores higher. `score` and `tail` are the best window's.
        Each candidate's `column`, `weight_<mass>` or `region_weight_<mass>`, is the event's chance of belonging to it.
        By `row_hash`, which is 0 for a row that was not used, `confirm` knows the rows that this search has seen.
        `era_index` and `category_index` count from 0 in the order of the config, and are −1 for a row in none.
    cutflow, cutflows
        How many rows of the data remain after each cut, and the `ProcessCutFlow` of each era and process.
    labels
        What the figures say about the experiment and the columns.
    config
        The text of the TOML file that repeats this search.
    provenance
        The settings, the inputs and the libraries' versions.
    """

    def _repr_html_(self) -> str:
        return search_html(self)


@dataclass(frozen=True, repr=False, kw_only=True)
class LimitResult(LimitRecord, _Writable):
    """What `limit` returns.

    Attributes
    ----------
    points
        The `LimitPoint` of each signal, by family and then by mass.
    families
        The same, under the name of each family. Signals that name none are under "".
    interpolated
        The `InterpolatedLimit` at masses between the simulated ones.
    curves
        For each family, its points and its interpolated limits together, in order of mass.
    excluded, expected_excluded
        For each family with theory cross-sections, the ranges of mass (low, high) in which they exceed the observed
        limit, or the median one. A blind limit has none in `excluded`.
    mass
        The name of the column that was searched.
    blind
        Whether the limit is blind.
    flags
        The reasons not to trust the tables, each as a sentence under a short name. Each point has its own as well.
    notes
        How the spectrum was binned, and what it leaves out. A blind limit has none.
    warnings
        All those flags, as a list of lines.
    labels
        What the figures say about the experiment and the columns.
    cutflow, cutflows
        How many rows of the data remain after each cut, and the `ProcessCutFlow` of each era and process.
    config, search_config
        The texts of the TOML files that repeat this limit.
    provenance
        The settings, the inputs and the libraries' versions.
    """

    def _repr_html_(self) -> str:
        return limit_html(self)


@dataclass(frozen=True, repr=False, kw_only=True)
class Confirmation(ConfirmationRecord, _Writable):
    """What `confirm` returns.

    Attributes
    ----------
    candidate
        The candidate that was tested, with the numbers of the first search.
    local_z, local_p
        The significance of its peak in the new data, and the one-sided p-value. A deficit has a negative significance.
    signal_events, signal_events_error
        The peak's fitted events in the new data, and their error.
    checks
        The tests for another explanation, as a candidate has them. They are made of an excess above 3σ.
    flags
        The reasons not to trust the excess, each as a sentence under a short name.
    warnings
        The same, as a list of lines.
    trusted
        Whether there are no such flags. It says nothing of the significance.
    spectrum
        The new events against the mass, with their fit. Of several categories, it is the most significant.
    channels
        For a candidate in several categories together, the `ChannelFit` of each. Their shares of the peak are frozen.
    mass
        The name of the column that was searched.
    blind
        It is always False.
    cutflow
        How many rows of the new data remain after each cut.
    cutflows
        It is empty.
    labels
        What the figures say about the experiment and the columns.
    config
        It is empty, since a test has no TOML file.
    provenance
        The settings, the inputs of the test and of the search, and the libraries' versions.
    """

    def _repr_html_(self) -> str:
        return confirmation_html(self)


def search_result(record: SearchRecord) -> SearchResult:
    """Return a search's record, and that of its control region, as the public result."""
    control = None if record.control is None else search_result(record.control)
    return SearchResult(**vars(replace(record, control=control)))
