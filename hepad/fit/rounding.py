"""Masses that were rounded. Bins that held now more and now fewer of the possible masses would make a comb of peaks."""

from itertools import pairwise

import numpy as np

from hepad.core.arrays import Floats

_NEAR_STEPS = 20  # a longer gap may look like a multiple of a step that is slightly wrong
_MOST_GAPS = 20_000
_BLOCK_SIZE, _MOST_BLOCKS = 400, 100
_MOST_FACTORS = 16
_PRECISION = 1e-3  # of the distance between two rounded masses, if they are stored in single precision
_SMEARING = 0.7  # in steps; a Gaussian of this width leaves 10⁻⁴ of a comb


class Rounding:
    """The steps to which the masses were rounded, as far as the gaps between them show.

    Rounding to significant digits or bits changes its step at each power of ten or two, so each stretch between such
    powers has a step of its own. `values` are the distinct masses, ascending and above 0.
    """

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._borders = _powers_between(values[0], values[-1])
        ends = np.r_[0, np.searchsorted(values, self._borders * (1 - 1e-7)), len(values)]
        stretches = []
        for start, stop in pairwise(ends):
            gaps = np.diff(values[start : stop + 1])
            stretches.append(gaps[:: 1 + len(gaps) // _MOST_GAPS])
        self._steps = _steps_of(stretches)
        # Without a regular step the masses may still be rounded, though hardly more coarsely than their least gap.
        bounds = [2 * gaps.min() if len(gaps) > 100 else 0 for gaps in stretches]
        self._largest_steps = np.where(self._steps > 0, self._steps, bounds)

    def step(self, mass: Floats) -> Floats:
        """Return the step at each mass, or 0 where there is no regular one."""
        return self._steps[np.searchsorted(self._borders, mass)]

    def largest_step(self, mass: Floats) -> Floats:
        """Return the coarsest rounding that the masses may have had at each mass, be it regular or not."""
        return self._largest_steps[np.searchsorted(self._borders, mass)]

    def snapped(self, edges: Floats) -> Floats:
        """Move each edge to halfway between two rounded masses, without moving it past one."""
        step = self.step(edges)
        is_rounded = step > 0
        origin = self._values[np.searchsorted(self._values[:-1], edges)]
        steps_away = (edges - origin) / np.where(is_rounded, step, 1)
        halfway = origin + (np.ceil(steps_away - 1e-3) - 0.5) * step
        return np.where(is_rounded, halfway, edges)

    def distinct(self, edges: Floats) -> Floats:
        """Sort snapped edges, and keep one of those that have met."""
        edges = np.sort(edges[edges > 0])
        least_width = np.maximum(self.step(edges[:-1]) / 4, 1e-9 * edges[1:])
        return edges[np.r_[True, np.diff(edges) > least_width]]


class Smearing:
    """The noise that hides a rounding which no choice of edges can hide.

    Masses that were rounded, and then multiplied by one of a few factors, lie on several grids at once. A little
    Gaussian noise spreads them evenly again. Each event moves on its own, so the counts stay Poisson distributed.
    `is_needed` is False for any other masses, and the width is then 0.
    """

    def __init__(self, values: Floats, rounding: Rounding) -> None:
        self._step = 0.0
        self._relative_step = 0.0
        for block in _blocks(values, rounding):
            step = _recurring_distance(block, rounding.step(block[-1:])[0])
            self._step = max(self._step, step)
            self._relative_step = max(self._relative_step, step / block[0])
        self.is_needed = self._step > 0

    def width(self, mass: Floats) -> Floats:
        """Return the noise's standard deviation. It has no jumps, since events would pile up beside one."""
        return _SMEARING * np.minimum(self._step, self._relative_step * mass)

    def applied(self, mass: Floats) -> Floats:
        """Return the smeared masses in ascending order. The same masses always get the same noise."""
        noise = np.random.default_rng(0).standard_normal(len(mass))
        return np.sort(mass + self.width(mass) * noise)


def _powers_between(low: float, high: float) -> Floats:
    powers = []
    for base in (2.0, 10.0):
        exponents = np.arange(np.ceil(np.log(low) / np.log(base)), np.log(high) / np.log(base))
        powers.append(base**exponents)
    return np.unique(np.concatenate(powers))


def _steps_of(stretches: list[Floats]) -> Floats:
    """Return the step of each stretch's gaps. One with too few masses to tell takes its neighbour's, if that fits."""
    steps = np.array([_step_of(gaps) for gaps in stretches])
    known = np.flatnonzero(steps)
    if len(known) == 0:
        return steps
    for index in np.flatnonzero(steps == 0):
        nearest = known[np.abs(known - index).argmin()]
        if _are_multiples(stretches[index], steps[nearest]):
            steps[index] = steps[nearest]
    return steps


def _step_of(gaps: Floats) -> float:
    if len(gaps) < 4:
        return 0.0
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    short_gaps = gaps[gaps < (_NEAR_STEPS + 0.5) * step]
    if len(short_gaps) < 4 or not _are_multiples(short_gaps, step):
        return 0.0
    return float(short_gaps.sum() / np.round(short_gaps / step).sum())


def _are_multiples(gaps: Floats, step: float) -> bool:
    steps = gaps[gaps < 100 * step] / step
    is_off_grid = (np.abs(steps - steps.round()) > 0.05) | (steps < 0.5)
    return bool(is_off_grid.sum() <= 0.02 * len(steps))


def _blocks(values: Floats, rounding: Rounding) -> list[Floats]:
    """Return runs of a few hundred masses from all over the spectrum. Within each, the regular step is the same."""
    steps = rounding.step(values)
    changes = np.flatnonzero(~np.isclose(steps[1:], steps[:-1], rtol=0.05, atol=0)) + 1
    blocks = []
    for run in np.split(values, changes):
        if len(run) > _MOST_FACTORS:
            blocks += np.array_split(run, 1 + len(run) // _BLOCK_SIZE)
    return blocks[:: 1 + len(blocks) // _MOST_BLOCKS]


def _recurring_distance(values: Floats, regular_step: float) -> float:
    """Return the step of the grids that these masses lie on, or 0 if there is none beyond their regular step.

    A grid's step is a distance between masses that occurs far more often than similar distances do.
    """
    by_lag = [values[lag:] - values[:-lag] for lag in range(1, 2 * _MOST_FACTORS + 1)]
    distances = np.sort(np.concatenate(by_lag))
    # The distances across a hole in the spectrum are nearly equal too, but far longer.
    longest = _MOST_FACTORS * np.median(by_lag[0])
    steps = np.unique(distances[(distances > 1.5 * regular_step) & (distances < longest)])

    def count_within(tolerance: Floats) -> Floats:
        last = np.searchsorted(distances, steps + tolerance / 2)
        return (last - np.searchsorted(distances, steps - tolerance / 2)).astype(float)

    narrow = np.maximum(_PRECISION * steps, 0.99 * regular_step)
    wide = np.maximum(steps / 2, 3 * narrow)
    equal = count_within(narrow)
    by_chance = count_within(wide) * narrow / wide
    recurs = equal > 2 * by_chance + 4 * np.sqrt(by_chance) + 10
    if not recurs.any():
        return 0.0
    # The multiples of a step recur about as often as the step itself.
    is_frequent = recurs & (equal > equal[recurs].max() / 2)
    return float(steps[is_frequent][0])
