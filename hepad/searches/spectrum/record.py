"""The fitted spectrum, as a search's result holds it."""

from dataclasses import dataclass

from hepad.core.arrays import Floats
from hepad.fit.bias import Bias
from hepad.searches.fit_records import BackgroundTried


@dataclass(frozen=True, repr=False, eq=False)
class FittedPeak:
    """One peak of a fitted spectrum.

    Attributes
    ----------
    mass, width
        Its position and standard deviation. Those of its candidate are the same.
    local_z
        Its significance before any trials are paid for.
    counts
        Its expected events in each bin, with its tails.
    column
        The column of the result's `scores` that holds each event's chance of belonging to this peak. It is None for a
        peak in a sideband, which is no candidate, and for the search of a histogram.
    """

    mass: float
    width: float
    local_z: float
    counts: Floats
    column: str | None

    def __repr__(self) -> str:
        return f"FittedPeak(mass={self.mass:.5g}, events={self.counts.sum():.0f}, local_z={self.local_z:.1f})"


@dataclass(frozen=True, repr=False, eq=False)
class Curve:
    """The counts that a fit expects in a run of the spectrum's bins.

    Attributes
    ----------
    first_bin
        The index of the first of those bins.
    counts
        The expected events in each.
    """

    first_bin: int
    counts: Floats

    @property
    def bins(self) -> slice:
        """The run of bins, as an index into the arrays of the `SpectrumFit`."""
        return slice(self.first_bin, self.first_bin + len(self.counts))

    def __repr__(self) -> str:
        return f"Curve(first_bin={self.first_bin}, bins={len(self.counts)})"


@dataclass(frozen=True, repr=False, eq=False)
class PeakFit:
    """The fit from which the numbers of one candidate among all events come.

    Attributes
    ----------
    mass
        The candidate's mass.
    expected, background
        The fit in its window, and the same less this peak.
    chosen, others_tried
        Its window and background, and those that were not chosen.
    rivals
        For each failed check that has one, the curve of the other explanation.
    biases
        The bias of the yield on toys from other families. Only the first candidate of a search with `toys` has any.
    """

    mass: float
    expected: Curve
    background: Curve
    chosen: BackgroundTried
    others_tried: tuple[BackgroundTried, ...]
    rivals: dict[str, Curve]
    biases: tuple[Bias, ...] = ()

    def __repr__(self) -> str:
        return f"PeakFit(mass={self.mass:.5g}, p={self.chosen.p:.2g}, rivals={list(self.rivals)})"


@dataclass(frozen=True, repr=False, eq=False)
class SpectrumFit:
    """The spectrum of all events, and its fit by a smooth background and peaks.

    Attributes
    ----------
    edges
        The masses between the bins. They include the sidebands beyond the range that was searched.
    counts
        The events in each bin, without those that are copies of others.
    expected
        The fit in each bin: the sum of the background and all peaks.
    background
        The background alone, with its steps, kinks and humps.
    dispersion
        Each count's variance over its mean, as the fit took it. It is 1 for plain counts.
    peaks
        The peaks, in ascending order of mass. Weak and flagged ones are among them, unless a break has taken their
        place.
    breaks
        Where the background is not smooth, as pairs of a kind ("step", "kink" or "threshold") and a mass.
    follows_reference
        Whether the background has the shape of the template or reference histogram.
    notes
        Sentences on what was left out or not used, and why.
    unused
        The indices of the bins that no fit has seen: gaps and masks.
    offset
        If a background had been subtracted from the data, the events in each bin that stand for it. A count's variance
        is `dispersion` × (`expected` + `offset`).
    fits
        The fit of each candidate among all events, the most significant first.
    """

    edges: Floats
    counts: Floats
    expected: Floats
    background: Floats
    dispersion: Floats
    peaks: tuple[FittedPeak, ...]
    breaks: tuple[tuple[str, float], ...]
    follows_reference: bool
    notes: tuple[str, ...]
    unused: tuple[int, ...] = ()
    offset: Floats | None = None
    fits: tuple[PeakFit, ...] = ()

    def __repr__(self) -> str:
        return f"SpectrumFit(bins={len(self.counts)}, peaks={list(self.peaks)})"
