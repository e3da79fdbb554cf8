"""The events around one site, sorted into bins of mass that are called cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.events import Events
from hepad.searches.evidence.sites import REACH, Site

_HALF_EDGES = np.r_[np.arange(0, 3.25, 0.5), np.arange(4, REACH)]
_EDGES = np.r_[-_HALF_EDGES[:0:-1], _HALF_EDGES]  # in units; narrow under the peak
_STEPS_IN_UNIT = 10  # of the grid on which curves are averaged over a cell
_LEAST_ROWS, _LEAST_CELLS = 50, 3
_PEAK_REACH = 2.5
_ENOUGH_ROWS_IN_CELL = 500


@dataclass(frozen=True, eq=False)
class Cells:
    """The data's rows near a site, and then the table's if the background is a table.

    The data are in the cells 0 to `count` - 1. The table's rows have cells of their own, from `count` on.
    """

    site: Site
    X: Array
    position: Floats  # on the mass axis
    cell: Ints
    weight: Floats  # 1 for the data; the table's have a mean of about 1
    rows: Ints  # of the data's rows, among all the data's events
    count: int
    repeats: float  # the factor by which copies of events raise the variance of the table's sums

    @classmethod
    def of(cls, site: Site, data: Events, table: Events | None) -> Self | None:
        """Return None if there are too few events to search."""
        used = site.used
        if table is not None:
            used = used._replace(
                low=max(used.low, table.mass[0]), high=min(used.high, np.nextafter(table.mass[-1], np.inf))
            )
        rows = used.rows(data.mass)
        parts = [data[rows]] if table is None else [data[rows], table.between(*used)]
        positions = [site.axis.position(part.mass) for part in parts]
        bins = [np.searchsorted(_EDGES, (position - site.position) / site.unit) for position in positions]
        filled = np.all(
            [np.bincount(own, part.weights, len(_EDGES) + 1) > 0 for own, part in zip(bins, parts, strict=True)], axis=0
        )
        kept, cell_of_bin, count = [filled[own] for own in bins], filled.cumsum() - 1, int(filled.sum())
        is_covered = filled[len(_EDGES) // 2 - 1 : len(_EDGES) // 2 + 3].any()
        if min(map(np.sum, kept)) < _LEAST_ROWS or count < _LEAST_CELLS or not is_covered:
            return None
        return cls(
            site,
            _joined([part.X for part in parts], kept),
            _joined(positions, kept),
            _joined([cell_of_bin[own] + k * count for k, own in enumerate(bins)], kept),
            _joined([part.weights / np.abs(part.weights).mean() for part in parts], kept),
            rows.start + np.flatnonzero(kept[0]),
            count,
            1.0 if table is None else _repeats(parts[1]),
        )

    @property
    def has_table(self) -> bool:
        return len(self.rows) < len(self.cell)

    @cached_property
    def distance(self) -> Floats:
        """Each row's signed distance from the site, in units."""
        return (self.position - self.site.position) / self.site.unit

    @cached_property
    def totals(self) -> Floats:
        """The sum of weights in each cell: first the data's, then the table's."""
        return np.bincount(self.cell, self.weight, 2 * self.count).reshape(2, -1).astype(float)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Finely spaced distances, and by cell the share of its data that lies at each."""
        distance, cell = self.distance[: len(self.rows)], self.cell[: len(self.rows)]
        step = np.floor(distance * _STEPS_IN_UNIT).astype(int)
        step -= step.min()
        rows = np.bincount(step * self.count + cell, minlength=(step.max() + 1) * self.count).reshape(-1, self.count)
        return np.bincount(step, distance) / rows.sum(axis=1).clip(1), rows / rows.sum(axis=0)

    @property
    def grid(self) -> Floats:
        """The distances at which a curve must be evaluated for `averaged`."""
        return self._grid[0]

    def averaged(self, curves: Floats) -> Floats:
        """Return the mean over each cell's data of curves whose last axis runs along `grid`."""
        return curves @ self._grid[1]

    def gaussian(self, centre: float, width: float) -> Floats:
        """Return a peak of height 1, by cell."""
        return self.averaged(np.exp(-0.5 * ((self.grid - centre) / width) ** 2))

    def thinning(self) -> Mask:
        """Choose the rows for a quick search: all near the site, and elsewhere enough to measure the background."""
        is_near, rows = np.abs(self.averaged(self.grid)) < _PEAK_REACH, np.bincount(self.cell).reshape(-1, self.count)
        usual = max(float(np.median(rows[0, is_near])) * 0.8, _ENOUGH_ROWS_IN_CELL)
        wanted = np.where(is_near, [[np.inf], [4 * usual]], [[usual], [2 * usual]])[: len(rows)]
        share = (wanted / rows).clip(max=1).ravel()[self.cell]
        return np.diff(np.floor(share.cumsum()), prepend=0) > 0

    def subset(self, kept: Mask) -> Self:
        """Return the cells with only these rows, and without their features."""
        arrays = {name: getattr(self, name)[kept] for name in ("position", "cell", "weight")}
        return replace(self, X=np.empty((kept.sum(), 0)), rows=self.rows[kept[: len(self.rows)]], **arrays)


def _repeats(table: Events) -> float:
    by_event = np.bincount(np.unique(table.keys, return_inverse=True)[1], table.weights)
    return max(1.0, float(np.square(by_event).sum() / np.square(table.weights).sum()))


def _joined(arrays: list[Array], kept: list[Mask]) -> Array:
    parts = [array if rows.all() else array[rows] for array, rows in zip(arrays, kept, strict=True)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
