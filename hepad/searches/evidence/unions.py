"""Signals in two separate regions, such as a particle with two kinds of decay.

A cut on one feature parts the events. Each side has an e-value of its own, and their product is the union's.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from hepad.core.arrays import Array, Floats, Mask
from hepad.learners.bumps.fine_shapes import LEAST_MEMBERSHIP
from hepad.searches.evidence.fit import Peak
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Best, Excess, Sample, Split, Survey

Surveyor = Callable[..., Survey | None]
"""Surveys one site of one sample, and takes the options of `survey`."""

_LEVELS = ndtr(np.linspace(-1.5, 1.5, 7))  # the quantiles at which a feature may be cut
_MOST_ROWS = 50_000
_WORTH = 4.0  # the least ln E of each region at its site, from which a union can earn its price
_COMPARABLE = 0.25  # as a ratio of ln E; a weaker second region is likely the fringe of the first
_APART = 0.85  # the least share of each region that must lie on its own side
_NEAR = 2.0  # units


def proposed_union(sample: Sample, site: Site, first: Best, surveyor: Surveyor) -> Sample | None:
    """Look for a region beside the `first`. If a cut parts them, return the sample with that cut and its price."""
    if first.log_e < _WORTH:
        return None
    rest = surveyor(is_shown=lambda X: first.membership(X) < LEAST_MEMBERSHIP, described_from=np.inf)
    if not (rest and rest.best) or rest.doubt > -np.inf or rest.log_e < max(_WORTH, _COMPARABLE * first.log_e):
        return None
    X, near = sample.data.X, sample.data.between(*site.axis.mass(site.position + site.unit * _NEAR * np.r_[-1, 1])).X
    with np.errstate(invalid="ignore"):
        cuts = np.quantile(np.nan_to_num(X[:: 1 + len(X) // _MOST_ROWS]), _LEVELS, axis=0, method="lower")
    one, other = (_shares_above(near, best.membership(near), cuts) for best in (first, rest.best))
    apart = np.maximum(np.minimum(one, 1 - other), np.minimum(other, 1 - one))
    if apart.max() < _APART:
        return None
    level, feature = where = np.unravel_index(apart.argmax(), apart.shape)
    below, above = (first, rest.best) if one[where] < other[where] else (rest.best, first)
    split = Split(int(feature), float(cuts[level, feature]), below.shapes, above.shapes)
    return sample._replace(split=split, log_share=sample.log_share - np.log(cuts.size))


def _shares_above(X: Array, membership: Floats, cuts: Floats) -> Floats:
    """Return the share of a region that lies above each of the `cuts`, which are by level and feature."""
    inside = np.flatnonzero(membership >= LEAST_MEMBERSHIP)
    return np.array([membership[inside] @ (X[inside] > own) for own in cuts]) / max(membership[inside].sum(), 1e-9)


def survey_of_union(sample: Sample, split: Split, surveyor: Surveyor) -> Survey:
    """Search both sides of the cut. The union counts only if each has a notable excess that passes every check."""

    def is_above(X: Array) -> Mask:
        return X[:, split.feature] > split.cut

    sides = surveyor(is_shown=lambda X: ~is_above(X), hint=split.below), surveyor(is_shown=is_above, hint=split.above)
    passed = [own.excess for own in sides if own and own.excess and own.doubt == -np.inf]
    if len(passed) < len(sides):
        return Survey(-np.inf, None, [], set(), [], doubt=max((own.doubt for own in sides if own), default=-np.inf))
    name = sample.data.names[split.feature]
    below, above = _within(passed[0], name, None, split.cut), _within(passed[1], name, split.cut, None)
    strong, weak = sorted((below, above), key=lambda one: -one.log_e)
    log_e = strong.log_e + weak.log_e
    excess = replace(strong, log_e=log_e, peak=_joined(strong.peak, weak.peak), other_region=weak.region)
    return Survey(log_e, excess, [], set(), [])


def _within(excess: Excess, name: str, low: float | None, high: float | None) -> Excess:
    """Narrow the region's range in one feature to a side of the cut."""
    own_low, own_high = excess.region.get(name, (None, None))
    lows, highs = ([end for end in ends if end is not None] for ends in ((own_low, low), (own_high, high)))
    return replace(excess, region=excess.region | {name: (max(lows, default=None), min(highs, default=None))})


def _joined(one: Peak, other: Peak) -> Peak:
    """Average the two measurements of the peak by their errors, and add up their events."""

    def averaged(name: str, error: str) -> dict[str, float]:
        errors = np.array([getattr(peak, error) for peak in (one, other)])
        if not np.all(np.isfinite(errors) & (errors > 0)):
            return {}
        mean = np.average([getattr(peak, name) for peak in (one, other)], weights=errors**-2)
        return {name: float(mean), error: float(np.sum(errors**-2) ** -0.5)}

    return one._replace(
        **averaged("position", "position_error")
        | averaged("mean", "position_error")
        | averaged("width", "width_error"),
        events=one.events + other.events,
        events_error=float(np.hypot(one.events_error, other.events_error)),
        rows=np.r_[one.rows, other.rows],
        weights=np.r_[one.weights, other.weights],
    )
