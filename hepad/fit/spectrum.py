"""A mass spectrum, as the fit takes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepad.core.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class MassSpectrum:
    """Counts in bins of mass. A bin's count over its dispersion is taken to follow a Poisson distribution.

    Attributes
    ----------
    edges
        The masses between the bins, ascending and above 0.
    counts
        The events in each bin, or the sum of their weights, with `offset` added. None is negative.
    dispersion
        Each count's variance over its mean. It is 1 for plain counts, and changes smoothly from bin to bin.
    is_used
        False for a bin that the fit leaves out: a gap, a masked bin, or one that holds the overflow.
    offset
        A smooth curve that was added to data from which a background had been subtracted. It stands for the subtracted
        events, whose fluctuations the data still have. It is 0 for other data.
    reference
        The counts that a simulation predicts, if the background is to follow their shape. For a region of the
        features, they are the counts outside it.
    bends
        The usual size of the background's bends, over that in a spectrum without a reference.
    slope
        The usual power of the mass by which the background rises or falls against its reference, if that is known.
    """

    edges: Floats
    counts: Floats
    dispersion: Floats
    is_used: Mask
    offset: Floats
    reference: Floats | None = None
    bends: float = 1.0
    slope: float = np.inf

    @classmethod
    def of_counts(cls, counts: Floats, edges: Floats) -> "MassSpectrum":
        """Make the spectrum of plain counts, all of which are used."""
        bins = len(counts)
        return cls(
            np.asarray(edges, float), np.asarray(counts, float), np.ones(bins), np.ones(bins, bool), np.zeros(bins)
        )

    @cached_property
    def log_edges(self) -> Floats:
        """On this axis a length is a share of the mass, so nothing depends on the unit."""
        return np.log(self.edges)

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def between(self, bins: slice) -> "MassSpectrum":
        """Return the spectrum of a run of bins."""
        reference = None if self.reference is None else self.reference[bins]
        per_bin = (self.counts[bins], self.dispersion[bins], self.is_used[bins], self.offset[bins], reference)
        return MassSpectrum(self.edges[bins.start : bins.stop + 1], *per_bin, self.bends, self.slope)

    @property
    def span(self) -> float:
        """The spectrum's length in the logarithm of the mass."""
        return float(self.log_edges[-1] - self.log_edges[0])

    def bin_width_at(self, mass: float) -> float:
        """Return the width of the bin that holds a mass, or of the nearest bin, as a share of that mass."""
        index = np.searchsorted(self.edges[1:-1], mass)
        return float(self.log_edges[index + 1] - self.log_edges[index])
