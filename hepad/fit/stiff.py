"""A fit of a spectrum that is too stiff to follow a peak. It is all that a blind run knows of the masses."""

import numpy as np
from scipy.optimize import least_squares, lsq_linear
from scipy.special import kl_div

from hepad.core.arrays import Floats

_MOST_CURVATURE = 50.0  # that of a Gaussian whose standard deviation is 7% of the range
_OUTLIER = 2.0  # a bin that is this many standard deviations off counts half
_LOG_COUNTS = (-30, 50)  # beyond these the exponential would underflow or overflow


def stiff_fit(counts: Floats) -> Floats:
    """Return the expected events in each bin, which add up to the total of the `counts`.

    The bins are of one width on the mass axis, and the logarithm of the expectation is a cubic along it. The cubic
    only bends downwards, so it cannot rise again to a peak in an empty tail. Bins that are far off count less and less,
    so that a narrow peak hardly lifts the curve around it.

    >>> counts = np.full(40, 100.0)
    >>> counts[20] += 400
    >>> expected = stiff_fit(counts)
    >>> round(expected.min()), round(expected.max())
    (110, 110)
    """
    # The coefficients are the height, the slope, and the downward curvatures at the lower and the upper end.
    x = np.linspace(-1, 1, len(counts))
    terms = np.column_stack([np.ones(len(x)), x, -(x**2) / 4 + x**3 / 12, -(x**2) / 4 - x**3 / 12])
    bounds = [-np.inf, -np.inf, 0, 0], [np.inf, np.inf, _MOST_CURVATURE, _MOST_CURVATURE]

    def curve(coefficients: Floats) -> Floats:
        return np.exp((terms @ coefficients).clip(*_LOG_COUNTS))

    def pulls(coefficients: Floats) -> Floats:
        expected = curve(coefficients)
        deviance = 2 * kl_div(counts, expected).clip(0)
        return np.sign(counts - expected) * np.sqrt(deviance)

    coefficients = lsq_linear(terms, np.log(counts + 0.5), bounds).x
    for loss in ("soft_l1", "cauchy"):  # the second ignores a peak best, but needs a good start
        coefficients = least_squares(pulls, coefficients, bounds=bounds, loss=loss, f_scale=_OUTLIER).x
    expected = curve(coefficients)
    return expected * counts.sum() / expected.sum()
