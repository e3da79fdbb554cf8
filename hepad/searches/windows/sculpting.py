"""The mass spectrum after the best cut: a dijet fit as a cross-check, and how much the cut sculpts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads the slow scipy.spatial only when that is used
from scipy.special import chdtrc

from hepad.core.arrays import Array, Floats, Mask
from hepad.core.regions import Window
from hepad.fit.dijet_formula import DijetFit, fit_dijet

_BINS_IN_WINDOW, _MOST_BINS_A_SIDE = 8, 100


@dataclass(frozen=True)
class Sculpting:
    """Outside the window: the Jensen-Shannon divergence of the spectra before and after the cut, in bits, and the
    p-value of a χ² test that the cut's efficiency is the same at all masses."""

    divergence: float
    p: float


@dataclass(frozen=True)
class Spectrum:
    """The mass spectrum around the best window.

    Attributes
    ----------
    edges
        The edges of the bins.
    before, after
        The events in each bin before and after the best cut. A blind search has what a stiff fit expects for
        `before`, and None for `after`.
    fit
        The dijet function, fitted to the spectrum after the cut outside the window, if that was possible.
    sculpting
        How much the cut changes the shape of the spectrum outside the window.
    """

    edges: Floats
    before: Array
    after: Array | None
    fit: DijetFit | None
    sculpting: Sculpting | None

    @classmethod
    def of(cls, mass: Floats, passes: Mask | None, window: Window, span: tuple[float, float], sqrt_s: float) -> Self:
        """In bins that end at the window's edges and stay within `span`."""
        step = (window.high - window.low) / _BINS_IN_WINDOW
        below, above = (
            min(int(gap / step + 1e-9), _MOST_BINS_A_SIDE) for gap in (window.low - span[0], span[1] - window.high)
        )
        steps = np.arange(-below, _BINS_IN_WINDOW + above + 1)
        edges, inside = window.low + step * steps, (steps[:-1] >= 0) & (steps[:-1] < _BINS_IN_WINDOW)
        before = np.diff(np.searchsorted(mass, edges))
        if passes is None:
            return cls(edges, before, None, None, None)
        after = np.diff(np.searchsorted(mass[passes], edges))
        filled = ~inside & (before > 0)
        fit = fit_dijet(edges, after, inside, sqrt_s) if before.all() else None
        return cls(edges, before, after, fit, _sculpting(before[filled], after[filled]))


def _sculpting(before: Array, after: Array) -> Sculpting | None:
    if len(before) < 2 or not 0 < (efficiency := after.sum() / max(before.sum(), 1)) < 1:
        return None
    statistic = np.sum((after - efficiency * before) ** 2 / (before * efficiency * (1 - efficiency)))
    divergence = np.nan_to_num(scipy.spatial.distance.jensenshannon(before, after, base=2)) ** 2
    return Sculpting(float(divergence), float(chdtrc(len(before) - 1, statistic)))
