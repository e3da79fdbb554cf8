"""The shape of a peak, from the masses of a simulated signal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads the slow scipy.ndimage only when that is used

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
    def of(cls, mass: Floats, name: str, weights: Floats | None = None) -> Self:
        """Smooth the histogram of some masses, which may have `weights`. `name` names their table in messages."""
        weights = np.ones(len(mass)) if weights is None else weights
        rows = np.flatnonzero((mass > 0) & (weights != 0))
        rows = rows[np.argsort(mass[rows])]
        mass, weights = mass[rows], weights[rows].astype(float)
        events = _effective_events(weights, name)
        low_of_half, high_of_half = _shortest_half(mass, weights)
        core_width = (high_of_half - low_of_half) / _GAUSSIAN_HALF
        if core_width == 0:
            raise HepadError(f"{name}: most of its masses are equal, so it has no line shape; give reconstructed ones")

        step = core_width / _BINS_PER_WIDTH
        low = max(mass[0] - 3 * core_width, low_of_half - step * _MOST_BINS / 2)
        high = min(mass[-1] + 3 * core_width, low_of_half + step * _MOST_BINS / 2)
        counts, edges = np.histogram(mass, np.arange(low, high, step), weights=weights)
        bandwidth = _BINS_PER_WIDTH * events**-0.2  # Silverman's rule
        smooth = scipy.ndimage.gaussian_filter1d(counts, bandwidth, mode="constant").clip(0)

        centres = (edges[1:] + edges[:-1]) / 2
        upper_half = smooth > smooth.max() / 2
        top = np.average(centres[upper_half], weights=smooth[upper_half] - smooth.max() / 2)
        width = step * upper_half.sum() / _GAUSSIAN_FULL_WIDTH
        return cls(centres / top, smooth * top / (step * smooth.sum()), float(width / top))

    def density(self, ratio: Floats) -> Floats:
        """Return the density at these masses over the mass of the top."""
        return np.interp(ratio, self.ratios, self.densities, left=0, right=0)


def _effective_events(weights: Floats, name: str) -> float:
    """Return the number of unweighted events that is as precise, and refuse too few."""
    if len(weights) < _LEAST_EVENTS:
        cause = f"it has {len(weights)} masses above 0, but a line shape needs {_LEAST_EVENTS}"
        raise HepadError(f"{name}: {cause}; simulate more events")
    events = max(weights.sum(), 0) ** 2 / np.sum(weights**2)
    if round(events) < _LEAST_EVENTS:
        cause = f"its weighted rows are worth {events:.0f} events, but a line shape needs {_LEAST_EVENTS}"
        raise HepadError(f"{name}: {cause}; simulate more events")
    return float(events)


def _shortest_half(mass: Floats, weights: Floats) -> tuple[float, float]:
    """Return the shortest interval of these ascending masses that holds half of their weight."""
    below = np.maximum.accumulate(np.cumsum(weights))  # negative weights must not make it fall
    ends = np.searchsorted(below, below + weights.sum() / 2)
    starts = np.flatnonzero(ends < len(mass))
    if not len(starts):  # the first row alone holds half
        return mass[0], mass[0]
    start = starts[np.argmin(mass[ends[starts]] - mass[starts])]
    return mass[start], mass[ends[start]]
