"""The check that an excess is no part of a far stronger one, which another region holds."""

import numpy as np

from hepad.fit import thresholds
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.selection import Region


def tail_of_peak(excess: RegionExcess) -> Check:
    """Its significance must be a fair share of that of each excess nearby with like features, unless both were fitted.

    A strong peak has tails in the mass and in the features, and a structure that was flagged has fringes.
    """
    shares = [1.0]
    for other in excess.earlier:
        is_near = other.peak.separation(excess.peak) < thresholds.OVERLAP + 1
        is_fitted_too = any(other.peak.is_like(peak) for peak in excess.measurement.fit.peaks[1:])
        if is_near and not is_fitted_too and _lies_beside(excess, other):
            shares.append(excess.measurement.local_z / max(other.measurement.local_z, 1))
    return Check.at_least("tail_of_peak", min(shares), thresholds.LEAST_OWN_SHARE)


def _lies_beside(excess: RegionExcess, other: RegionExcess) -> bool:
    """Tell whether most of a peak's events lie in another region, or just outside it."""
    widened = other.selection._replace(boxes=tuple(_widened(other, box) for box in other.selection.boxes))
    rows = np.flatnonzero(excess.chances)
    chances = excess.chances[rows]
    return bool(chances @ widened.contains(excess.events[rows]) > thresholds.LEAST_OWN_SHARE * chances.sum())


def _widened(excess: RegionExcess, box: Region) -> Region:
    widened: Region = {}
    for name, (low, high) in box.items():
        values = excess.selection.column(excess.events, name)
        values = values[~np.isnan(values)]
        if low is not None and not np.isnan(low):
            low = float(np.quantile(values, max(np.mean(values < low) - thresholds.FRINGE, 0), method="lower"))
        if high is not None and not np.isnan(high):
            high = float(np.quantile(values, min(np.mean(values < high) + thresholds.FRINGE, 1), method="higher"))
        widened[name] = (low, high)
    return widened
