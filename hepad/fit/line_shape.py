"""The shape of a peak, from the masses of a simulated signal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError

_LEAST_EVENTS = 100
_BINS_PER_WIDTH, _MOST_BINS = 20, 200_000
_GAUSSIAN_HALF = 1.349  # the length of the shortest interval that holds half of a Gaussian, in standard deviations
_GAUSSIAN_FULL_WIDTH = 2.355


@dataclass(frozen=True, eq=False)
class LineShape:
    """The density of the mass over the mass at the peak's top, so that it can be scaled to any mass.

    Attributes
    ----------
    ratios, densities
        The points of that curve, whose integral is 1.
    relative_width
        The standard deviation of the Gaussian that is as wide at half its height.
    """

    ratios: Floats
    densities: Floats
    relative_width: float

    @classmethod
    def of(cls, mass: Floats, name: str) -> Self:
        """Smooth the histogram of some masses. `name` names their table in messages."""
        mass = np.sort(mass[mass > 0])
        if len(mass) < _LEAST_EVENTS:
            cause = f"it has {len(mass)} masses above 0, but a line shape needs {_LEAST_EVENTS}"
            raise HepadError(f"{name}: {cause}; simulate more events")
        half = len(mass) // 2
        core_width = np.min(mass[half:] - mass[:-half]) / _GAUSSIAN_HALF
        if core_width == 0:
            raise HepadError(f"{name}: most of its masses are equal, so it has no line shape; give reconstructed ones")

        step = core_width / _BINS_PER_WIDTH
        low = max(mass[0] - 3 * core_width, mass[half] - step * _MOST_BINS / 2)
        high = min(mass[-1] + 3 * core_width, mass[half] + step * _MOST_BINS / 2)
        counts, edges = np.histogram(mass, np.arange(low, high, step))
        bandwidth = _BINS_PER_WIDTH * len(mass) ** -0.2  # Silverman's rule
        smooth = gaussian_filter1d(counts.astype(float), bandwidth, mode="constant")

        centres = (edges[1:] + edges[:-1]) / 2
        upper_half = smooth > smooth.max() / 2
        top = np.average(centres[upper_half], weights=smooth[upper_half] - smooth.max() / 2)
        width = step * upper_half.sum() / _GAUSSIAN_FULL_WIDTH
        return cls(centres / top, smooth * top / (step * smooth.sum()), float(width / top))

    def density(self, ratio: Floats) -> Floats:
        """Return the density at these masses over the mass of the top."""
        return np.interp(ratio, self.ratios, self.densities, left=0, right=0)
