"""A quick look at breaks of every kind, mass and width, which says where their fits should start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.fit import thresholds
from hepad.fit.breaks import Break, Kink, Step, Threshold
from hepad.fit.cells import Cells
from hepad.fit.model import Fit
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term

ENDS = (
    Step(mass=1, width=1, height=8),
    Step(mass=1, width=1, height=-8),
    Threshold(mass=1, width=1, side=1),
    Threshold(mass=1, width=1, side=-1),
)
"""The ways in which a spectrum can begin or end."""

STEPS = (Step(mass=1, width=1, height=0.5), Step(mass=1, width=1, height=-0.5), *ENDS[:2])
ALL_KINDS = (*STEPS, *ENDS[2:], Kink(mass=1, width=1, height=-1), Kink(mass=1, width=1, height=1))

_WIDTHS_IN_CELLS = (0.25, 0.7, 2, 5)
_FITTED_STARTS = 2
_LARGEST_START = 10.0
_LEAST_END_HEIGHT = 3.0  # a factor of 20


class BreakGrid:
    """Breaks at the borders of some cells of a spectrum, with widths from a part of a cell to several."""

    def __init__(self, spectrum: MassSpectrum, cells: Cells) -> None:
        borders = spectrum.log_edges[np.union1d(cells.starts, cells.stops)]
        cell_width = np.median(np.diff(borders))
        grid = []
        for width in _WIDTHS_IN_CELLS:
            grid += [(np.exp(border), width * cell_width) for border in borders[:: max(1, round(width))]]
        self._masses, self._relative_widths = np.array(grid).T
        self._cells = cells
        filled = np.flatnonzero(spectrum.counts)
        self._range = spectrum.log_edges[[filled[0], filled[-1] + 1]]
        self._curves: dict[Break, Floats] = {}

    def best_breaks(self, fit: Fit, kinds: Sequence[Break], *, at_ends: bool) -> list[Break]:
        """Return the breaks that would improve a fit most if it were linear. Each is of another kind."""
        gains_and_breaks = []
        for kind in kinds:
            directions = self._curves_of(kind) * fit.prediction.background
            overlap = (directions * fit.weights) @ fit.prediction.slopes.T
            own = directions**2 @ fit.weights
            information = np.maximum(own - np.sum(overlap @ fit.covariance * overlap, axis=1), 1e-9 * own) + 0.1
            sizes = (directions @ (fit.weights * (self._cells.counts - fit.prediction.mean))).clip(0) / information
            if at_ends:
                sizes *= self._are_near_the_end(kind, self._masses, self._relative_widths)
            k = np.argmax(sizes**2 * information)
            height = np.clip(sizes[k] * kind.height, -_LARGEST_START, _LARGEST_START)
            term = replace(kind, mass=self._masses[k], width=self._masses[k] * self._relative_widths[k], height=height)
            gains_and_breaks.append((sizes[k] ** 2 * information[k], term))
        gains_and_breaks.sort(key=lambda pair: -pair[0])
        return [term for gain, term in gains_and_breaks[:_FITTED_STARTS] if gain > 0]

    def is_at_an_end(self, term: Term) -> bool:
        """Tell whether a break is where the spectrum rises from nothing, or falls to nothing."""
        assert isinstance(term, Break)
        is_whole = isinstance(term, Threshold) or abs(term.height) > _LEAST_END_HEIGHT
        return is_whole and bool(self._are_near_the_end(term, np.array(term.mass), np.array(term.relative_width)))

    def _are_near_the_end(self, kind: Break, masses: Floats, relative_widths: Floats) -> Mask:
        inwards = np.log(masses) - self._range[0] if kind.rises else self._range[1] - np.log(masses)
        # A threshold leaves no events before it, but a turn-on has a foot.
        return inwards < (2 if isinstance(kind, Threshold) else thresholds.REACHES[0]) * relative_widths

    def _curves_of(self, kind: Break) -> Floats:
        """Return a row for each break of the grid, with its curve in the middle of each cell."""
        if kind not in self._curves:
            widths = self._masses * self._relative_widths
            self._curves[kind] = kind.curve(self._cells.centres, mass=self._masses[:, None], width=widths[:, None])
        return self._curves[kind]
