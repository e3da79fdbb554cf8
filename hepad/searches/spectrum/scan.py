"""Where peaks are sought, what that costs in trials, and a quick scan of a fit's residuals for the next one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from hepad.core.arrays import Floats
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.fit import Fit
from hepad.stats.trials import scan_log_p

NARROWEST, WIDEST = 0.002, 0.1
"""The widths of peaks, as shares of their mass. Anything wider is a hump of the background."""
_LEAST_WIDTH_IN_BINS = 0.4
_REACH = 3.5


@dataclass(frozen=True)
class Scope:
    """The peaks that are sought in some bins: between the positions `low` and `high`, and of a known width or any."""

    bins: Bins
    low: float
    high: float
    resolution: float | None

    @property
    def stretch(self) -> float:
        """The factor by which the background must be smoother than usual, because the peaks are wide."""
        return max(1.0, (self.resolution or 0) / 0.05)

    @property
    def widest(self) -> float:
        return min(self.hump_width, self.bins.span / 4)

    @property
    def hump_width(self) -> float:
        return WIDEST * self.stretch

    def is_hump(self, width: float) -> bool:
        """Tell whether a peak of this width belongs to the background."""
        return bool(width >= self.hump_width * (1 - 1e-9))

    def narrowest(self, position: float) -> float:
        """Return the least width that is told apart from no width at this position."""
        usual = min(NARROWEST, self.bins.span / 200, (self.resolution or 1) / 2)
        return min(max(usual, _LEAST_WIDTH_IN_BINS * self.bins.width_at(position)), self.widest)

    def log_p(self, gain: float, position: float, width: float) -> float:
        """Return the logarithm of the global p-value of a peak that lowers a fit's score by `gain`."""
        searched = np.diff(self.bins.edges.clip(self.low, self.high))
        positions = np.sum(searched / np.maximum(width, _LEAST_WIDTH_IN_BINS * self.bins.widths))
        ratio = 0.0 if self.resolution else np.log(self.widest / self.narrowest(position))
        return scan_log_p(np.sqrt(max(gain, 0)), float(positions) + 1, ratio)


class Spot(NamedTuple):
    """A place where the counts differ from a fit by about this number of events, worth about this gain in score."""

    position: float
    width: float
    events: float
    gain: float


class Scan:
    """A grid of Gaussian bells of all positions and widths, to hold against the residuals of a fit."""

    def __init__(self, scope: Scope) -> None:
        bins = scope.bins
        least = scope.narrowest(bins.centres[bins.widths.argmin()])
        widths = np.geomspace(least, scope.widest, 2 + int(np.log(scope.widest / least) / 0.45))
        if scope.resolution:  # wider ones still find the breaks
            widths = np.r_[scope.resolution, widths[widths > 2 * scope.resolution]]
        rows = [_positions(bins, width) for width in widths]
        self._positions, self._widths = np.concatenate(rows), np.repeat(widths, list(map(len, rows)))
        blurred = np.hypot(self._widths, 0.3 * bins.widths[np.searchsorted(bins.edges[1:-1], self._positions)])
        first, last = (np.searchsorted(bins.centres, self._positions + side * _REACH * blurred) for side in (-1, 1))
        ends = np.r_[0, np.cumsum(last - first)]
        row = np.repeat(np.arange(len(first)), last - first)
        column = np.arange(ends[-1]) - ends[row] + first[row]
        heights = np.exp(-0.5 * ((bins.centres[column] - self._positions[row]) / blurred[row]) ** 2)
        self._bells = csr_array((heights, column, ends), shape=(len(first), len(bins.counts)))
        self._squares = self._bells.power(2)
        self._trials = 2 * np.log(bins.span / blurred)

    def spots(self, fit: Fit, tried: list[Spot]) -> tuple[Spot, Spot]:
        """Return the most notable excess and the most notable deficit, other than those that were tried."""
        bins = fit.model.bins
        excess = self._bells @ ((bins.counts - fit.total) / bins.dispersion)
        variance = self._squares @ (fit.total / bins.dispersion) + 1e-12
        overlap = self._bells @ (fit.derivatives / bins.dispersion[:, None])
        left = (variance - np.sum(overlap @ fit.covariance * overlap, axis=1)).clip(1e-3 * variance)
        # Few events are no Gaussian. Each bell counts as the Poisson count that has the same skewness.
        expected = 1.5 * variance
        observed = (expected + excess * np.sqrt(expected / left)).clip(0)
        gains = 2 * (xlogy(observed, observed / expected) - observed + expected)
        events = excess / left * (self._bells @ fit.total)
        merits = gains - self._trials
        for spot in tried:
            is_alike = (np.abs(np.log(self._widths / spot.width)) < 1) & (excess * spot.events > 0)
            merits[is_alike & (np.abs(self._positions - spot.position) < 1.5 * spot.width)] = -1e9
        best = [np.where(sign * excess > 0, merits, -2e9).argmax() for sign in (1, -1)]
        up, down = (Spot(self._positions[k], self._widths[k], events[k], gains[k] * (merits[k] > -1e9)) for k in best)
        return up, down


def dominant_spot(scope: Scope) -> Spot | None:
    """Return the spectrum's maximum, if it is as narrow as a peak.

    Where a peak is nearly all there is, a smooth fit follows it so closely that the residuals do not show its place.
    """
    bins = scope.bins
    groups = np.unique(np.searchsorted(np.cumsum(bins.counts), np.linspace(0, bins.counts.sum(), 13)[1:-1]))
    starts = np.unique(np.r_[0, groups])
    edges = bins.edges[np.r_[starts, -1]]
    counts = np.add.reduceat(bins.counts, starts)
    density = counts / np.diff(edges)
    high = np.flatnonzero(density > density.max() / 2)
    low_edge, high_edge = edges[high[0]], edges[high[-1] + 1]
    width = (high_edge - low_edge) / np.sqrt(8 * np.log(2))
    if high[0] == 0 or high[-1] == len(counts) - 1 or width > scope.widest:
        return None
    return Spot((low_edge + high_edge) / 2, width, counts[high].sum(), np.inf)


def _positions(bins: Bins, width: float) -> Floats:
    """Return positions that are 0.6 widths apart, or half a bin where that is more."""
    steps = np.r_[0, np.cumsum(np.minimum(bins.widths / (0.6 * width), 2))]
    return np.interp(np.linspace(0, steps[-1], int(steps[-1]) + 2)[1:-1], steps, bins.edges)
