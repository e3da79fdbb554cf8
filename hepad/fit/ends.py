"""Where a spectrum begins and ends: stray masses, cuts, empty tails, and overflow that was put into the last bin."""

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.thresholds import CLEAR_Z, FOLDED_RATIO, LEAST_BINS, LEAST_EVENTS, OUTLIER_GAP

_LONGEST_SPAN = np.log(1e6)
_MOST_OUTLIERS = 3
_TREND_BINS = 4


def without_outliers(values: Floats) -> Floats:
    """Keep the fullest six decades of ascending masses, and leave out the few that lie far from all others."""
    log_mass = np.log(values)
    start, stop = 0, len(values)
    if log_mass[-1] - log_mass[0] > _LONGEST_SPAN:
        stops = np.searchsorted(log_mass, log_mass + _LONGEST_SPAN)
        start = int(np.argmax(stops - np.arange(len(values))))
        stop = int(stops[start])
    while stop - start > 2 * LEAST_EVENTS:
        below = _outliers_at_start(log_mass[start:stop])
        above = _outliers_at_start(log_mass[start:stop][::-1])
        if below + above == 0:
            break
        start, stop = start + below, stop - above
    return values[start:stop]


def _outliers_at_start(log_mass: Floats) -> int:
    gaps = np.abs(np.diff(log_mass[: _MOST_OUTLIERS + 1]))
    return int(np.flatnonzero(gaps > OUTLIER_GAP).max(initial=-1)) + 1


def gaps_in(spectrum: MassSpectrum) -> list[slice]:
    """Return the runs of empty bins that chance cannot explain, each with the partly cut bin on either side."""
    events = spectrum.counts / spectrum.dispersion
    is_empty = (spectrum.counts == 0) & spectrum.is_used
    borders = np.flatnonzero(np.diff(np.r_[False, is_empty, False])).reshape(-1, 2)
    widths = np.diff(spectrum.log_edges)
    gaps = []
    for start, stop in borders:
        if start == 0 or stop == len(events):
            continue
        # The nearest bins that hold some events on each side say how many the run should have.
        below = _density_of_first(events[:start][::-1], widths[:start][::-1])
        above = _density_of_first(events[stop:], widths[stop:])
        if min(below, above) * widths[start:stop].sum() > 4 * LEAST_EVENTS:
            gaps.append(slice(start - 1, stop + 1))
    return gaps


def _density_of_first(events: Floats, widths: Floats) -> float:
    bins = max(np.searchsorted(np.cumsum(events), LEAST_EVENTS) + 1, 2)
    return float(events[:bins].sum() / widths[:bins].sum())


def dies_out(events: Floats) -> bool:
    """Tell whether bins that end with a filled one thin out gradually, as opposed to ending at a cut.

    The stretch that holds the last 80 events is divided in four. Before a cut each quarter has about 20 of them.
    """
    from_the_end = np.r_[0, np.cumsum(events[::-1])]
    wanted = min(8 * LEAST_EVENTS, from_the_end[-1])
    length = max(int(np.searchsorted(from_the_end, wanted)), LEAST_BINS)
    borders = np.linspace(0, min(length, len(events)), 5)
    quarters = np.diff(np.interp(borders, np.arange(len(from_the_end)), from_the_end))
    return bool(quarters.min() < wanted / 8)


def starts_with_a_pile(centres: Floats, widths: Floats, counts: Floats, dispersion: Floats) -> bool:
    """Tell whether the first bin stands far above the power law that the next few follow. The order may be reversed."""
    if len(counts) <= _TREND_BINS:
        return False
    near = slice(1, _TREND_BINS + 1)
    padded = counts[near] + dispersion[near] / 2  # half an event gives an empty bin a logarithm
    log_mass = np.log(centres[near] / centres[0])
    precision = np.sqrt(padded / dispersion[near])
    (_, log_density), covariance = np.polyfit(log_mass, np.log(padded / widths[near]), 1, w=precision, cov="unscaled")
    # Few events fix no trend, so it is taken one standard deviation high.
    log_expected = log_density + np.sqrt(covariance[1, 1]) + np.log(widths[0])
    expected = np.exp(min(log_expected, 700))
    z = 2 * (np.sqrt(counts[0]) - np.sqrt(expected)) / np.sqrt(dispersion[0])
    return bool(z > CLEAR_Z and counts[0] > FOLDED_RATIO * expected)
