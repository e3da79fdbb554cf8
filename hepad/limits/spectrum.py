"""The spectrum of all events as the search fits it, with the peaks and the breaks that the search would find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.core.regions import Window, span_of
from hepad.fit.binning import bin_histogram, bin_masses, fitted_window
from hepad.fit.hunt import find_peaks
from hepad.fit.known_peak import KnownPeak, fit_known_peak
from hepad.fit.peak import Peak
from hepad.fit.reference import Reference
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term
from hepad.fit.turn_on import corrected, fitted_turn_on
from hepad.io.histogram import Histogram
from hepad.limits.thresholds import TAGGED_REACH
from hepad.searches.channels import Channel
from hepad.searches.settings import Settings

_EMPTY_BINS, _LAST_EVENTS, _MOST_MISSING = 20, 400, 20
_LONGEST_TAIL = 4.0  # an empty tail's end over its start; a signal beyond it is more likely in another unit


@dataclass(frozen=True, eq=False)
class FittedSpectrum:
    """The binned data, the peaks and breaks in them, and how they were binned."""

    scope: Scope
    terms: list[Term]
    notes: list[str]
    flags: dict[str, str]

    def holds(self, peak: Peak) -> bool:
        """Tell whether a peak is in the fitted bins, and not within a mask or a veto."""
        spectrum = self.scope.spectrum
        is_near = (spectrum.edges[1:] > peak.mass - 2 * peak.width) & (spectrum.edges[:-1] < peak.mass + 2 * peak.width)
        return bool(spectrum.is_used[is_near].any())

    def around(self, peak: Peak, name: str) -> KnownPeak:
        """Fit the background around the peak of the signal of this name."""
        low, high = self.scope.spectrum.edges[[0, -1]]
        if not low < peak.mass < high:
            cause = f"the data have too few events in and around its peak, at {peak.mass:.5g}, to fit a background"
            raise HepadError(f"{name}: {cause}; give a signal between {low:.5g} and {high:.5g}")
        if not self.holds(peak):
            raise HepadError(
                f"{name}: its peak, at {peak.mass:.5g}, lies within a mask or a veto; leave that signal out"
            )
        scope = replace(self.scope, resolution=peak.relative_width)
        return fit_known_peak(scope, peak, self.terms)


def fits_around(spectra: Mapping[Channel, FittedSpectrum], peak: Peak, name: str) -> dict[Channel, KnownPeak]:
    """Fit each channel that has data around the peak of the signal of this name. Refuse it if none has."""
    holding = []
    for channel, spectrum in spectra.items():
        low, high = spectrum.scope.spectrum.edges[[0, -1]]
        if low < peak.mass < high and spectrum.holds(peak):
            holding.append(channel)
    return {channel: spectra[channel].around(peak, name) for channel in holding or spectra}


def reach_of(peak: Peak) -> Window:
    """Return the masses of a signal's peak with its nearest sidebands."""
    factor = float(np.exp(TAGGED_REACH * peak.relative_width))
    return Window(peak.mass / factor, peak.mass * factor)


def fitted_spectrum(
    data: Floats | Histogram, settings: Settings, peaks: Sequence[Peak], template: Events | None, sharing: float
) -> FittedSpectrum | None:
    """Bin the data, which are ascending masses or a histogram, and hunt for all that is not smooth in them.

    None means that they are too few. `sharing` is as for `Reference.of`.
    """
    searched = span_of([settings.range, *(Window(peak.mass - peak.width, peak.mass + peak.width) for peak in peaks)])
    reach = span_of([reach_of(peak) for peak in peaks])
    window = span_of([fitted_window(searched, settings.resolution), reach])
    narrowest = min(peak.relative_width for peak in peaks)
    if isinstance(data, Histogram):
        spectrum, notes, flags = bin_histogram(data, window, narrowest, settings.masks)
    else:
        spectrum, notes, flags = bin_masses(data, window, narrowest, settings.masks)
    if spectrum is None:
        return None
    if not isinstance(data, Histogram):
        spectrum = _with_empty_tail(spectrum, data, reach.high, settings.masks)

    scope = Scope(spectrum, searched, settings.resolution)
    if settings.options.fit == "dijet":
        scope = scope.with_dijet_formula(settings.sqrt_s)
    if template is not None:
        shaped = Reference.of(template, scope.spectrum.edges, sharing).as_shape(scope)
        if isinstance(shaped, str):
            notes.append(f"The spectrum's background does not follow the template, since {shaped}")
        else:
            scope = replace(scope, spectrum=shaped)
    turn_on = fitted_turn_on(scope)
    found = find_peaks(scope if turn_on is None else replace(scope, spectrum=corrected(scope.spectrum, turn_on)))
    if not found.is_complete:
        flags["crowded_spectrum"] = "the fit stopped before it had all peaks and breaks; search a narrower range"
    return FittedSpectrum(scope, found.terms if turn_on is None else [turn_on, *found.terms], notes, flags)


def _with_empty_tail(spectrum: MassSpectrum, mass: Floats, highest: float, masks: Sequence[Window]) -> MassSpectrum:
    """Go on to the `highest` mass if the spectrum dies out. That no event lies there is what excludes a signal."""
    last = spectrum.edges[-1]
    ends_empty = not spectrum.counts[-_EMPTY_BINS:].any()
    if last >= highest or not (ends_empty or _thins_out(mass[(mass >= spectrum.edges[0]) & (mass <= last)])):
        return spectrum
    step = spectrum.span / len(spectrum.counts)
    bins = int(np.ceil(np.log(min(highest / last, _LONGEST_TAIL)) / step))
    edges = last * np.exp(step * np.arange(bins + 1))
    is_used = np.ones(bins, bool)
    for mask in masks:
        is_used &= (edges[1:] <= mask.low) | (edges[:-1] >= mask.high)
    return MassSpectrum(
        edges=np.r_[spectrum.edges, edges[1:]],
        counts=np.r_[spectrum.counts, np.diff(np.searchsorted(mass, edges))],
        dispersion=np.pad(spectrum.dispersion, (0, bins), "edge"),
        is_used=np.r_[spectrum.is_used, is_used],
        offset=np.pad(spectrum.offset, (0, bins)),
    )


def _thins_out(mass: Floats) -> bool:
    """Tell whether ascending masses end because the spectrum has fallen, and not at a cut.

    The stretch of the last events is halved. The fall from one half to the other says how many more would follow.
    """
    last = np.log(mass[-_LAST_EVENTS:])
    upper = int(np.sum(last > (last[0] + last[-1]) / 2))
    lower = len(last) - upper
    return upper**2 < _MOST_MISSING * (lower - upper)
