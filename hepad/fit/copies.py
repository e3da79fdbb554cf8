"""Rows that were copied. They make equal masses, as rounding does, and could fake a peak."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit.rounding import Rounding

_CROWDED = 0.5  # where this share of the possible masses occur, equal ones say nothing of copies


class Originals(NamedTuple):
    """The counts without copies, and the factor on their variance for copies that had to stay."""

    counts: Floats
    dispersion: float


def without_copies(counts: Floats, edges: Floats, values: Floats, rounding: Rounding) -> Originals:
    """Take out the events that share a mass far more often than the rounding explains.

    `values` are the distinct masses. If copies are all over the spectrum, but the rounding hides them in its fuller
    bins, then to take out the others would make a peak of those bins. All are then kept, with a larger variance.
    """
    distinct = np.diff(np.searchsorted(values, edges))
    step = np.maximum(rounding.largest_step(edges[:-1]), rounding.largest_step(edges[1:]))
    occupancy = np.clip(distinct * step / np.diff(edges), 1e-12, _CROWDED)
    can_tell = occupancy < _CROWDED

    # With a mean of λ events for each possible mass, the share 1 − exp(−λ) of those masses occur.
    events_per_value = -np.log1p(-occupancy) / occupancy
    by_chance = distinct * (events_per_value - 1)
    most_by_chance = 1.5 * by_chance + 4 * np.sqrt(by_chance) + 0.5
    has_copies = can_tell & (counts - distinct > most_by_chance)

    may_be_hidden = occupancy.max() > _CROWDED / 10
    are_everywhere = has_copies.sum() > np.sum(can_tell & (counts > 0)) / 10
    if may_be_hidden and are_everywhere:
        rows_per_event = counts[can_tell].sum() / (distinct + by_chance)[can_tell].sum()
        # This is the dispersion if each event has a random number of copies.
        return Originals(counts, max(2 * float(rows_per_event) - 1, 1))
    return Originals(np.where(has_copies, distinct + by_chance.round(), counts), 1.0)
