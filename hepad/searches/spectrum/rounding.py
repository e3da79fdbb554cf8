"""Masses that were rounded, and rows that were copied. Both make equal masses, and either could fake a peak."""

from itertools import pairwise

import numpy as np

from hepad.core.arrays import Floats

_NEAR_STEPS, _MOST_GAPS = 20, 20_000


class Rounding:
    """The steps to which the masses were rounded, as far as the gaps between them show.

    Rounding to significant digits or bits changes its step at each power of ten or two, so each stretch between such
    powers has a step of its own. `values` are the distinct masses, ascending and above 0.
    """

    def __init__(self, values: Floats) -> None:
        self._values = values
        powers = [
            base ** np.arange(np.ceil(np.log(values[0]) / np.log(base)), np.log(values[-1]) / np.log(base))
            for base in (2.0, 10.0)
        ]
        self._borders = np.unique(np.concatenate(powers))
        ends = np.r_[0, np.searchsorted(values, self._borders * (1 - 1e-7)), len(values)]
        gaps = [np.diff(values[start : stop + 1]) for start, stop in pairwise(ends)]
        gaps = [own[:: 1 + len(own) // _MOST_GAPS] for own in gaps]
        self._steps = np.array(list(map(_step_of, gaps)))
        known = np.flatnonzero(self._steps)
        for k in np.flatnonzero(self._steps == 0):  # too few masses to tell, but a neighbour's step may fit them
            nearest = self._steps[known[np.abs(known - k).argmin()]] if len(known) else 0
            if nearest and _are_multiples(gaps[k], nearest):
                self._steps[k] = nearest
        # Without a regular step the masses may still be rounded, though hardly more coarsely than their least gap.
        self._least = np.array([2 * own.min() if len(own) > 100 else 0 for own in gaps])

    def step(self, mass: Floats) -> Floats:
        """Return the step at each mass, or 0 where there is no regular one."""
        return self._steps[np.searchsorted(self._borders, mass)]

    def snapped(self, edges: Floats) -> Floats:
        """Move each edge to halfway between two rounded masses, so that no bin gets more than its share of them."""
        step, origin = self.step(edges), self._values[np.searchsorted(self._values[:-1], edges)]
        steps = np.floor((edges - origin) / np.where(step, step, 1) + 1e-3) + 0.5
        moved = np.sort(np.where(step, origin + steps * step, edges))
        return moved[
            np.r_[True, np.diff(moved) > np.maximum(self.step(moved[:-1]) / 4, 1e-9 * moved[1:])] & (moved > 0)
        ]

    def without_copies(self, counts: Floats, edges: Floats) -> tuple[Floats, float]:
        """Return the counts, less the events that share a mass far more often than the rounding explains.

        If copies are all over the spectrum, but the rounding hides them in its fuller bins, then to take out the others
        would make a peak of those bins. All are then kept. The second value is the factor on their variance.
        """
        distinct = np.diff(np.searchsorted(self._values, edges))
        stretch = np.searchsorted(self._borders, edges)
        step = np.where(self._steps, self._steps, self._least)
        step = np.maximum(step[stretch[:-1]], step[stretch[1:]])
        filled = (distinct * step / np.diff(edges)).clip(1e-12, 0.5)  # the share of the possible masses that occur
        by_chance = distinct * (-np.log1p(-filled) / filled - 1)
        is_copied = (filled < 0.5) & (counts - distinct > 1.5 * by_chance + 4 * np.sqrt(by_chance) + 0.5)
        if filled.max() > 0.05 and is_copied.sum() > 0.1 * np.sum((filled < 0.5) & (counts > 0)):
            times = counts[filled < 0.5].sum() / (distinct + by_chance)[filled < 0.5].sum()
            return counts, max(2 * float(times) - 1, 1)  # as if each row had a random number of copies
        return np.where(is_copied, distinct + by_chance.round(), counts), 1.0


def _step_of(gaps: Floats) -> float:
    if len(gaps) < 4:
        return 0.0
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    near = gaps[gaps < (_NEAR_STEPS + 0.5) * step]
    if len(near) < 4 or not _are_multiples(near, step):
        return 0.0
    return float(near.sum() / np.round(near / step).sum())


def _are_multiples(gaps: Floats, step: float) -> bool:
    steps = gaps[gaps < 100 * step] / step
    return bool(np.sum((np.abs(steps - steps.round()) > 0.05) | (steps < 0.5)) <= 0.02 * len(steps))
