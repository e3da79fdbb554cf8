"""Bins that hold events per unit of mass. Taken for counts, they would have a step wherever the bins' width changes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import bdtrc, ndtr

from hepad.core.arrays import Floats, Mask
from hepad.fit.thresholds import CLEAR_Z, LEAST_BINS
from hepad.io.histogram import Histogram

_NEARLY_WHOLE = 0.05
_ROUNDED_VALUE = 0.005  # the relative error of a value that is printed with three digits
_ROUNDED_VARIANCE = 0.1  # that of the square of an error that is printed with two
_MEDIAN_SQUARE = 0.455  # of a standard normal number
_NEIGHBOURS = 4
_LEAST_JUMP = 1e-3  # of a bin's width


def as_counts(histogram: Histogram) -> Histogram:
    """Return the histogram with the events in each bin. If it held them per unit of mass, a note says so."""
    is_filled = histogram.is_used & (histogram.values > 0) & (histogram.variances > 0)
    if is_filled.sum() < LEAST_BINS:
        return histogram
    widths = np.diff(histogram.edges)
    is_whole = _are_whole(histogram.values)
    # Whole numbers under no heading are about counts already, so their scale is kept.
    per_width = histogram.stated_width or (float(np.median(widths)) if is_whole else 1.0)
    factors = widths / per_width
    if np.allclose(factors, 1) or not _is_density(histogram, factors, is_filled):
        return _with_exact_errors(histogram)

    values = factors * histogram.values
    variances = factors**2 * histogram.variances
    if _are_nearly_whole(values[is_filled]):
        values = values.round()
    if np.array_equal(histogram.values, histogram.variances) and (histogram.stated_width or not is_whole):
        variances = values  # no errors were given
    note = f"The bins seem to hold events per {per_width:g} in mass, so each is scaled to its own width"
    notes = (*histogram.notes, note)
    return _with_exact_errors(histogram._replace(values=values, variances=variances, notes=notes, stated_width=None))


def _is_density(histogram: Histogram, factors: Floats, is_filled: Mask) -> bool:
    """Ask the bins' smoothness, then their errors or digits, and only then the heading, which is often wrong."""
    values = histogram.values[is_filled]
    variances = histogram.variances[is_filled]
    factors = factors[is_filled]
    has_errors = not np.array_equal(values, variances)
    is_stated = histogram.stated_width is not None

    if np.ptp(factors) < 0.01 * factors.min():
        # In even bins only the scale is at stake, so they are changed only if that gives plain counts.
        if has_errors:
            return _are_poisson(factors * values, factors**2 * variances) and not _are_poisson(values, variances)
        return _digits_give_counts(values, factors, is_stated=is_stated)

    centres = (histogram.edges[1:] + histogram.edges[:-1])[is_filled] / 2
    precision = np.maximum(values**2 / variances, 1e-100)
    as_density = _squared_pulls(centres, np.log(values), precision)
    as_count = _squared_pulls(centres, np.log(values / factors), precision)
    # Without errors the scale of the noise is unknown, but whole numbers have at least that of counts.
    least_noise = 1.0 if has_errors or _are_whole(values) else 1e-12
    noise = max(min(np.median(as_density), np.median(as_count)) / _MEDIAN_SQUARE, least_noise)
    # Where the widths change smoothly, both readings are smooth, and the one that bends less is no likelier.
    has_jump = _squared_pulls(centres, np.log(factors), np.ones(len(factors))) > _LEAST_JUMP**2
    # This is Δ(−2 ln L) for pulls with a Cauchy distribution, with which a peak cannot outvote the changes of width.
    # It is halved, since neighbouring pulls share their bins.
    evidence = np.sum(np.log1p(as_count / noise) - np.log1p(as_density / noise), where=has_jump)
    if abs(evidence) > CLEAR_Z**2:
        return bool(evidence > 0)

    if not has_errors:
        return _digits_give_counts(values, factors, is_stated=is_stated) or (is_stated and not _are_whole(values))
    spread_as_count = _spread(np.log(variances / values))
    spread_as_density = _spread(np.log(factors * variances / values))
    if max(spread_as_count, spread_as_density) > 2 * min(spread_as_count, spread_as_density):
        return spread_as_density < spread_as_count
    return is_stated


def _squared_pulls(centres: Floats, log_density: Floats, precision: Floats) -> Floats:
    """Return, for each four neighbours, how far they are from a parabola, in units of the variance."""
    groups = sliding_window_view(centres, _NEIGHBOURS)
    coefficients = 1 / np.prod(groups[:, :, None] - groups[:, None, :] + np.eye(_NEIGHBOURS), axis=2)
    differences = np.sum(coefficients * sliding_window_view(log_density, _NEIGHBOURS), axis=1)
    return differences**2 / np.sum(coefficients**2 / sliding_window_view(precision, _NEIGHBOURS), axis=1)


def _digits_give_counts(values: Floats, factors: Floats, *, is_stated: bool) -> bool:
    """Tell whether the values become whole numbers by their widths, and not merely because they have few decimals."""
    counts = factors * values
    if not _are_nearly_whole(counts):
        return False
    if _are_whole(values):
        return is_stated and bool(factors.max() < 1)
    has_few_decimals = _are_whole(values * 10 ** np.floor(np.log10(factors.min() * (1 + 1e-9))))
    has_common_factor = np.gcd.reduce(counts.round().clip(max=2**62).astype(np.int64)) > 1
    return is_stated or not (has_few_decimals or has_common_factor)


def _spread(numbers: Floats) -> float:
    return float(np.mean(np.abs(numbers - np.median(numbers))))


def _are_whole(numbers: Floats) -> bool:
    return np.allclose(numbers, numbers.round(), rtol=1e-12, atol=0)


def _are_nearly_whole(numbers: Floats) -> bool:
    """Tell whether positive numbers are whole but for the digits lost in print, more clearly than by chance."""
    nearest = np.maximum(numbers.round(), 1)
    close = np.sum(np.abs(numbers - nearest) < _NEARLY_WHOLE)
    is_clear = bdtrc(close - 1, len(numbers), 2 * _NEARLY_WHOLE) < ndtr(-CLEAR_Z)
    return bool(is_clear) and np.allclose(numbers, nearest, rtol=_ROUNDED_VALUE, atol=_NEARLY_WHOLE)


def _are_poisson(values: Floats, variances: Floats) -> bool:
    return np.allclose(variances, values, rtol=_ROUNDED_VARIANCE, atol=0)


def _with_exact_errors(histogram: Histogram) -> Histogram:
    """Take whole numbers whose errors are √n, but for the digits lost in print, for plain counts."""
    is_filled = histogram.values != 0
    if _are_whole(histogram.values) and _are_poisson(histogram.values[is_filled], histogram.variances[is_filled]):
        return histogram._replace(variances=histogram.values)
    return histogram
