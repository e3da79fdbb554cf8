"""How much the bins scatter around any smooth curve, against how much their errors say that they should."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads the slow scipy.ndimage only when that is used
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc, ndtr

from hepad.core.arrays import Floats
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.thresholds import CLEAR_Z, LEAST_BINS, LEAST_EVENTS

_NEIGHBOURS = 5
_PULLS_PER_DEGREE = 3  # neighbouring pulls share four of their five bins, and the largest are left out
_MEDIAN_SQUARE = 0.455  # of a standard normal number
_MEAN_SQUARE_WITHIN_3_SIGMA = 0.973


class Scatter(NamedTuple):
    """The bins' variance over that which their errors give, and the relative error of this estimate."""

    ratio: float
    relative_error: float
    contradicts_errors: bool

    @property
    def safe_ratio(self) -> float:
        """The ratio plus its own error, since too low an estimate would turn noise into peaks."""
        return self.ratio * (1 + self.relative_error)


def scatter_of(spectrum: MassSpectrum) -> Scatter:
    """Measure the scatter from bin to bin. Peaks and steps touch only a few bins, and are ignored."""
    squares = _local_pulls(spectrum) ** 2
    if len(squares) < LEAST_BINS:
        return Scatter(1.0, 0.0, contradicts_errors=False)
    ratio, degrees_of_freedom = _mean_square_of_noise(squares, reach=0)
    # A peak's flanks must not speak against the errors. Leaving them out lowers the estimate, so only the test does.
    least_ratio, fewer_degrees = _mean_square_of_noise(squares, reach=_NEIGHBOURS // 2)
    p_value = chdtrc(fewer_degrees, fewer_degrees * min(least_ratio, ratio))
    return Scatter(ratio, (2 / degrees_of_freedom) ** 0.5, contradicts_errors=bool(p_value < ndtr(-CLEAR_Z)))


def _mean_square_of_noise(squares: Floats, reach: int) -> tuple[float, float]:
    """Return the mean squared pull and its degrees of freedom, without those within `reach` of one beyond 3σ."""
    mean_square = float(np.median(squares)) / _MEDIAN_SQUARE
    count = len(squares)
    for _ in range(10):
        is_noise = scipy.ndimage.minimum_filter1d(squares <= 3**2 * mean_square, 2 * reach + 1)
        if not is_noise.any():
            break
        mean_square = float(squares[is_noise].mean()) / _MEAN_SQUARE_WITHIN_3_SIGMA
        count = int(is_noise.sum())
    return mean_square, count / _PULLS_PER_DEGREE


def _local_pulls(spectrum: MassSpectrum) -> Floats:
    """Return, for each five neighbours that are well filled, how far they are from a cubic curve, in units of σ.

    That is their fourth divided difference. It is taken of the density's square root, whose variance does not depend
    on the count.
    """
    if spectrum.is_used.sum() < _NEIGHBOURS:
        return np.zeros(0)

    def in_groups(values: Floats) -> Floats:
        return sliding_window_view(values[spectrum.is_used], _NEIGHBOURS)

    centres = in_groups((spectrum.log_edges[1:] + spectrum.log_edges[:-1]) / 2)
    widths = in_groups(np.diff(spectrum.log_edges))
    counts = in_groups(spectrum.counts)
    dispersion = in_groups(spectrum.dispersion)

    distances = centres[:, :, None] - centres[:, None, :]
    coefficients = 1 / np.prod(distances + np.eye(_NEIGHBOURS), axis=2)
    differences = np.sum(coefficients * np.sqrt(counts / widths), axis=1)
    variances = np.sum(coefficients**2 * dispersion / (4 * widths), axis=1)
    is_filled = np.mean(counts / dispersion, axis=1) >= LEAST_EVENTS / 2
    return (differences / np.sqrt(variances))[is_filled]
