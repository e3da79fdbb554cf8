"""The checks of the events that make a peak."""

import numpy as np

from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check


def few_events(excess: Excess) -> Check:
    """The peak must have some events. Weighted ones count as the unweighted number of the same precision."""
    events = np.sum(excess.counts / excess.scope.spectrum.dispersion)
    return Check.at_least("few_events", events, thresholds.LEAST_PEAK_EVENTS)


def one_value(excess: Excess) -> Check | None:
    """No single mass may hold most of the peak's events, beyond what the masses' rounding puts into each."""
    if excess.mass is None:
        return None
    peak = excess.peak
    reach = max(thresholds.OVERLAP * peak.width, 0.01 * peak.mass)
    near = excess.mass[Window(peak.mass - reach, peak.mass + reach).rows(excess.mass)]
    _, repeats = np.unique(near, return_counts=True)
    share = 0.0
    # Rounding that leaves only a few values puts a true peak into one of them.
    if len(repeats) >= thresholds.LEAST_BINS or excess.scope.spectrum.bin_width_at(peak.mass) * peak.mass < reach / 4:
        pile = repeats.max(initial=0) - np.median(np.r_[repeats, 1])
        share = pile / max(excess.counts.sum(), thresholds.LEAST_PEAK_EVENTS)
    return Check.at_most("one_value", share, thresholds.LEAST_OWN_SHARE)


def in_reference(excess: Excess) -> Check | None:
    """A narrow structure of the reference at this mass must be too small to account for the peak."""
    if excess.reference is None:
        return None
    spectrum, peak = excess.scope.spectrum, excess.peak
    near = np.clip((2 * peak.width - np.abs(spectrum.centres - peak.mass)) / np.diff(spectrum.edges) + 0.5, 0, 1)
    # A reference that is not the background's shape may hold the peak, so it is scaled to all events.
    counts = spectrum.counts if spectrum.reference is None else spectrum.counts - excess.counts
    chi2 = excess.reference.structure(peak, float(near @ (counts.clip(0) / spectrum.dispersion)))
    return Check.at_most("in_reference", np.sqrt(chi2) / max(excess.measurement.local_z, 1), thresholds.LEAST_OWN_SHARE)
