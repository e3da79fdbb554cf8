"""Bins with errors of their own, described as Poisson counts that were scaled and perhaps shifted.

A bin's variance is then dispersion × (value + offset). Both are smooth: an error that followed its own bin's
fluctuation would give the low bins too much weight.
"""

import numpy as np
import scipy  # which loads the slow scipy.ndimage only when that is used

from hepad.core.arrays import Floats, Mask

_SMOOTHING = 4  # in bins
_OFFSET_DEGREE = 4
_MOST_EVENTS = 1e4  # in a bin whose fluctuation has no skew; so many are as good as Gaussian


def smooth_dispersion(counts: Floats, variances: Floats, is_used: Mask) -> Floats:
    """Return each bin's variance over its count, averaged over the nearest bins that are filled."""
    filled = np.flatnonzero(is_used & (counts > 0) & (variances > 0))
    if len(filled) == 0:
        return np.ones(len(counts))
    mean_counts = _smoothed(counts[filled])
    dispersion = _smoothed(variances[filled]) / mean_counts
    # One event with a huge weight must not pass for many, so no bin gets under half of its own variance.
    own_dispersion = variances[filled] / np.maximum(counts[filled], mean_counts)
    dispersion = np.maximum(dispersion, own_dispersion / 2)
    return np.interp(np.arange(len(counts)), filled, dispersion)


def smooth_offset(edges: Floats, values: Floats, variances: Floats, is_used: Mask) -> Floats:
    """Return the curve that stands for a subtracted background. It is 0 unless a bin is negative."""
    known = is_used & (variances > 0)
    if not (values[is_used] < 0).any() or known.sum() <= _OFFSET_DEGREE:
        return np.zeros(len(values))
    smooth_variances = _polynomial_variances(edges, variances, known)
    weight = _event_weight(values[known], variances[known], smooth_variances[known])
    unexplained = (variances - weight * values) / smooth_variances
    offset = max(unexplained[known].mean(), 0) * smooth_variances / weight

    errors = np.sqrt(smooth_variances)
    lowest_pull = np.min(((values + offset) / errors)[is_used])
    return offset + max(-lowest_pull, 0) * errors


def _smoothed(values: Floats) -> Floats:
    return scipy.ndimage.gaussian_filter1d(values, _SMOOTHING, mode="reflect")


def _polynomial_variances(edges: Floats, variances: Floats, known: Mask) -> Floats:
    """Fit the variances with a curve that is too stiff to follow a peak."""
    log_mass = np.log(edges[1:] * edges[:-1]) / 2
    widths = np.diff(edges)
    log_density = np.log(variances[known] / widths[known])
    curve = np.polynomial.Polynomial.fit(log_mass[known], log_density, _OFFSET_DEGREE)
    return np.exp(curve(log_mass.clip(*curve.domain))) * widths


def _event_weight(values: Floats, variances: Floats, smooth_variances: Floats) -> float:
    """Return how much a bin's variance rises with its value. That is Σw³ / Σw², which sets the fluctuations' skew."""
    errors = np.sqrt(smooth_variances)
    value_noise = np.diff(values, 2) / errors[1:-1]
    variance_noise = np.diff(variances - smooth_variances, 2) / errors[1:-1]
    least = float(np.median(errors)) / _MOST_EVENTS**0.5
    if not value_noise.any():
        return least
    return max(float(value_noise @ variance_noise / (value_noise @ value_noise)), least)
