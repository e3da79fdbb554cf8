"""The fitted spectrum, as a search's result holds it."""

from dataclasses import dataclass

from hepad.core.arrays import Floats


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
        The peaks, in ascending order of mass. Weak and flagged ones are among them.
    breaks
        Where the background is not smooth, as pairs of a kind ("step", "kink" or "dip") and a mass.
    follows_reference
        Whether the background has the shape of the template or reference histogram.
    notes
        Sentences on what was left out or not used, and why.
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

    def __repr__(self) -> str:
        return f"SpectrumFit(bins={len(self.counts)}, peaks={list(self.peaks)})"
