"""The error bars of counts. `hist.intervals` has the same, but is slow to load."""

import numpy as np
from scipy.special import gammaincinv, ndtr

from hepad.core.arrays import Floats


def poisson_interval(counts: Floats) -> Floats:
    """Return the lower and the upper ends of Garwood's central 68% interval for the mean of each count."""
    lower = np.where(counts == 0, 0.0, gammaincinv(counts, ndtr(-1)))
    upper = gammaincinv(counts + 1, ndtr(1))
    return np.stack([lower, upper])
