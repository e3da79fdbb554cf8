"""A candidate's part in one era and category, as a result holds it."""

from dataclasses import dataclass, field

from hepad.searches.regions.record import RegionSpectrum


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
