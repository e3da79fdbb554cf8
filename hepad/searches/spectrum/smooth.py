"""The smooth part of the background: a Gaussian process for the logarithm of the density.

A Gaussian process is a prior over curves. This one is a sum of many overlapping bells, each with a height that is
normally distributed. Its length is the distance over which the curve can change, and its size is by how much.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.searches.spectrum.bins import Bins

_LEVEL, _SLOPE, _LONG, _LONG_SIZE = 10.0, 4.0, 0.8, 3.0


class Freedom(NamedTuple):
    """How far the background may bend.

    Attributes
    ----------
    level, trend
        The prior's standard deviation for the overall level, and its factor on a slope and a long, gentle curve.
    length, size
        Those of the shorter bends that come on top. With a size of 0 there are none.
    cost
        What choosing this freedom adds to a fit's score.
    """

    level: float
    trend: float
    length: float = 0.0
    size: float = 0.0
    cost: float = 0.0


# A short length comes with small sizes only. Otherwise the background could bend as sharply as a peak does.
_SIZES = {0.4: (0.03, 0.15, 0.6, 2.5), 0.2: (0.01, 0.04, 0.2, 0.8), 0.1: (0.01, 0.04, 0.15)}
_COSTS = {0.4: 2, 0.2: 8, 0.1: 24}
_FREE = (
    Freedom(_LEVEL, 1),
    *(Freedom(_LEVEL, 1, length, size, _COSTS[length]) for length, sizes in _SIZES.items() for size in sizes),
)
# A reference is first taken as it is, then scaled, then tilted and bent ever more.
_WITH_REFERENCE = (
    Freedom(0, 0),
    Freedom(_LEVEL, 0),
    *(Freedom(_LEVEL, trend, cost=4) for trend in (0.003, 0.02, 0.15)),
    *(
        Freedom(_LEVEL, 0.02, length, size, 4 + _COSTS[length])
        for length, sizes in _SIZES.items()
        for size in sizes[:2]
    ),
    *(freedom._replace(cost=4 + freedom.cost) for freedom in _FREE),
)


class Curves:
    """The curves of which the backgrounds of one spectrum are made. `stretch` multiplies all their lengths."""

    def __init__(self, bins: Bins, stretch: float) -> None:
        self.freedoms = _FREE if bins.reference is None else _WITH_REFERENCE
        x = (bins.cells - np.average(bins.centres, weights=bins.counts + 1e-9)) / stretch
        self._trend = np.column_stack([np.ones(len(x)), _SLOPE * x, _LONG_SIZE * _bells(x, _LONG)])
        self._by_length = {length: np.hstack([self._trend, _bells(x, length)]) for length in _SIZES}

    def basis(self, length: float) -> Floats:
        """Return the curves for the freedoms of this length, with a row for each cell and a column for each curve."""
        return self._by_length.get(length, self._trend)

    def scales(self, freedom: Freedom) -> Floats:
        """Return the prior's standard deviation for the coefficient of each of those curves."""
        scales = np.full(self.basis(freedom.length).shape[1], freedom.size, float)
        scales[: self._trend.shape[1]] = freedom.trend
        scales[0] = freedom.level
        return scales


def _bells(x: Floats, length: float) -> Floats:
    """Return bells whose sum, with standard normal heights, has the covariance exp(−distance² / 2 length²)."""
    step = 0.6 * length
    centres = np.arange(x[0] - 2 * length, x[-1] + 2 * length + step, step)
    distance = np.minimum(np.abs(x[:, None] - centres) / length, 10)  # tinier numbers only slow the arithmetic
    return np.exp(-(distance**2)) * np.sqrt(step / length * np.sqrt(2 / np.pi))
