"""The fit of a region, as a search's result holds it."""

from dataclasses import dataclass

from hepad.core.arrays import Array, Floats
from hepad.searches.spectrum.record import BackgroundTried


@dataclass(frozen=True, eq=False)
class RegionSpectrum:
    """The masses of the events in a region, and their fit.

    Attributes
    ----------
    edges
        The masses between the bins. These are the fit's bins around the peak, joined for display.
    counts
        The region's events in each bin.
    background, error
        The fitted background with any other peak, and its standard deviation.
    signal
        The fitted peak.
    outside
        The events outside the region. It is None for a fit of all events.
    chosen
        The window of the fit, and its goodness. A result of hepad 0.2.0 has neither this nor `outside`.
    """

    edges: Floats
    counts: Array
    background: Floats
    error: Floats
    signal: Floats
    outside: Array | None = None
    chosen: BackgroundTried | None = None
