"""What a search found."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, plain
from hepad.core.regions import Window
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
class SearchRecord:
    """The numbers of a finished search. `hepad.SearchResult` describes each field."""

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
    control: "SearchRecord | None" = None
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
        return f"{type(self).__name__}({', '.join(parts)}, flags={list(self.flags)})"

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
