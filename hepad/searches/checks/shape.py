"""The checks of where a peak lies, and of how well it is fitted."""

import numpy as np
from scipy.special import chdtri

from hepad.fit import thresholds
from hepad.fit.neighbours import strength
from hepad.fit.peak import dip_between
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check

_ANY_DIP = 0.01


def shoulder(excess: Excess) -> Check:
    """There must be a dip between the peak and each higher one, unless it is too narrow to be a part of that.

    A spike of noise on a peak's top is higher too, so a faint neighbour does not count.
    """
    peak, fit = excess.peak, excess.measurement.fit
    dips = [1.0]
    for other in fit.peaks[1:]:
        is_clear = strength(fit, other) > min(thresholds.DECISIVE, strength(fit, peak))
        if is_clear and other.height > peak.height and other.width < thresholds.WIDTH_RATIO * peak.width:
            dips.append(dip_between(peak, other))
    return Check.at_least("shoulder", min(dips), _ANY_DIP)


def faint(excess: Excess) -> Check:
    """A wide peak must not be so low that a slight bend of the background could make it."""
    least = thresholds.FAINTEST_WIDE_PEAK * (excess.peak.relative_width / thresholds.WIDEST_PEAK) ** 2
    return Check.at_least("faint", excess.height, least)


def end_of_data(excess: Excess) -> Check:
    """The data must go on for some widths on each side of the peak, with no end and no gap."""
    spectrum, peak = excess.scope.spectrum, excess.peak
    unused = np.flatnonzero(~spectrum.is_used)
    ends = np.r_[spectrum.edges[[0, -1]], spectrum.edges[unused], spectrum.edges[unused + 1]]
    distance = np.abs(ends - peak.mass).min() / peak.width
    # A peak that is higher than its background needs less of a sideband.
    return Check.at_least("end_of_data", distance, thresholds.OVERLAP / 2 if excess.height > 1 else thresholds.OVERLAP)


def poor_fit(excess: Excess) -> Check:
    """What the fit leaves unexplained, beyond any chance, must be small beside what the peak explains."""
    fit = excess.measurement.fit
    unexplained = max(fit.deviance - chdtri(fit.degrees_of_freedom, thresholds.LEAST_FIT_P), 0)
    explained = excess.measurement.local_z**2 * excess.measurement.misfit
    return Check.at_most("poor_fit", unexplained / (unexplained + explained + 1e-9), 1 - thresholds.LEAST_OWN_SHARE)


def no_convergence(excess: Excess) -> Check:
    """The fits with and without the peak must both have reached their minimum. The value counts those that did not."""
    fits = (excess.measurement.fit, excess.measurement.without)
    return Check.at_most("no_convergence", sum(not fit.has_converged for fit in fits), 0)
