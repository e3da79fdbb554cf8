"""A window's template from the events on both sides of it. All masses here are in ascending order."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.regions import Window
from hepad.templates.morph import Morph


class Regions(NamedTuple):
    """Ranges of rows. A window holds low <= mass < high, so that adjacent ones share no row and miss none."""

    below: slice
    inside: slice
    above: slice

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(rows.stop - rows.start for rows in self)


def regions(mass: Floats, window: Window, sideband: float) -> Regions:
    edges = np.searchsorted(mass, [window.low - sideband, window.low, window.high, window.high + sideband]).tolist()
    return Regions(*map(slice, edges, edges[1:]))


def balanced_sidebands(mass: Floats, where: Regions) -> tuple[Ints, Floats]:
    """The rows, with weights that give them the window's mean mass.

    Then whatever changes linearly with the mass cancels between the two sides, correlations included.
    """
    below, inside, above = (mass[rows].mean() for rows in where)
    share, (low, _, high) = (above - inside) / (above - below), where.counts
    weights = np.repeat([share / low, (1 - share) / high], [low, high]) * (low + high)
    return np.r_[where.below, where.above], weights


def morphed(mass: Floats, X: Array, where: Regions, outer: Regions, rng: np.random.Generator) -> Array:
    """The sidebands' rows, each moved to the mass of a random row of the window. No feature of the window is read.

    The `outer` bands, beyond the sidebands, only tell how the features' drift is curved.
    """
    morph = Morph.fit(mass, X, [where.below, where.above], 1, [outer.below, outer.above])
    rows = np.r_[where.below, where.above]
    return morph.move(X[rows], mass[rows], rng.choice(mass[where.inside], len(rows)))
