"""A spectrum as the fit sees it: counts in bins of the logarithm of the mass.

On that axis a length is a share of the mass, so nothing depends on the unit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepad.core.arrays import Floats, Ints

_WIDEST_CELL = 0.01


@dataclass(frozen=True, eq=False)
class Bins:
    """The counts that are fitted.

    Attributes
    ----------
    edges
        The logarithms of the masses between the bins, ascending.
    counts
        The events in each bin.
    dispersion
        Each count's variance over its mean. It is 1 for plain counts, and more with weights or a noisy reference.
    reference
        The counts that a reference predicts, if the background is to follow one.
    """

    edges: Floats
    counts: Floats
    dispersion: Floats
    reference: Floats | None = None

    @cached_property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    @property
    def flat(self) -> Floats:
        """The counts, up to a factor, of a background without any structure of its own."""
        return self.widths if self.reference is None else self.reference

    @property
    def span(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    def width_at(self, position: float) -> float:
        """Return the width of the bin that holds a position, or of the nearest one."""
        return float(self.widths[np.searchsorted(self.edges[1:-1], position)])

    @cached_property
    def cells(self) -> Floats:
        """The points at which the background is evaluated. A wide bin has several, since it is no straight line."""
        within = np.arange(self._parts.sum()) - np.repeat(self.cell_ends[:-1], self._parts) + 0.5
        return np.repeat(self.edges[:-1], self._parts) + within * np.repeat(self.widths / self._parts, self._parts)

    @cached_property
    def exposure(self) -> Floats:
        """The background in each cell before any fit: the reference, or else the same density at all masses."""
        flat = self.widths * max(self.counts.sum(), 1) / self.span
        return np.repeat((flat if self.reference is None else self.reference) / self._parts, self._parts)

    @cached_property
    def cell_ends(self) -> Ints:
        """For each edge, the number of cells below it."""
        return np.r_[0, np.cumsum(self._parts)]

    def pooled(self, by_cell: Floats) -> Floats:
        """Sum an array that has a row for each cell over the cells of each bin."""
        return by_cell if len(by_cell) == len(self.counts) else np.add.reduceat(by_cell, self.cell_ends[:-1])

    @cached_property
    def _parts(self) -> Ints:
        return np.ceil(self.widths / _WIDEST_CELL).clip(1, 16).astype(np.int64)
