"""Count the data of each tagged category in the cells around a signal, and fit their backgrounds."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.core.regions import Window, span_of
from hepad.fit.known_peak import Background, KnownPeak
from hepad.fit.transfer import in_categories
from hepad.limits.spectrum import reach_of


class Split(NamedTuple):
    """The cells that are divided into categories, and the masses that they span."""

    cells: Mask
    span: Window


def split_of(known: KnownPeak, window: Window) -> Split:
    """Return the cells near a signal's peak, and those of its window."""
    whole, reach = known.background, span_of([reach_of(known.peak), window])
    cells = reach.contains(np.sqrt(whole.low * whole.high))
    return Split(cells, Window(float(whole.low[cells][0]), float(whole.high[cells][-1])))


def tagged_background(known: KnownPeak, split: Split, mass: Floats, categories: Ints, count: int) -> Background:
    """Fit the rest and `count` tagged categories, from the ascending masses of the data and each one's category."""
    whole = known.background
    low, high = whole.low[split.cells], whole.high[split.cells]
    # The spectrum may have dropped copies, or have smeared rounded masses. Each category keeps its share of a cell.
    factors = whole.counts[split.cells] / summed(mass, np.ones(len(mass)), low, high).clip(1)
    counts = [factors * summed(mass, categories == k, low, high) for k in range(1, count + 1)]
    return in_categories(known, split.cells, counts)


def summed(mass: Floats, weights: Floats | Mask, low: Floats, high: Floats) -> Floats:
    """Return the sum of the weights of ascending masses in each cell."""
    below = np.r_[0.0, np.cumsum(weights)]
    return below[np.searchsorted(mass, high)] - below[np.searchsorted(mass, low)]
