"""Signals in two separate regions, such as a particle with two kinds of decay.

A cut on one feature parts the events. Each side has an e-value of its own, and their product is the union's.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from hepad.core.arrays import Array, Floats, Mask
from hepad.learners.bumps.fine_shapes import LEAST_MEMBERSHIP
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Sample, Split, Survey
from hepad.searches.selection import Region

_LEVELS = ndtr(np.linspace(-1.5, 1.5, 7))  # the quantiles at which a feature may be cut
_MOST_ROWS = 50_000
_WORTH = 4.0  # the least ln E of each region at its site, from which a union can earn its price
_COMPARABLE = 0.25  # as a ratio of ln E; a weaker second region is likely the fringe of the first
_APART = 0.85  # the least share of each region that must lie on its own side
_NEAR = 2.0  # units


def proposed_union(
    sample: Sample, site: Site, first: Survey, survey_of: Callable[[Mask], Survey | None]
) -> Sample | None:
    """Look for a region beside the `first`. If a cut parts them, return the sample with that cut and its price.

    `survey_of` scans the site again, with only some of its rows.
    """
    if first.log_e < _WORTH:
        return None
    rest = survey_of(first.membership(sample.data.between(*site.used).X) < LEAST_MEMBERSHIP)
    if rest is None or rest.log_e < max(_WORTH, _COMPARABLE * first.log_e):
        return None
    X, near = sample.data.X, sample.data.between(*site.axis.mass(site.position + site.unit * _NEAR * np.r_[-1, 1])).X
    with np.errstate(invalid="ignore"):
        cuts = np.quantile(np.nan_to_num(X[:: 1 + len(X) // _MOST_ROWS]), _LEVELS, axis=0, method="lower")
    one, other = (_shares_above(near, best.membership(near), cuts) for best in (first, rest))
    apart = np.maximum(np.minimum(one, 1 - other), np.minimum(other, 1 - one))
    if apart.max() < _APART:
        return None
    level, feature = where = np.unravel_index(apart.argmax(), apart.shape)
    below, above = (first, rest) if one[where] < other[where] else (rest, first)
    split = Split(int(feature), float(cuts[level, feature]), below.shapes, above.shapes)
    return sample._replace(split=split, log_share=sample.log_share - np.log(cuts.size))


def _shares_above(X: Array, membership: Floats, cuts: Floats) -> Floats:
    """Return the share of a region that lies above each of the `cuts`, which are by level and feature."""
    inside = np.flatnonzero(membership >= LEAST_MEMBERSHIP)
    return np.array([membership[inside] @ (X[inside] > own) for own in cuts]) / max(membership[inside].sum(), 1e-9)


def sides_of(sample: Sample) -> list[Region]:
    """Return the cuts that keep the events below a union's cut, and those above it."""
    assert sample.split is not None
    name, cut = sample.data.names[sample.split.feature], sample.split.cut
    return [{name: (None, cut)}, {name: (float(np.nextafter(cut, np.inf)), None)}]
