"""What a search found."""

import os
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, plain
from hepad.core.regions import Window
from hepad.io.outputs import claimed
from hepad.searches.candidate import Candidate
from hepad.searches.evidence.record import Evidence
from hepad.searches.labels import Labels
from hepad.searches.spectrum.record import SpectrumFit
from hepad.searches.views.comparison import Comparison
from hepad.searches.views.regions import RegionView
from hepad.searches.windows.counts import WindowResult, model_of
from hepad.searches.windows.excess import FeatureExcess
from hepad.searches.windows.injection import Injection
from hepad.searches.windows.sculpting import Spectrum
from hepad.searches.windows.toys import Calibration
from hepad.stats import fit_inputs


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult:
    """What `search` returns. A blind search has no `candidates`, `spectrum_fit`, `best`, `features` or `scores`.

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
        The spectrum of all events with its fitted background and peaks, or None if that was not searched.
    evidence
        The evidence for a peak in a region of the features, against mass. It is None if no features were searched.
    comparison
        Histograms of the data and the template before any cut, for each feature and the score. They are those of the
        best window, or else of the first candidate's masses. It is None without features, and in a blind search.
    regions
        For the first ten candidates that have a region, its histograms and its likeliest events.
    windows
        The counts in each window of mass. A search may have none.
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
        The result of the same search in the control region, if `control_check` was given.
    scores
        Columns with a row for each input row: the ids, the `fold`, and for each window `score_<low>_<high>` and
        `tail_<low>_<high>`, the share of the template that scores higher. `score` and `tail` are the best window's.
        Each candidate's `column`, `weight_<mass>` or `region_weight_<mass>`, is the event's chance of belonging to it.
    cutflow
        How many rows of the data remain after each cut.
    labels
        What the figures say about the experiment and the columns.
    config
        The text of the TOML file that repeats this search.
    provenance
        The settings, the inputs and the libraries' versions.
    """

    mass: str
    range: Window
    blind: bool
    candidates: tuple[Candidate, ...]
    flags: dict[str, str]
    spectrum_fit: SpectrumFit | None = None
    evidence: Evidence | None = None
    comparison: Comparison | None = None
    regions: tuple[RegionView, ...] = ()
    windows: tuple[WindowResult, ...] = ()
    best: WindowResult | None = None
    toys: Calibration | None = None
    spectrum: Spectrum | None = None
    features: tuple[FeatureExcess, ...] = ()
    most_anomalous: tuple[Record, ...] = ()
    injection: Injection | None = None
    control: "SearchResult | None" = None
    scores: Columns | None
    cutflow: CutFlow
    labels: Labels = field(default_factory=Labels)
    config: str
    provenance: Record

    def __repr__(self) -> str:
        parts = ["blind" if self.blind else f"candidates={list(self.candidates)}"]
        if self.best:
            parts.append(f"best={tuple(self.best.window)}, local_z={self.best.local_z:.2f}")
        if self.windows:
            parts.append(f"global_p={self.global_p}")
        return f"SearchResult({', '.join(parts)}, flags={list(self.flags)})"

    @property
    def global_p(self) -> float | None:
        return self.toys.p if self.toys else None

    @property
    def warnings(self) -> list[str]:
        return [f"{name}: {text}" for name, text in self.flags.items()]

    def workspace(self) -> Record:
        """Describe the best window's most significant count for pyhf.

        Returns
        -------
        The JSON for `pyhf.Workspace`. Its signal strength is in events after the cut.
        """
        return fit_inputs.workspace(model_of(self._unblinded().best_point))

    def datacard(self) -> str:
        """Describe the best window's most significant count for Combine.

        Returns
        -------
        The text of a datacard, with the same likelihood as `workspace`.
        """
        window, point = (best := self._unblinded()).window, best.best_point
        title = f"Window {window}, efficiency {point.efficiency:g}. r is in events after the cut."
        return fit_inputs.datacard(model_of(point), title)

    def write(self, folder: str | os.PathLike[str], *, force: bool = False) -> list[Path]:
        """Write all that `hepad search` writes: the report, its figures, the numbers, the scores and the config.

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
        from hepad.report.folder import write_search  # a layer above this one, and slow to load

        with claimed(Path(folder)):
            return write_search(self, Path(folder), force=force)

    def to_json(self) -> Record:
        """Give the numbers in JSON's types.

        Returns
        -------
        The content of `result.json`: everything but `scores`, `labels` and `config`.
        """
        headline = {
            "blind": self.blind,
            "range": self.range,
            "candidates": json_of(self.candidates),
            "best": self.best and _window_json(self.best),
            "global_p": self.global_p,
            "flags": self.flags,
            "windows": list(map(_window_json, self.windows)),
        }
        names = ("spectrum_fit", "evidence", "toys", "spectrum", "features", "most_anomalous", "injection")
        parts = {name: json_of(getattr(self, name)) for name in (*names, "comparison", "regions")}
        parts["control"] = self.control and self.control.to_json()
        return plain(headline | parts | {"cutflow": self.cutflow.to_json()} | self.provenance)

    def _unblinded(self) -> WindowResult:
        if not self.windows:
            raise HepadError("a search without windows has no count to fit; give it features and `windows=`")
        if self.best is None:
            raise HepadError("a blind search has no count to fit; run it without blind")
        return self.best


def _window_json(window: WindowResult) -> Record:
    record = json_of(window)
    for entry, point in zip(record["working_points"], window.working_points, strict=True):
        entry["excess_for_5_sigma"] = point.excess_for_5_sigma
    return record


def json_of(value: Any) -> Any:
    """Return nested dataclasses and named tuples as dicts. A window stays a pair."""
    if is_dataclass(value):
        return {one.name: json_of(getattr(value, one.name)) for one in fields(value)}
    if isinstance(value, tuple) and not isinstance(value, Window):
        items = list(map(json_of, value))
        names = getattr(value, "_fields", None)
        return dict(zip(names, items, strict=True)) if names else items
    return value
