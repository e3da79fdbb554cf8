"""An excess that may be a new particle."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri_exp

from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.searches.checks.record import Check
from hepad.searches.fit_records import ChannelFit
from hepad.searches.selection import Region, Selection

PEAK_WIDTHS = 2  # on each side of a candidate's mass
_LEAST_P = 1e-300


@dataclass(frozen=True, kw_only=True, repr=False)
class Candidate:
    """A peak in mass, among all events or among those in a region of the features.

    Attributes
    ----------
    mass, mass_error
        The fitted position of the peak and its statistical error, in the unit of the mass column.
    width, width_error
        The peak's standard deviation and its error, in the same unit. Of a peak with tails, it is that of the Gaussian
        which is as wide at half its height.
    signal_events, signal_events_error
        The fitted number of events in the peak, and its error. Of a peak in a region, it is the part in that region.
    local_z
        The significance at this mass and width alone, from the same fit. It is never below `global_z`. It is None if
        a statistic of your own gives none.
    global_p
        The chance of so much evidence anywhere in the search, were there no signal. It is never below 1e-300.
    log_p
        The natural logarithm of that chance, which has no such floor. Give either this or `global_p`.
    global_z
        The same as a one-sided significance in standard deviations. It is 0 where `global_p` is 0.5 or more.
    region
        For each feature that the excess depends on, the range (low, high) that holds it at this mass. None is an open
        end. It is empty for a peak among all events.
    other_region
        If the peak lies in two separate regions, this is the weaker one, and the fit is that of both. Else it is empty.
    combinations
        A region that lies along a diagonal has ranges of weighted sums of features. Their names in `region` are their
        formulas, and this gives each one's factor for each feature.
    category
        The category that it was found in. It is None if it was found in all together, or if there are none.
    channels
        If the search has several eras or categories, the `ChannelFit` of each that took part in its fit.
    era_agreement
        The p-value of its yields in several eras, were they shared as the luminosity or as the background is.
    checks
        The outcome of each test for another explanation, whether it passed or not. One that failed is also a flag.
    flags
        The reasons to think that this excess is no resonance, or cannot be judged, as sentences under short names.
    trusted
        Whether there are no such flags. It says nothing of the significance.
    statistic
        The name of the test that found it.
    column
        The column of the result's `scores` that holds each event's chance of belonging to this peak, if there is one.
    """

    mass: float
    mass_error: float | None = None
    width: float
    width_error: float | None = None
    signal_events: float
    signal_events_error: float | None = None
    local_z: float | None = None
    global_p: float = np.nan
    log_p: float = np.nan
    global_z: float = field(init=False)
    region: Region = field(default_factory=dict)
    other_region: Region = field(default_factory=dict)
    combinations: dict[str, dict[str, float]] = field(default_factory=dict)
    category: str | None = None
    channels: tuple[ChannelFit, ...] = ()
    era_agreement: float | None = None
    checks: tuple[Check, ...] = ()
    flags: dict[str, str] = field(default_factory=dict)
    trusted: bool = field(init=False)
    statistic: str = ""
    column: str | None = None

    def __post_init__(self) -> None:
        if np.isnan(self.log_p) and not 0 <= self.global_p <= 1:
            raise HepadError(f"a candidate's global_p must be from 0 to 1, not {self.global_p}")
        log_p = float(np.log(max(self.global_p, _LEAST_P)) if np.isnan(self.log_p) else min(self.log_p, 0))
        derived = {"log_p": log_p, "global_p": max(float(np.exp(log_p)), _LEAST_P), "trusted": not self.flags}
        derived["global_z"] = max(0.0, -float(ndtri_exp(log_p)))
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        verdict = "trusted" if self.trusted else f"flags={list(self.flags)}"
        return f"Candidate(mass={self.mass:.5g}, global_z={self.global_z:.2f}, region={list(self.region)}, {verdict})"


def boxes_of(candidate: Candidate) -> list[Region]:
    """Return the candidate's region, and its other one if it has two."""
    return [candidate.region, candidate.other_region] if candidate.other_region else [candidate.region]


def selection_of(candidate: Candidate) -> Selection:
    """Return the cuts that choose the candidate's events."""
    return Selection(tuple(boxes_of(candidate)), candidate.combinations)


def nan_features(candidate: Candidate) -> list[list[str]]:
    """Return, for each of its regions, the features that are NaN there. In JSON their ranges look like open ones."""
    return [
        [name for name, (low, _) in box.items() if low is not None and np.isnan(low)] for box in boxes_of(candidate)
    ]


def peak_window(candidate: Candidate, widths: float = PEAK_WIDTHS) -> Window:
    """Return the masses within this many widths of the candidate's."""
    return Window(candidate.mass, candidate.mass).widened(widths * candidate.width)


def with_trials(candidate: Candidate, share: float) -> Candidate:
    """Return the candidate of a statistic that may use only this share of the search's chance of a false alarm."""
    return replace(candidate, log_p=candidate.log_p - float(np.log(share)))
