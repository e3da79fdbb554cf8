"""The checks of the rows that make a peak in a region."""

import numpy as np

from hepad.fit import thresholds
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess


def missing_values(excess: RegionExcess) -> Check:
    """The region must not be that of a feature's NaN. The value counts such features."""
    lows = [low for box in excess.selection.boxes for low, _ in box.values() if low is not None]
    return Check.at_most("missing_values", np.isnan(lows).sum(), 0)


def duplicate_rows(excess: RegionExcess) -> Check:
    """The peak's rows must be different events. The value is the factor by which copies raise its yield's variance."""
    rows = np.flatnonzero(excess.chances)
    chances = excess.chances[rows]
    by_event = np.bincount(np.unique(excess.events.keys[rows], return_inverse=True)[1], chances)
    factor = np.square(by_event).sum() / np.square(chances).sum() if len(rows) else 1.0
    return Check.at_most("duplicate_rows", factor, thresholds.MOST_REPEATS)
