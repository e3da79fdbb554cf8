"""The look-elsewhere effect of a scan for a Gaussian peak, in closed form."""

import numpy as np
from scipy.special import log_ndtr

_LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


def scan_log_p(z: float, positions: float, log_width_ratio: float) -> float:
    """Return the logarithm of the chance that noise gives a peak of this local significance anywhere in a scan.

    The chance is the expected number of separate regions of the scan in which the significance exceeds `z`, which is
    the method of Gross and Vitells. For a Gaussian peak that number is known without toys (Siegmund and Worsley, 1995).
    A scan has more room for narrow peaks than for wide ones. Here each factor in width gets an equal share of the
    chance of a false alarm, so a peak pays for the positions at its own width, and for the range of widths.

    Parameters
    ----------
    z
        The local significance.
    positions
        The length of the scan, in units of this peak's standard deviation.
    log_width_ratio
        The logarithm of the largest width in the scan over the least. It is 0 if the width is known.

    Examples
    --------
    >>> round(float(np.exp(scan_log_p(4.0, 100, 0))), 4)
    0.0038
    """
    z = max(z, 1.0)  # below that the number of regions falls again, as they merge
    lines = (positions + log_width_ratio) / np.sqrt(4 * np.pi)
    area = positions * log_width_ratio * z / (4 * np.pi)
    return min(0.0, float(np.logaddexp(log_ndtr(-z), np.log(lines + area) - z**2 / 2 - _LOG_ROOT_2PI)))
