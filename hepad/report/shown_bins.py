"""A fitted spectrum's bins, joined for display, with the errors of their counts and their pulls."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.report.error_bars import poisson_interval
from hepad.searches.spectrum.record import Curve, SpectrumFit
from hepad.stats.significance import asimov_significance

_BINS_PER_WIDTH = 1.4  # across a peak
_LEAST_MEAN = 1e-100


def used_bins(spectrum: SpectrumFit) -> Mask:
    """Return False for each bin of a gap or a mask."""
    is_used = np.ones(len(spectrum.counts), bool)
    is_used[list(spectrum.unused)] = False
    return is_used


@dataclass(frozen=True, eq=False)
class ShownBins:
    """The data and one fit. No bin mixes masses that were fitted with masses that were left out.

    Attributes
    ----------
    ends
        The indices of the spectrum's edges that are shown.
    edges
        Their masses.
    counts, errors
        The events in each bin, and the distances to the lower and the upper end of their 68% interval.
    pulls
        The signed root of each bin's deviance from the fit. It is 0 in a bin that was not used.
    is_used
        Whether the fit has seen the bin.
    """

    ends: Ints
    edges: Floats
    counts: Floats
    errors: Floats
    pulls: Floats
    is_used: Mask

    @classmethod
    def of(cls, spectrum: SpectrumFit, fit: Curve, points: float, peaks: Iterable[tuple[float, float]]) -> Self:
        """Join the bins of a fit into about so many `points`, but finer ones at `peaks`: each a mass and a width."""
        is_used = used_bins(spectrum)
        ends = _joined_ends(spectrum.edges, is_used, fit.bins, points, peaks)
        starts = ends[:-1] - fit.first_bin
        offset = np.zeros(len(fit.counts)) if spectrum.offset is None else spectrum.offset[fit.bins]
        fine_mean = (fit.counts + offset).clip(_LEAST_MEAN)

        mean = np.add.reduceat(fine_mean, starts)
        weight = np.add.reduceat(fine_mean * spectrum.dispersion[fit.bins], starts) / mean
        counts = np.add.reduceat(spectrum.counts[fit.bins], starts)
        unweighted = (counts + np.add.reduceat(offset, starts)).clip(0) / weight
        errors = np.abs(poisson_interval(unweighted) - unweighted) * weight
        pulls = asimov_significance(unweighted - mean / weight, mean / weight)
        return cls(ends, spectrum.edges[ends], counts, errors, pulls * is_used[ends[:-1]], is_used[ends[:-1]])

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    def joined(self, counts: Floats) -> Floats:
        """Sum the counts of the fit's own bins in these."""
        return np.add.reduceat(counts, self.ends[:-1] - self.ends[0])


def _joined_ends(
    edges: Floats, is_used: Mask, bins: slice, points: float, peaks: Iterable[tuple[float, float]]
) -> Ints:
    log_edges = np.log(edges[bins.start : bins.stop + 1])
    centres = (log_edges[1:] + log_edges[:-1]) / 2
    sizes = np.full(len(centres), (log_edges[-1] - log_edges[0]) / points)
    for mass, width in peaks:
        at_peak = width / mass / _BINS_PER_WIDTH
        sizes = np.minimum(sizes, np.maximum(at_peak, np.abs(centres - np.log(mass)) / 4))
    shares = np.diff(log_edges) / sizes
    borders = np.r_[np.diff(is_used[bins]), True]

    ends = [0]
    filled = 0.0
    for index, share in enumerate(shares):
        filled += share
        if filled + share / 2 >= 1 or borders[index]:
            is_remainder = filled < 0.5 and ends[-1] > 0 and not borders[ends[-1] - 1]
            if is_remainder:
                ends.pop()
            ends.append(index + 1)
            filled = 0.0
    return bins.start + np.array(ends)
