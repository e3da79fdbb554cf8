"""The events around one site, sorted into bins of mass that are called cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.core.events import Events
from hepad.searches.evidence.sites import REACH, Site

_HALF_EDGES = np.r_[np.arange(0, 3.25, 0.5), np.arange(4, REACH)]
_EDGES = np.r_[-_HALF_EDGES[:0:-1], _HALF_EDGES]  # in units; narrow under the peak
_STEPS_IN_UNIT = 10  # of the grid on which curves are averaged over a cell
_LEAST_ROWS, _LEAST_CELLS = 50, 3
_PEAK_REACH = 2.5
_ENOUGH_ROWS_IN_CELL = 500
_ENOUGH_ROWS_FOR_WIDE_PEAK = 25_000


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows near a site. No cell is empty."""

    site: Site
    position: Floats  # of each row on the mass axis
    cell: Ints  # of each row
    count: int  # of the cells

    @classmethod
    def of(cls, site: Site, data: Events) -> Self | None:
        """Sort the events that the site uses. Return None if there are too few to search."""
        position = site.axis.position(data.between(*site.used).mass)
        bins = np.searchsorted(_EDGES, (position - site.position) / site.unit)
        is_filled = np.bincount(bins, minlength=len(_EDGES) + 1) > 0
        middle = len(_EDGES) // 2
        is_covered = is_filled[middle - 1 : middle + 3].any()
        if len(position) < _LEAST_ROWS or is_filled.sum() < _LEAST_CELLS or not is_covered:
            return None
        cell_of_bin = is_filled.cumsum() - 1
        return cls(site, position, cell_of_bin[bins], int(is_filled.sum()))

    @cached_property
    def distance(self) -> Floats:
        """Each row's signed distance from the site, in units."""
        return (self.position - self.site.position) / self.site.unit

    @cached_property
    def totals(self) -> Floats:
        """The number of rows in each cell."""
        return np.bincount(self.cell, minlength=self.count).astype(float)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Finely spaced distances, and by cell the share of its rows that lies at each."""
        step = np.floor(self.distance * _STEPS_IN_UNIT).astype(int)
        step -= step.min()
        rows = np.bincount(step * self.count + self.cell, minlength=(step.max() + 1) * self.count)
        rows = rows.reshape(-1, self.count)
        return np.bincount(step, self.distance) / rows.sum(axis=1).clip(1), rows / rows.sum(axis=0)

    @property
    def grid(self) -> Floats:
        """The distances at which a curve must be evaluated for `averaged`."""
        return self._grid[0]

    def averaged(self, curves: Floats) -> Floats:
        """Return the mean over each cell's rows of curves whose last axis runs along `grid`."""
        return curves @ self._grid[1]

    def gaussian(self, centre: float, width: float) -> Floats:
        """Return a peak of height 1, by cell."""
        return self.averaged(np.exp(-0.5 * ((self.grid - centre) / width) ** 2))

    def thinning(self) -> Mask:
        """Choose the rows for a quick search: all near the site, and elsewhere enough to measure the background."""
        is_near = np.abs(self.averaged(self.grid)) < _PEAK_REACH
        usual = max(0.8 * float(np.median(self.totals[is_near])), _ENOUGH_ROWS_IN_CELL)
        wanted = np.where(is_near, self.totals, self.totals.clip(max=usual))
        if self.site.is_wide:  # a wide peak is seen only if it has many events
            wanted *= min(1, _ENOUGH_ROWS_FOR_WIDE_PEAK / wanted.sum())
        share = (wanted.clip(_LEAST_ROWS) / self.totals).clip(max=1)[self.cell]
        return np.diff(np.floor(share.cumsum()), prepend=0) > 0

    def subset(self, kept: Mask) -> Self:
        """Return the cells with only these rows."""
        return replace(self, position=self.position[kept], cell=self.cell[kept])
