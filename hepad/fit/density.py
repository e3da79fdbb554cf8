"""Bins that hold events per unit of mass. Taken for counts, they would have a step wherever the bins' width changes."""

import numpy as np
from scipy.special import bdtrc, ndtr

from hepad.core.arrays import Floats, Mask
from hepad.fit.thresholds import CLEAR_Z, LEAST_BINS
from hepad.io.histogram import Histogram

_NEARLY_WHOLE = 0.05
_ROUNDED_VARIANCE = 0.1  # the relative error of the square of an error that is printed with two digits


def as_counts(histogram: Histogram) -> Histogram:
    """Return the histogram with the events in each bin. If it held them per unit of mass, a note says so."""
    widths = np.diff(histogram.edges)
    is_filled = histogram.is_used & (histogram.values > 0) & (histogram.variances > 0)
    if is_filled.sum() >= LEAST_BINS:
        per_width = histogram.stated_width or 1.0
        is_whole = _are_whole(histogram.values[is_filled])
        if is_whole and histogram.stated_width is None:
            per_width = float(np.median(widths))
        factors = widths / per_width
        if not np.allclose(factors, 1) and _is_density(histogram, factors, is_filled):
            note = f"The bins seem to hold events per {per_width:g} in mass, so each is multiplied by its width"
            values = factors * histogram.values
            variances = factors**2 * histogram.variances
            if np.array_equal(histogram.values, histogram.variances) and not is_whole:
                variances = values  # no errors were given
            notes = (*histogram.notes, note)
            histogram = histogram._replace(values=values, variances=variances, notes=notes, stated_width=None)
    return _with_exact_counts(histogram)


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
            return np.allclose(factors * variances, values, rtol=_ROUNDED_VARIANCE, atol=0) and not _are_whole(values)
        return is_stated and _are_whole(factors * values) and not _are_whole(values)

    centres = (histogram.edges[1:] + histogram.edges[:-1])[is_filled] / 2
    precision = values**2 / variances if has_errors else np.maximum(values, factors * values)
    as_density = _roughness(centres, np.log(values), precision)
    as_count = _roughness(centres, np.log(values / factors), precision)
    if abs(as_count - as_density) > CLEAR_Z**2:
        return as_density < as_count

    if has_errors:
        spread_as_count = _spread(np.log(variances / values))
        spread_as_density = _spread(np.log(factors * variances / values))
        if max(spread_as_count, spread_as_density) > 2 * min(spread_as_count, spread_as_density):
            return spread_as_density < spread_as_count
    elif _are_whole(values):
        return False
    elif _are_whole(factors * values) and not _are_whole(factors[::-1] * values):
        return True
    return is_stated


def _roughness(centres: Floats, log_density: Floats, precision: Floats) -> float:
    """Return −2 ln L of each bin's distance from the parabola through three neighbours.

    The distances have a Cauchy distribution, so that a peak cannot outvote the changes of width.
    """
    window = np.lib.stride_tricks.sliding_window_view
    groups = window(centres, 4)
    coefficients = 1 / np.prod(groups[:, :, None] - groups[:, None, :] + np.eye(4), axis=2)
    differences = np.sum(coefficients * window(log_density, 4), axis=1)
    variances = np.sum(coefficients**2 / window(precision, 4), axis=1)
    return float(2 * np.log1p(differences**2 / variances).sum())


def _spread(numbers: Floats) -> float:
    return float(np.mean(np.abs(numbers - np.median(numbers))))


def _are_whole(numbers: Floats) -> bool:
    """Tell whether far more numbers are near a whole one than by chance. Large ones may have lost digits in print."""
    nearest = numbers.round()
    is_near = (np.abs(numbers - nearest) < _NEARLY_WHOLE) & (nearest > 0)
    p_value = bdtrc(is_near.sum() - 1, len(numbers), 2 * _NEARLY_WHOLE)
    return bool(p_value < ndtr(-CLEAR_Z) and is_near[numbers < 10].all())


def _with_exact_counts(histogram: Histogram) -> Histogram:
    """Take whole numbers whose errors are √n, but for the digits lost in print, for plain counts."""
    is_filled = histogram.is_used & (histogram.values != 0)
    values = histogram.values[is_filled]
    is_poisson = np.allclose(histogram.variances[is_filled], values, rtol=_ROUNDED_VARIANCE, atol=0)
    if not (is_poisson and len(values) and _are_whole(values)):
        return histogram
    counts = np.where(histogram.is_used, histogram.values.round(), histogram.values)
    return histogram._replace(values=counts, variances=counts)
