"""Sharp jumps between two level stretches of a spectrum, as cuts on the mass leave them.

They are read off the counts before any fit, since a fit that starts without them builds them from many peaks.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from hepad.searches.spectrum.bins import Bins

_LENGTHS = (5, 15)
_LEAST_GAIN, _MOST_UNEVEN, _MOST_CLIFFS = 100, 0.05, 8


class Cliff(NamedTuple):
    """A jump in the bin at this position. `size` is the logarithm of the density above it over that below."""

    position: float
    size: float


def cliffs_of(bins: Bins) -> list[Cliff]:
    """Return the places where two levels fit some bins on each side far better than one, and leave little over."""
    counts, exposure = bins.counts / bins.dispersion, bins.flat / bins.dispersion
    sums = np.cumsum(np.pad([counts, exposure, xlogy(counts, counts / exposure)], ((0, 0), (1, 0))), axis=1)
    index, found = np.arange(1, len(counts) - 1), dict[int, Cliff]()
    for length in _LENGTHS:
        below = sums[:, index] - sums[:, (index - length).clip(0)]
        above = sums[:, (index + 1 + length).clip(max=len(counts))] - sums[:, index + 1]
        low, high, both = (2 * xlogy(one[0], one[0].clip(1e-9) / one[1]) for one in (below, above, below + above))
        gain = low + high - both
        uneven = 2 * (below[2] + above[2]) - low - high - 2 * (length - 1)
        # At an end of the bins, only the side with fewer events may be short.
        is_long = np.where(above[0] / above[1] > below[0] / below[1], len(counts) - 1 - index, index) >= length
        fitting = np.flatnonzero((gain > _LEAST_GAIN) & (uneven < _MOST_UNEVEN * gain) & is_long)
        for k in fitting[np.argsort(uneven[fitting] - gain[fitting])].tolist():
            if len(found) < _MOST_CLIFFS and all(abs(k - other) > length for other in found):
                size = np.log((above[0, k] + 0.5) / above[1, k] * below[1, k] / (below[0, k] + 0.5))
                found[k] = Cliff(bins.centres[index[k]], size)
    return list(found.values())
