"""From masses, or from a histogram, to the bins that are fitted."""

import warnings

import numpy as np
from scipy.ndimage import uniform_filter1d

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, HepadWarning
from hepad.core.regions import Window
from hepad.io.histogram import Histogram
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.rounding import Rounding
from hepad.searches.spectrum.scan import NARROWEST

LEAST_BINS, LEAST_EVENTS = 8, 10
_USUAL_BINS, _MOST_BINS = 200, 4000
_SIDEBAND = 0.35
_LONGEST_SPAN = np.log(1e6)
_OUTLIERS, _OUTLIER_GAP = 3, 0.5


def fitted_window(searched: Window, resolution: float | None) -> Window:
    """Return the masses that are fitted: those that are searched, and a sideband on each side."""
    factor = np.exp(max(_SIDEBAND, 7 * (resolution or 0)))
    return Window(searched.low / factor, searched.high * factor)


def bins_of_masses(mass: Floats, window: Window, resolution: float | None) -> tuple[Bins, int] | None:
    """Bin the ascending masses in a window. Return the bins and the number of copies left out, or None for too few."""
    mass = mass[window.rows(mass)]
    if len(mass := mass[np.searchsorted(mass, 0, side="right") :]) < LEAST_EVENTS:
        return None
    values = _without_outliers(mass[np.r_[True, np.diff(mass) > 0]])
    if len(values) < LEAST_BINS:
        return None
    # The first and the last mass only mark the ends. Rounded, either may hold just a part of its step.
    low, high = values[0] * (1 + 1e-12), values[-1] * (1 - 1e-12)
    rounding = Rounding(values)
    high -= rounding.step(np.array([high]))[0] / 2
    edges = rounding.snapped(_edges(low, high, resolution))
    if len(edges) <= LEAST_BINS:
        return None
    counts = np.diff(np.searchsorted(mass, edges)).astype(float)
    kept, dispersion = rounding.without_copies(counts, edges)
    return Bins(np.log(edges), kept, np.full(len(kept), dispersion)), int(np.sum(counts - kept))


def _edges(low: float, high: float, resolution: float | None) -> Floats:
    count = np.log(high / low) / min(NARROWEST, (resolution or 1) / 1.5)
    return np.geomspace(low, high, int(np.clip(count, _USUAL_BINS, _MOST_BINS)) + 1)


def _without_outliers(values: Floats) -> Floats:
    """Leave out the few masses that lie far from all others, and keep the fullest six decades of the rest."""
    x = np.log(values)
    ends = np.searchsorted(x, x + _LONGEST_SPAN) if x[-1] - x[0] > _LONGEST_SPAN else np.array([len(x)])
    start = int(np.argmax(ends - np.arange(len(ends))))
    stop = int(ends[start])
    while stop - start > 2 * LEAST_EVENTS:
        below = np.flatnonzero(np.diff(x[start : start + _OUTLIERS + 1]) > _OUTLIER_GAP)
        above = np.flatnonzero(-np.diff(x[start:stop][::-1][: _OUTLIERS + 1]) > _OUTLIER_GAP)
        if not len(below) + len(above):
            break
        start, stop = start + below.max(initial=-1) + 1, stop - above.max(initial=-1) - 1
    return values[start:stop]


def bins_of_histogram(histogram: Histogram, window: Window, resolution: float | None) -> Bins | None:
    """Take the bins in a window, from the first that is filled to the last, and join any that are needlessly fine."""
    edges, values = histogram.edges, histogram.values
    if (values < 0).any():
        raise HepadError(f"{histogram.name}: a bin is negative, so it counts no events; give the data unsubtracted")
    filled = np.flatnonzero((values > 0) & (edges[:-1] > 0) & (edges[1:] > window.low) & (edges[:-1] < window.high))
    if not len(filled) or values[filled].sum() < LEAST_EVENTS:
        return None
    wanted = _edges(edges[filled[0]], edges[filled[-1] + 1], resolution)
    kept = np.unique(np.searchsorted(edges, wanted * (1 - 1e-12)))
    if len(kept) <= LEAST_BINS:
        return None
    counts, variances = (np.add.reduceat(one[: kept[-1]], kept[:-1]) for one in (values, histogram.variances))
    dispersion = np.ones(len(counts))
    if not np.allclose(variances, counts, rtol=1e-4):
        message = f"{histogram.name}: its events have weights, so its errors are taken for those of scaled counts"
        warnings.warn(message, HepadWarning, stacklevel=2)
        dispersion = mean_weights(counts, variances)
    elif not np.allclose(counts, counts.round(), rtol=0, atol=1e-3):
        message = f"{histogram.name}: its bins are no whole numbers, but have no errors; they are taken for counts"
        warnings.warn(message, HepadWarning, stacklevel=2)
    return Bins(np.log(edges[kept]), counts, dispersion)


def mean_weights(values: Floats, variances: Floats) -> Floats:
    """Return each bin's variance over its content, averaged over the nearest bins that are filled."""
    filled = np.flatnonzero(values > 0)
    ratios = uniform_filter1d(variances[filled], 5) / uniform_filter1d(values[filled], 5)
    return np.interp(np.arange(len(values)), filled, np.maximum(ratios, variances[filled] / values[filled] / 2)).clip(
        1e-12
    )


def scatter_of(bins: Bins) -> float:
    """Return by what factor the counts' variance from bin to bin exceeds Poisson's, or 1 if not clearly.

    Each five neighbours give a fourth difference, which is 0 for any cubic curve. Their median ignores the peaks.
    """
    x, counts, widths, dispersion = (
        np.lib.stride_tricks.sliding_window_view(one, 5)
        for one in (bins.centres, bins.counts, bins.widths, bins.dispersion)
    )
    factors = 1 / np.prod(x[:, :, None] - x[:, None, :] + np.eye(5), axis=2) / widths
    is_full = (counts / dispersion).mean(axis=1) >= 5
    if is_full.sum() < 60:
        return 1.0
    squares = np.sum(factors * counts, axis=1)[is_full] ** 2 / np.sum(factors**2 * counts * dispersion, axis=1)[is_full]
    ratio = float(np.median(squares)) / 0.455  # the median of a χ² with one degree of freedom
    return ratio if np.log(max(ratio, 1)) > 12 / np.sqrt(is_full.sum()) else 1.0
