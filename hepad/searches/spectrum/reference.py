"""A reference spectrum, such as a simulation: as the background's shape where that is safe, and else as a check."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.events import Events
from hepad.io.histogram import Histogram
from hepad.searches.spectrum.binning import LEAST_BINS, mean_weights
from hepad.searches.spectrum.bins import Bins

_LEAST_RATIO = 3
_ENTRIES = 25
_MOST_UNCOVERED = 3


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference's content and its variance in the bins between `edges`, which are logarithms of masses."""

    edges: Floats
    values: Floats
    variances: Floats

    @classmethod
    def of(cls, given: Events | Histogram, edges: Floats) -> Self:
        """Bin a table, or join the bins of a histogram whose edges include these."""
        if isinstance(given, Events):
            ends, parts = np.searchsorted(given.mass, np.exp(edges)), (given.weights, given.weights**2)
        else:
            middles = (given.edges[1:] + given.edges[:-1]) / 2
            ends, parts = np.searchsorted(middles, np.exp(edges)), (given.values, given.variances)
            # Contents that are no whole numbers and have no errors of their own come from a function.
            if np.allclose(*parts, rtol=1e-6, atol=0) and not np.allclose(given.values, given.values.round(), rtol=0):
                parts = (given.values, np.zeros(len(given.values)))
        values, variances = (np.add.reduceat(np.r_[one, 0], ends)[:-1] * (np.diff(ends) > 0) for one in parts)
        return cls(edges, values, variances)

    def as_shape(self, bins: Bins, low: float, high: float) -> Bins | str:
        """Return the bins with this as the shape of their background, or else the reason why it cannot be."""
        filled = np.flatnonzero(self.values > 0)
        searched = np.flatnonzero((bins.edges[1:] > low) & (bins.edges[:-1] < high))
        if len(filled) < LEAST_BINS:
            return "it fills too few bins of the range"
        if bins.counts[searched[(searched < filled[0]) | (searched > filled[-1])]].sum() > _MOST_UNCOVERED:
            return "it does not cover the range"
        # A table that was cut ends within a bin, so the outermost bins of a sideband are left out.
        start, stop = min(filled[0] + 1, searched[0]), max(filled[-1], searched[-1] + 1)
        values, variances, counts = self.values[start:stop], self.variances[start:stop], bins.counts[start:stop]
        if len(counts) < LEAST_BINS or not values.sum() > 0:
            return "it fills too few bins of the range"
        weights = mean_weights(values, variances)
        shape = _evened(values, weights, bins.widths[start:stop])
        # This is the variance of a bin of the reference over that of the data, once both have the same size.
        noise = weights * counts.sum() / values.sum()
        if np.average(noise / bins.dispersion[start:stop], weights=counts) > 1 / _LEAST_RATIO:
            return f"it is worth under {_LEAST_RATIO} times the data's events"
        dispersion = bins.dispersion[start:stop] + noise
        return replace(bins, edges=bins.edges[start : stop + 1], counts=counts, dispersion=dispersion, reference=shape)

    def structure(self, position: float, width: float, events: float) -> float:
        """Return the χ² by which this, beyond its own noise, differs from a smooth curve around a peak.

        `events` is the data's background within two widths of the peak. The χ² is what data of that size would show.
        """
        wanted = position + width * np.arange(-5, 5.1)
        ends = np.unique(np.searchsorted(self.edges[:-1], wanted).clip(0, len(self.values)))
        filled = np.flatnonzero(self.values > 0)
        if not len(filled) or len(ends := ends[(ends > filled[0]) & (ends <= filled[-1])]) < 2:
            return 0.0
        ends = ends if len(ends) > 6 else np.arange(ends[0] - 3, ends[-1] + 4).clip(0, len(self.values))
        ends = np.unique(ends)
        values, variances = (np.add.reduceat(one[: ends[-1]], ends[:-1]) for one in (self.values, self.variances))
        x, widths = (self.edges[ends[1:]] + self.edges[ends[:-1]]) / 2 - position, np.diff(self.edges[ends])
        if len(values) < 6 or not (near := values @ np.clip((2 * width - np.abs(x)) / widths + 0.5, 0, 1)) > 0:
            return 0.0
        weight = variances.sum() / values.clip(0).sum()
        values = values.clip(0) + max(weight / 2, 1e-6 * values.max())
        curve = np.polynomial.Polynomial.fit(x, np.log(values / widths), 3, w=np.sqrt(values))
        smooth = np.exp(curve(x).clip(max=np.log(values / widths).max() + 1)) * widths
        misfit, free = np.sum(4 * (np.sqrt(values) - np.sqrt(smooth)) ** 2), len(values) - 4
        return float(max(misfit - weight * (free + 3 * np.sqrt(2 * free)), 0) * events / near)


def _evened(values: Floats, weights: Floats, widths: Floats) -> Floats:
    """Give each bin that has few entries the mean density of as many neighbours as have enough."""
    sums, lengths, index = np.r_[0, np.cumsum(values)], np.r_[0, np.cumsum(widths)], np.arange(len(values))
    evened, is_due, reach = values.copy(), values < _ENTRIES * weights, 1
    while is_due.any() and reach < 2 * len(values):
        first, last = (index - reach).clip(0), (index + reach + 1).clip(0, len(values))
        content = sums[last] - sums[first]
        evened[is_due] = (content * widths / (lengths[last] - lengths[first]))[is_due]
        is_due, reach = is_due & (content < _ENTRIES * weights), int(1.3 * reach) + 1
    return evened.clip(1e-12 * values.max())
