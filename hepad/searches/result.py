"""What a search found."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record, plain
from hepad.core.regions import Window
from hepad.searches import fit_inputs
from hepad.searches.excess import FeatureExcess
from hepad.searches.injection import Injection
from hepad.searches.scan import WindowResult
from hepad.searches.spectrum import Spectrum
from hepad.searches.toys import Calibration


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult:
    """`flags` names each reason not to trust it. A blind search has no `best`, `scores` or the like.

    `scores` has one row an input row: the ids, the `fold`, and for each window the out-of-fold `score_<low>_<high>` and
    `tail_<low>_<high>`, the share of the template that scores higher. `score` and `tail` are those of the best window.
    """

    mass: str
    windows: tuple[WindowResult, ...]
    best: WindowResult | None
    toys: Calibration | None
    flags: dict[str, str]
    spectrum: Spectrum
    features: tuple[FeatureExcess, ...]
    most_anomalous: tuple[Record, ...]
    injection: Injection | None
    scores: Columns | None
    cutflow: CutFlow
    provenance: Record

    def __repr__(self) -> str:
        best = "blind" if self.best is None else f"best={tuple(self.best.window)}, local_z={self.best.local_z:.2f}"
        return f"SearchResult({best}, global_p={self.global_p}, flags={list(self.flags)})"

    @property
    def global_p(self) -> float | None:
        """None without toys. See `toys` for whether it is only a bound, and what it assumes."""
        return self.toys.p if self.toys else None

    @property
    def warnings(self) -> list[str]:
        return [f"{name}: {text}" for name, text in self.flags.items()]

    def workspace(self) -> Record:
        """The best count, for `pyhf.Workspace`."""
        return fit_inputs.workspace(self._unblinded())

    def datacard(self) -> str:
        """The best count, for Combine."""
        return fit_inputs.datacard(self._unblinded())

    def to_json(self) -> Record:
        windows = [_window_json(window) for window in self.windows]
        parts = {
            name: _json(getattr(self, name)) for name in ("toys", "spectrum", "features", "most_anomalous", "injection")
        }
        headline = {
            "blind": self.best is None,
            "best": self.best and _window_json(self.best),
            "global_p": self.global_p,
            "flags": self.flags,
            "windows": windows,
        }
        return plain(headline | parts | {"cutflow": self.cutflow.to_json()} | self.provenance)

    def _unblinded(self) -> WindowResult:
        if self.best is None:
            raise HepadError("a blind search has no count to fit; run it without blind")
        return self.best


def _window_json(window: WindowResult) -> Record:
    record = _json(window)
    for entry, point in zip(record["working_points"], window.working_points, strict=True):
        entry["excess_for_5_sigma"] = point.excess_for_5_sigma
    return record


def _json(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple) and not isinstance(value, Window):
        items = list(map(_json, value))
        return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else items
    return value
