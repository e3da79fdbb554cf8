"""Learn combinations of the features in which a site's excess is a box, and make samples with them.

The fits here only choose what is searched. The search of a combination pays for its prior chance, whatever chose it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.events import Events
from hepad.learners.bumps.fine_shapes import FLAT, MISSING, SHAPES
from hepad.learners.bumps.trees import HEIGHT
from hepad.learners.oblique.combinations import View, view_of
from hepad.learners.oblique.contrast import Contrast, Scale
from hepad.learners.oblique.fits import Seed, ellipsoid, slope
from hepad.searches.combined import name_of, sum_of
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Sample, Survey
from hepad.templates.drift import Drift

_PEAK, _SIDEBANDS = 1.5, (2.2, 8.0)  # in units from the site
_LEAST_ROWS, _MOST_BACKGROUND = 200, 3  # the second is for each row in the peak
_CHANCE_OF_SLOPE = 0.2
_LEAST_HEIGHT = 0.1
_MARGIN = 1.25  # in ln E; a plain box is easier to read, so a view must promise this much more
_COST_OF_REGION = 10.0  # about what a view's region pays in ln E, with the peak's height and the background's freedom
_DIGITS = 3  # of a factor
_OTHERS_SHARE = 0.5  # a view's plain features are this much less likely to be used than in the feature set


class Proposal(NamedTuple):
    """A view, and a guess at its ln E at the site that proposes it."""

    view: View
    promise: float


def proposed_views(sample: Sample, scale: Scale, site: Site, best: Survey, log_share: float) -> dict[bool, Proposal]:
    """Return the views that promise more than the `best` box at this site gave, by whether they follow a slope.

    `log_share` is ln of the prior of all views over that of the boxes.
    """
    if (contrast := _contrast(sample, scale, site)) is None:
        return {}
    excesses = [slope(contrast, _CHANCE_OF_SLOPE)]
    used, membership = np.flatnonzero(best.shapes != FLAT), best.membership(contrast.X)
    if len(used) and (data := membership @ contrast.in_data) > 0 and not SHAPES[best.shapes[used], MISSING].any():
        ratio = data / (contrast.share * (membership @ contrast.weight))
        excesses.append(ellipsoid(contrast, Seed(used, membership, max(HEIGHT * (ratio - 1), _LEAST_HEIGHT))))
    cost, least = _COST_OF_REGION - log_share, _MARGIN * max(best.log_e, 0)
    views = {one.is_slope: view_of(one, contrast) for one in excesses if one and one.log_ratio - cost > least}
    return {kind: Proposal(one[0], one[1] - cost) for kind, one in views.items() if one and one[1] - cost > least}


def sample_in(view: View, sample: Sample, scale: Scale) -> Sample:
    """Return the sample with the view's combinations in place of their features, and with its price paid."""
    names, shares, sums = list(sample.data.names), _OTHERS_SHARE * sample.shares, {}
    for one in view.combinations:
        factors = one.multiples(view.steps) * scale.spread[one.feature] / scale.spread[list(one.partners)]
        pairs = zip([one.feature, *one.partners], [1, *factors], strict=True)
        sums[one.feature] = weights = {sample.data.names[k]: float(f"{value:.{_DIGITS}g}") for k, value in pairs}
        names[one.feature], shares[one.feature] = name_of(weights), 1

    def combined(events: Events) -> Events:
        X = events.X.copy()
        for feature, weights in sums.items():
            with np.errstate(over="ignore"):
                X[:, feature] = sum_of(events, weights)
        return replace(events, X=X, names=tuple(names))

    data = combined(sample.data)
    log_share = sample.log_share + view.log_prior(len(names))
    combinations = {names[k]: weights for k, weights in sums.items()}
    return Sample(data, Drift(data, sample.drift.axis), shares, log_share, combinations)


def _contrast(sample: Sample, scale: Scale, site: Site) -> Contrast | None:
    """Set the events at the site against those of the sidebands, which count equally on both sides."""

    def between(events: Events, low: float, high: float) -> Events:
        ends = site.axis.mass(site.position + site.unit * np.array([low, high])).clip(*site.used)
        return events.between(*ends)

    peak = between(sample.data, -_PEAK, _PEAK)
    # The nearest rows on each side have drifted least.
    below, above = between(sample.data, -_SIDEBANDS[1], -_SIDEBANDS[0]), between(sample.data, *_SIDEBANDS)
    parts = [below[-_MOST_BACKGROUND * len(peak) // 2 :], above[: _MOST_BACKGROUND * len(peak) // 2]]
    if min(map(len, [peak, *parts])) < _LEAST_ROWS:
        return None
    weights = np.concatenate([peak.weights, *(part.weights / part.weights.sum() for part in parts)])
    is_data = np.arange(len(weights)) < len(peak)
    return Contrast.of(np.concatenate([part.X for part in (peak, *parts)]), is_data, weights, scale)
