"""What a study found: for each point, the median and the 68% band over its repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core import html
from hepad.core.arrays import Floats
from hepad.core.provenance import Record, plain
from hepad.studies.config import Point
from hepad.studies.fits import MIN_BACKGROUND, SIGNAL_EFFICIENCIES

_PERCENTILES = (50, 16, 84)
_NUMBERS = ("max_sic", "auc", "z", "signal_rows", "training_seconds", "seconds")


class Spread(NamedTuple):
    """One measured number over the repeats of a point.

    `low` and `high` are the 16th and the 84th percentile of its `values`, and `error` is the standard error of the
    mean.
    """

    median: float
    low: float
    high: float
    mean: float
    error: float
    values: tuple[float, ...]

    @classmethod
    def of(cls, values: Sequence[float | None]) -> Self:
        numbers = np.array(values, float)
        error = numbers.std(ddof=1) / np.sqrt(len(numbers)) if len(numbers) > 1 else np.nan
        median, low, high = np.percentile(numbers, _PERCENTILES).tolist()
        return cls(median, low, high, float(numbers.mean()), float(error), tuple(numbers.tolist()))

    def __str__(self) -> str:
        return f"{self.median:.3g}" + (f" ({self.low:.3g} to {self.high:.3g})" if len(self.values) > 1 else "")


class Band(NamedTuple):
    """The median SIC over the repeats, and its 16th and 84th percentiles, at each of `SIGNAL_EFFICIENCIES`.

    All three are NaN where at least half of the repeats leave too little background to measure it.
    """

    median: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, curves: Sequence[Sequence[float | None]], test_rows: int) -> Self:
        # A curve has a gap where it is too good to measure. Leaving it out there would pull the median down.
        limit = SIGNAL_EFFICIENCIES / np.sqrt(MIN_BACKGROUND / test_rows)
        values = np.array(curves, float)
        shown = np.isnan(values).mean(axis=0) < 0.5
        return cls(*np.where(shown, np.percentile(np.where(np.isnan(values), limit, values), _PERCENTILES, 0), np.nan))


@dataclass(frozen=True, repr=False)
class PointResult:
    """What a study found at one point, that is, for one choice of settings, over all its repeats.

    Attributes
    ----------
    label
        The label of the point's series, as the plot's legend shows it.
    panel
        The title of the plot's panel in which the series is drawn.
    series
        The position of that series in the config, from 0.
    scanned
        The value at this point of each setting that the series scans.
    settings
        All settings at this point.
    sizes
        The numbers of rows for training and testing. It is None in the toy study.
    numbers
        Each measured number by name: `max_sic` and `auc` (or `z` in the toy study), and the seconds of one repeat.
        Each has its `median`, the 16th and 84th percentiles `low` and `high`, its `mean`, the `error` of that mean,
        and all `values`.
    sic
        The `median`, `low` and `high` significance improvement (SIC) at the signal efficiencies 0.005, 0.01, ..., 1.
        It is None in the toy study.
    member_curves
        The SIC curve of each single member of the first repeat's ensemble, if the config asks for `single_members`.
    member_median
        The median of those curves.
    """

    label: str
    panel: str
    series: int
    scanned: dict[str, Any]
    settings: dict[str, Any]
    sizes: dict[str, Any] | None
    numbers: dict[str, Spread]
    sic: Band | None
    member_curves: Floats | None
    member_median: Floats | None

    @classmethod
    def of(cls, point: Point, sizes: dict[str, Any] | None, repeats: Sequence[Record]) -> Self:
        """Summarise the repeats of one point.

        Parameters
        ----------
        point
            The point, as the config describes it.
        sizes
            The numbers of rows for training and testing, or None in the toy study.
        repeats
            The result of each of its fits.

        Returns
        -------
        PointResult
            The medians and the spreads over those fits.
        """
        numbers = {name: Spread.of([result[name] for result in repeats]) for name in _NUMBERS if name in repeats[0]}
        band = curves = median = None
        if sizes:
            band = Band.of([result["sic"] for result in repeats], sizes["test"])
            if members := repeats[0]["members"]:
                numbers["member_max_sic"] = Spread.of([member["max_sic"] for member in members])
                curves = np.array([member["sic"] for member in members], float)
                median = Band.of(curves.tolist(), sizes["test"]).median
        about = point.label, point.panel, point.series, point.scanned, point.settings.model_dump()
        return cls(*about, sizes, numbers, band, curves, median)

    def __repr__(self) -> str:
        return f"PointResult({self.name!r}, {self.headline})"

    @property
    def max_sic(self) -> float:
        """The median, over the repeats, of the largest significance improvement."""
        return self.numbers["max_sic"].median

    @property
    def name(self) -> str:
        """The point's panel, label and scanned settings in one line, or else the name of its classifier."""
        scanned = [f"{key} = {value}" for key, value in self.scanned.items()]
        return ", ".join(filter(None, [self.panel, self.label, *scanned])) or self.settings["classifier"]

    @property
    def headline(self) -> str:
        """The main result in words: the maximum SIC with its spread, or in the toy study Z and the training time."""
        if "z" in self.numbers:
            return f"Z {self.numbers['z']} in {self.numbers['training_seconds'].median:.3g} s"
        return f"max SIC {self.numbers['max_sic']}"

    def value_of(self, name: str) -> Any:
        """Look up one of the point's settings.

        Parameters
        ----------
        name : str
            A key of the config, such as "noise", or "parameters.max_bins" for a parameter of the classifier.

        Returns
        -------
        object
            Its value at this point. It is None for a parameter that the config does not set.
        """
        group, _, parameter = name.partition(".")
        return self.settings[group].get(parameter) if parameter else self.settings[name]

    def to_json(self) -> Record:
        """Return the point's settings, numbers and curves as a dict of JSON's types."""
        about = {name: getattr(self, name) for name in ("label", "panel", "series", "scanned", "settings", "sizes")}
        numbers = {name: spread._asdict() for name, spread in self.numbers.items()}
        members = {"member_curves": self.member_curves, "member_median": self.member_median}
        return plain(about | numbers | {"sic": self.sic and self.sic._asdict()} | members)


@dataclass(frozen=True, repr=False)
class StudyResult:
    """What `study` found. `hepad.plot.sic` draws it, and printing it gives one line for each point.

    Attributes
    ----------
    title
        The title in the study's config.
    points
        A `PointResult` for each choice of settings, in the order of the config.
    plot
        The config's settings for the plot.
    scale
        The factor by which the background's sizes were scaled to fit the `tables` given. It is None without them.
    trained
        The number of fits that this run trained. The others were stored by an earlier run.
    provenance
        The record of what made the result: the config's name, the input files and the libraries' versions.
    """

    title: str
    points: tuple[PointResult, ...]
    plot: dict[str, Any]
    scale: float | None
    trained: int
    provenance: Record

    def __repr__(self) -> str:
        return f"StudyResult({self.title!r}, points={len(self.points)})"

    def _repr_html_(self) -> str:
        return html.table([["Point", "Result"], *([point.name, point.headline] for point in self.points)])

    def __str__(self) -> str:
        width = max(len(point.name) for point in self.points)
        return "\n".join(f"{point.name:<{width}}  {point.headline}" for point in self.points)

    def to_json(self) -> Record:
        """Return all points and the provenance as a dict of JSON's types, which is what `hepad study` writes."""
        about = {"title": self.title, "scale": self.scale, "signal_efficiency": SIGNAL_EFFICIENCIES}
        return plain(about | {"points": [point.to_json() for point in self.points]} | self.provenance)


@dataclass(frozen=True)
class StudyPlan:
    """What a run would do. A fit is the training of one ensemble; `members` and `seconds` are of those not `stored`."""

    points: int
    fits: int
    stored: int
    members: int
    seconds: float
    scale: float | None

    def to_json(self) -> Record:
        return plain(vars(self))
