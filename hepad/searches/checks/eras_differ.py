"""Whether the eras share a peak as they would share a particle."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from hepad.core.arrays import Floats, Ints
from hepad.fit import thresholds
from hepad.searches.checks.record import Check


class EraYields(NamedTuple):
    """A peak's events in each channel, with their errors, and the numbers of the channel's era and category.

    `ways_to_share` holds each channel's expected share of its category's events: as the background is shared, and as
    the luminosity is. A prescale acts like the first, and a tighter tagger more like the second.
    """

    eras: Ints
    categories: Ints
    events: Floats
    errors: Floats
    ways_to_share: Sequence[Floats]


def eras_differ(yields: EraYields) -> Check:
    """No era may have clearly under half the events that the others predict, in each way to share them.

    The value is the largest such deficit, in standard deviations. Efficiencies change between eras, so a precise peak
    is not flagged for a small difference.
    """
    deficits = [max(_deficit(yields, era, shares) for era in set(yields.eras)) for shares in yields.ways_to_share]
    return Check.at_most("eras_differ", min(deficits), thresholds.ERA_MARGIN)


def _deficit(yields: EraYields, era: int, shares: Floats) -> float:
    is_own, categories = yields.eras == era, yields.categories
    own_share = np.bincount(categories, shares * is_own)[categories]
    # A category that only this era has predicts nothing, and is left out.
    is_compared = np.bincount(categories, ~is_own)[categories] > 0
    factors = np.where(is_own, -1, thresholds.LEAST_OWN_SHARE * own_share / (1 - own_share).clip(1e-12)) * is_compared
    deficit = float(factors @ yields.events)
    return deficit / np.sqrt(factors**2 @ yields.errors**2 + max(deficit, 1))  # the missing events fluctuate too


def agreement_of(yields: EraYields) -> float:
    """Return the p-value of the χ² of the yields, for the way to share them that fits best."""
    categories, chi2 = yields.categories, []
    for shares in yields.ways_to_share:
        expected = shares * np.bincount(categories, yields.events)[categories]
        variances = yields.errors**2 + (expected - yields.events).clip(0)
        weights = shares / variances
        totals = np.bincount(categories, weights * yields.events) / np.bincount(categories, weights * shares)
        chi2.append(np.sum((yields.events - shares * totals[categories]) ** 2 / variances))
    return float(chdtrc(len(categories) - len(set(categories)), min(chi2)))
