"""The bins of a window, joined into the cells that a fit sees: fine ones across each term, and coarse ones between."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.fit.peak import Peak
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term

NODES = 3
_NODE_PLACES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(NODES)
_ONES = np.ones(NODES)
_COARSE_CELLS = 32
_TIE_BREAK = 1e-11  # in ln m; without it, rounding would choose between two edges that are equally near
_OUTWARDS = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8, 11, 16, 24])
_EDGES_IN_WIDTHS = np.r_[-_OUTWARDS, 0, _OUTWARDS]


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts, with the points at which a model is evaluated to integrate it over each cell.

    Attributes
    ----------
    starts, stops
        The indices of the spectrum's edges at which each cell begins and ends.
    counts, dispersion
        As in the spectrum.
    mass
        The masses of the points. Each cell has `NODES` of them in a row.
    length
        The length in mass that each point stands for.
    exposure
        The background at each point before any fit, up to a factor: the reference, or else the same in each factor
        of mass.
    """

    starts: Ints
    stops: Ints
    counts: Floats
    dispersion: Floats
    mass: Floats
    length: Floats
    exposure: Floats

    @classmethod
    def between(cls, spectrum: MassSpectrum, ends: Ints) -> Self:
        """Make cells that end at these edges of the spectrum, and wherever unused bins begin or end."""
        first, last = ends.min(), ends.max()
        borders = first + 1 + np.flatnonzero(np.diff(spectrum.is_used[first:last]))
        ends = np.union1d(ends, borders)
        is_used = spectrum.is_used[ends[:-1]]

        def summed(per_bin: Floats) -> Floats:
            return np.add.reduceat(per_bin[:last], ends[:-1])[is_used]

        starts, stops = ends[:-1][is_used], ends[1:][is_used]
        low, high = spectrum.log_edges[starts, None], spectrum.log_edges[stops, None]
        mass = np.exp((high + low) / 2 + (high - low) / 2 * _NODE_PLACES)
        log_length = (high - low) / 2 * _NODE_WEIGHTS
        exposure = log_length
        if spectrum.reference is not None:
            exposure = summed(spectrum.reference)[:, None] * _NODE_WEIGHTS / 2
        dispersion = summed(spectrum.dispersion) / (stops - starts)
        length = mass * log_length
        return cls(starts, stops, summed(spectrum.counts), dispersion, mass.ravel(), length.ravel(), exposure.ravel())

    @classmethod
    def around(
        cls, spectrum: MassSpectrum, ends: tuple[int, int], terms: Sequence[Term], count: int = _COARSE_CELLS
    ) -> Self:
        """Make the cells of a window, which is given by the indices of its first and its last edge."""
        low, high = spectrum.log_edges[list(ends)]
        wanted = [np.linspace(low, high, count + 1)]
        wanted += [np.log(term.mass) + term.relative_width * _EDGES_IN_WIDTHS for term in terms]
        return cls.between(spectrum, nearest_edges(spectrum, np.concatenate(wanted)).clip(*ends))

    @property
    def centres(self) -> Floats:
        """The mass in the middle of each cell."""
        return self.mass[NODES // 2 :: NODES]

    def summed(self, per_point: Floats) -> Floats:
        """Add up the points of each cell. They lie along the last axis."""
        return per_point.reshape(*per_point.shape[:-1], len(self.counts), NODES) @ _ONES

    def exposure_with(self, terms: Sequence[Term]) -> Floats:
        """Return each cell's exposure, times the factors among these terms."""
        log_factor = sum((term.curve(self.mass) for term in terms if term.multiplies), np.zeros(len(self.mass)))
        return self.summed(self.exposure * np.exp(log_factor.clip(-200, 200)))

    def events_of(self, peak: Peak) -> Floats:
        """Return a peak's events in each cell."""
        return self.summed(peak.curve(self.mass) * self.length)


def nearest_edges(spectrum: MassSpectrum, log_mass: Floats) -> Ints:
    """Return the index of the edge that is nearest to each of these logarithms of a mass."""
    return np.searchsorted((spectrum.log_edges[1:] + spectrum.log_edges[:-1]) / 2, log_mass + _TIE_BREAK)


def window_ends(spectrum: MassSpectrum, peak: Peak, reach: float) -> tuple[int, int]:
    """Return the indices of the edges that lie `reach` widths from a peak. A bin counts as at least one width."""
    width = max(peak.relative_width, spectrum.bin_width_at(peak.mass))
    first, last = nearest_edges(spectrum, np.log(peak.mass) + width * np.array([-reach, reach]))
    return int(first), int(last)


def all_bins(spectrum: MassSpectrum, first: int = 0, last: int | None = None) -> Cells:
    """Return a cell for each bin between two of a spectrum's edges, used or not. By default these are its ends."""
    bins = len(spectrum.counts)
    whole = replace(spectrum, is_used=np.ones(bins, bool))
    return Cells.between(whole, np.arange(first, (bins if last is None else last) + 1))
