"""The fit of one peak as a result holds it: its background, its bins, and its part in one era and category."""

from dataclasses import dataclass, field

from hepad.core.arrays import Array, Floats


@dataclass(frozen=True)
class BackgroundTried:
    """One window and family of the background, fitted together with a candidate's peak.

    Attributes
    ----------
    family
        The family's name.
    low, high
        The masses between which it was fitted.
    parameters
        The number of its parameters that the data decide. That of a smooth background is no whole number, since each
        higher degree is constrained more tightly.
    deviance, degrees_of_freedom, p
        The goodness of the fit: −2 ln L against a perfect fit, its mean for a true model, and its p-value.
    error_factor
        The error of a small yield, over its error if the background were known.
    """

    family: str
    low: float
    high: float
    parameters: float
    deviance: float
    degrees_of_freedom: float
    p: float
    error_factor: float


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


@dataclass(frozen=True, kw_only=True)
class ChannelFit:
    """A candidate's peak in the events of one era and one category, with their own yield.

    Attributes
    ----------
    era, category
        Their names. None stands for all.
    signal_events, signal_events_error
        The peak's events there, at the candidate's mass and width, and their error. A deficit is negative.
    local_z
        The significance of that yield.
    flags
        The names of the checks that the peak fails in these events alone. They are made of an excess above 3σ.
    spectrum
        The events against the mass, with that fit.
    """

    era: str | None
    category: str | None
    signal_events: float
    signal_events_error: float
    local_z: float
    flags: tuple[str, ...] = ()
    spectrum: RegionSpectrum = field(compare=False, repr=False)
