"""What a search found."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, digest, plain
from hepad.core.regions import Window
from hepad.searches.candidate import Candidate, nan_features
from hepad.searches.cutflows import ProcessCutFlow, cutflow_json
from hepad.searches.evidence.record import Evidence
from hepad.searches.labels import Labels
from hepad.searches.spectrum.record import SpectrumFit
from hepad.searches.views.comparison import Comparison
from hepad.searches.views.regions import RegionView
from hepad.searches.views.stacks import Stack
from hepad.searches.windows.counts import WindowResult, model_of
from hepad.searches.windows.excess import FeatureExcess
from hepad.searches.windows.injection import Injection
from hepad.searches.windows.sculpting import Spectrum
from hepad.searches.windows.toys import Calibration
from hepad.stats import fit_inputs

_NOT_IN_JSON = ("config", "search_config", "scores", "provenance", "_stored")  # under these names


@dataclass(frozen=True, repr=False, kw_only=True)
class ResultRecord:
    """What the results of a search and of a limit both hold."""

    mass: str
    blind: bool
    flags: dict[str, str]
    cutflow: CutFlow
    cutflows: tuple[ProcessCutFlow, ...] = ()
    labels: Labels = field(default_factory=Labels)
    config: str
    provenance: Record
    _stored: Record | None = field(default=None, init=False, compare=False)  # the JSON that it was loaded from

    @property
    def warnings(self) -> list[str]:
        return [f"{name}: {text}" for name, text in self.flags.items()]

    def to_json(self) -> Record:
        """Give the numbers in JSON's types.

        Returns
        -------
        The content of `result.json` or `limit.json`. For a result of `load_result` it is that file as it was stored,
        with the fields that this release no longer has.
        """
        if self._stored is not None:
            return deepcopy(self._stored)
        numbers = {name: value for name, value in self._numbers().items() if name not in _NOT_IN_JSON}
        numbers |= {"cutflow": self.cutflow.to_json(), "cutflows": list(map(cutflow_json, self.cutflows))}
        return plain(numbers | self.provenance)

    def _numbers(self) -> Record:
        """Return all fields as dicts, with the numbers that follow from them."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchRecord(ResultRecord):
    """The numbers of a finished search. `hepad.SearchResult` describes each field."""

    range: Window
    candidates: tuple[Candidate, ...]
    spectrum_fit: SpectrumFit | None = None
    evidence: Evidence | None = None
    comparison: Comparison | None = None
    stacks: tuple[Stack, ...] = ()
    regions: tuple[RegionView, ...] = ()
    windows: tuple[WindowResult, ...] = ()
    best: WindowResult | None = None
    toys: Calibration | None = None
    spectrum: Spectrum | None = None
    features: tuple[FeatureExcess, ...] = ()
    most_anomalous: tuple[Record, ...] = ()
    injection: Injection | None = None
    control: "SearchRecord | None" = None
    fingerprint: str | None = None
    scores: Columns | None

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

    def _numbers(self) -> Record:
        return asdict(replace(self, scores=None, control=None)) | {
            "candidates": [asdict(candidate) | {"is_nan": nan_features(candidate)} for candidate in self.candidates],
            "best": self.best and _window_json(self.best),
            "global_p": self.global_p,
            "windows": list(map(_window_json, self.windows)),
            "control": self.control and self.control.to_json(),
            "fingerprint": self.fingerprint if self.blind else None,
        }

    def _unblinded(self) -> WindowResult:
        if not self.windows:
            remedy = "search features with --scan 3100 3900 100 400, or in Python with windows=[(low, high), ...]"
            raise HepadError(f"a search without windows has no count to fit; {remedy}")
        if self.best is None:
            raise HepadError("a blind search has no count to fit; run it without blind")
        return self.best


def fingerprint_of(record: Record, contents: object) -> str:
    """Return a hash of a search's settings and of its inputs' `contents`. Toys and paths do not count."""
    settings = {name: value for name, value in record["settings"].items() if name != "toys"}
    return digest([settings, contents])


def _window_json(window: WindowResult) -> Record:
    record = asdict(window)
    for entry, point in zip(record["working_points"], window.working_points, strict=True):
        entry["excess_for_5_sigma"] = point.excess_for_5_sigma
    return record
