"""The three kinds of region share a feature set's prior: boxes, boxes along combinations of features, and unions.

Boxes are searched everywhere. The others are searched only where the boxes hint at them. Leaving out terms can only
lower an e-value, so that saves time at no risk.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepad.learners.oblique.contrast import Scale
from hepad.searches.evidence.neighbours import doubts_from_neighbours
from hepad.searches.evidence.oblique import Proposal, proposed_views, sample_in
from hepad.searches.evidence.sites import REACH, Site
from hepad.searches.evidence.survey import Excess, Sample, Survey
from hepad.searches.evidence.unions import Surveyor, proposed_union

BOXES, _VIEWS, _UNIONS = 0.8, 0.1, 0.1

_CLEAR_OF_DOUBT, _SAME_PEAK, _AROUND = 4.5, 2.2, 3.0  # in units
_FLANK = 0.7  # a doubtful excess with less than this share of a peak's ln E may be its flank
_CORE = 2.5  # in widths of a peak
_LEAST_RIVAL, _RIVAL = 6.0, 0.12  # in ln E at a site, and as a share of the peak's
_MOST_OF_A_KIND = 4

Place = tuple[int, int]
"""The numbers of a sample and of a site."""
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Further(NamedTuple):
    """A view or a union of the feature set numbered `parent`, and the sites at which to search it."""

    sample: Sample
    parent: int
    sites: set[int]


class Ridge(NamedTuple):
    """A structure that a view has followed as it moves with the mass, and the features of that view's combinations."""

    site: Site
    log_e: float
    features: set[str]

    def explains(self, excess: Excess) -> bool:
        """Tell whether the excess may be the place where this ridge crosses a box, in which no frame can follow it."""
        is_stronger = self.log_e > excess.log_e
        return is_stronger and _are_near(self.site, excess.site, _SAME_PEAK) and bool(self.features & excess.features)


def further_samples(
    samples: Sequence[Sample],
    sites: Sequence[Site],
    boxes: Mapping[Place, Survey],
    surveyor_at: Callable[[Place], Surveyor],
    mapper: Mapper,
) -> list[Further]:
    """Return the views and unions that the surveys of the `boxes` suggest. Each is listed once, so it counts once.

    None comes from near a ridge or a failed check, since it would only show that structure from a new side.
    """
    doubts = [(sites[place[1]], doubt) for place in boxes if (doubt := _doubt_at(place, boxes)) > -np.inf]

    def is_clear(site: Site, log_e: float) -> bool:
        return all(doubt < _FLANK * log_e for other, doubt in doubts if _are_near(site, other, _CLEAR_OF_DOUBT))

    bests = {place: own.best for place, own in boxes.items() if own.best and is_clear(sites[place[1]], own.log_e)}
    scales = [Scale.of(sample.data.X) for sample in samples]

    def with_share(place: Place, share: float) -> Sample:
        return samples[place[0]]._replace(log_share=samples[place[0]].log_share + np.log(share / BOXES))

    def views_at(place: Place) -> dict[bool, Proposal]:
        return proposed_views(
            samples[place[0]], scales[place[0]], sites[place[1]], bests[place], np.log(_VIEWS / BOXES)
        )

    def union_at(place: Place) -> Sample | None:
        return proposed_union(with_share(place, _UNIONS), sites[place[1]], bests[place], surveyor_at(place))

    further: dict[object, Further] = {}

    def add(place: Place, name: object, sample: Sample) -> None:
        own = further.setdefault((place[0], name), Further(sample, place[0], set()))
        own.sites.update(sites_around(sites, place[1], _AROUND))

    proposals = dict(zip(bests, mapper(views_at, list(bests)), strict=True))
    for is_slope in (False, True):
        views = {place: own[is_slope] for place, own in proposals.items() if is_slope in own}
        for place in _leading({place: one.promise for place, one in views.items()}, sites):
            add(place, view := views[place].view, sample_in(view, with_share(place, _VIEWS), scales[place[0]]))
    strongest = _leading({place: best.log_e for place, best in bests.items()}, sites)
    for place, union in zip(strongest, mapper(union_at, strongest), strict=True):
        if union:
            add(place, union.split[:2], union)
    return list(further.values())


def sites_around(sites: Sequence[Site], number: int, units: float) -> list[int]:
    """Return the numbers of the sites within so many units of one, that are meant for peaks of the same width."""
    site = sites[number]
    return [k for k, other in enumerate(sites) if other.unit == site.unit and _are_near(site, other, units)]


def stands_alone(excess: Excess, others: Iterable[tuple[Site, Survey]]) -> bool:
    """Tell whether no site beside the excess of a view or a union shows a rival, whether that passed its checks or not.

    A ridge that bends dwells for a while in one thin region, where it looks like a peak. Its arms give it away.
    """
    peak, unit, least = excess.peak, excess.site.unit, max(_LEAST_RIVAL, _RIVAL * excess.log_e)
    beside = (
        own for site, own in others if _CORE * max(peak.width, unit) < abs(site.position - peak.position) < REACH * unit
    )
    return all(max(own.log_e, own.doubt) < least for own in beside)


def _doubt_at(place: Place, boxes: Mapping[Place, Survey]) -> float:
    """Return the largest ln E at a place that a ridge explains, or that fails a check there or against others."""
    if (own := boxes[place]).excess is None:
        return own.doubt
    is_flagged = doubts_from_neighbours(own.excess, excesses_of(boxes, place[0]), [])
    return max(own.doubt, own.log_e) if is_flagged else own.doubt


def excesses_of(surveys: Mapping[Place, Survey], sample: int) -> list[Excess]:
    """Return all excesses of one sample, with those that failed a check."""
    own = (survey for place, survey in surveys.items() if place[0] == sample)
    return [one for survey in own for one in (*survey.set_aside, survey.excess) if one]


def _leading(merits: Mapping[Place, float], sites: Sequence[Site]) -> list[Place]:
    """Return the few best places, but only one for each peak and feature set."""
    kept: list[Place] = []
    for own, site in sorted(merits, key=lambda place: -merits[place]):
        if not any(other == own and _are_near(sites[site], sites[k], _SAME_PEAK) for other, k in kept):
            kept.append((own, site))
    return kept[:_MOST_OF_A_KIND]


def _are_near(one: Site, other: Site, units: float) -> bool:
    return abs(one.position - other.position) < units * max(one.unit, other.unit)
