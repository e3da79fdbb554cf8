"""Bins that are joined where a model is smooth. Its best parameters hardly change, and are found much sooner."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hepad.core.arrays import Floats, Ints
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.terms import Term

_WIDEST, _FEWEST = 0.025, 50


class Groups:
    """Runs of neighbouring bins. `ends` are the indices of those edges of the bins that lie between the runs."""

    def __init__(self, bins: Bins, ends: Ints) -> None:
        self._bins, self._ends, self._cell_ends = bins, ends, bins.cell_ends[ends]
        self.edges, self.counts = bins.edges[ends], self.of_bins(bins.counts)
        self.dispersion = self.of_bins(bins.dispersion) / np.diff(ends)
        cells = len(bins.cells)
        self._sums = csr_array((np.ones(cells), np.arange(cells), self._cell_ends), shape=(len(ends) - 1, cells))

    @classmethod
    def single(cls, bins: Bins) -> Self:
        """Leave each bin by itself."""
        return cls(bins, np.arange(len(bins.edges)))

    @classmethod
    def around(cls, bins: Bins, terms: Sequence[Term]) -> Self:
        """Join bins ever more widely with their distance from the peaks and breaks."""
        steps = np.floor(np.cumsum(np.minimum(bins.widths / _sizes(bins, terms), 1)) + 1e-9)
        return cls(bins, np.unique(np.r_[0, np.flatnonzero(np.diff(steps, prepend=0)) + 1, len(steps)]))

    def resolves(self, terms: Sequence[Term]) -> bool:
        """Tell whether the groups are still fine enough for terms that have moved or narrowed."""
        wanted = np.minimum.reduceat(_sizes(self._bins, terms), self._ends[:-1])
        return bool(np.all((np.diff(self.edges) < 3 * wanted) | (np.diff(self._ends) == 1)))

    def of_bins(self, by_bin: Floats) -> Floats:
        """Sum a value for each bin over each group."""
        return np.add.reduceat(by_bin, self._ends[:-1])

    def of_cells(self, by_cell: Floats) -> Floats:
        """Sum a value for each cell over each group."""
        return np.add.reduceat(by_cell, self._cell_ends[:-1])

    def weighted(self, rows: Floats, by_cell: Floats) -> Floats:
        """Sum a row for each cell over each group, with these weights."""
        self._sums.data = by_cell
        return self._sums @ rows


def _sizes(bins: Bins, terms: Sequence[Term]) -> Floats:
    sizes = np.full(len(bins.counts), min(_WIDEST, bins.span / _FEWEST))
    for term in terms:
        sizes = np.minimum(sizes, np.maximum(term.width / 3, np.abs(bins.centres - term.position) / 5))
    return sizes
