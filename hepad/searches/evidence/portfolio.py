"""The three kinds of region share a feature set's prior: boxes, boxes along combinations of features, and unions.

Boxes are searched everywhere. The others are searched only where the boxes hint at them. Leaving out terms can only
lower an e-value, so that saves time at no risk.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Mask
from hepad.fit import thresholds
from hepad.learners.oblique.contrast import Scale
from hepad.searches.evidence.oblique import Proposal, proposed_views, sample_in
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Sample, Survey
from hepad.searches.evidence.unions import proposed_union

BOXES, _VIEWS, _UNIONS = thresholds.KINDS_OF_REGION

_SAME_PEAK, _AROUND = 2.2, 3.0  # in units
_MOST_OF_A_KIND = 4

Place = tuple[int, int]
"""The numbers of a sample and of a site."""
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Further(NamedTuple):
    """A view or a union of a feature set, and the sites at which to search it."""

    sample: Sample
    sites: set[int]


def further_samples(
    samples: Sequence[Sample],
    sites: Sequence[Site],
    bests: Mapping[Place, Survey],
    survey_of: Callable[[Place, Mask], Survey | None],
    mapper: Mapper,
) -> list[Further]:
    """Return the views and unions that the best boxes suggest. Each is listed once, so it counts once."""
    scales = [Scale.of(sample.data.X) for sample in samples]

    def with_share(place: Place, share: float) -> Sample:
        return samples[place[0]]._replace(log_share=samples[place[0]].log_share + np.log(share / BOXES))

    def views_at(place: Place) -> dict[bool, Proposal]:
        return proposed_views(
            samples[place[0]], scales[place[0]], sites[place[1]], bests[place], np.log(_VIEWS / BOXES)
        )

    def union_at(place: Place) -> Sample | None:
        return proposed_union(with_share(place, _UNIONS), sites[place[1]], bests[place], partial(survey_of, place))

    further: dict[object, Further] = {}

    def add(place: Place, name: object, sample: Sample) -> None:
        own = further.setdefault((place[0], name), Further(sample, set()))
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


def _leading(merits: Mapping[Place, float], sites: Sequence[Site]) -> list[Place]:
    """Return the few best places, but only one for each peak and feature set."""
    kept: list[Place] = []
    for own, site in sorted(merits, key=lambda place: -merits[place]):
        if not any(other == own and _are_near(sites[site], sites[k], _SAME_PEAK) for other, k in kept):
            kept.append((own, site))
    return kept[:_MOST_OF_A_KIND]


def _are_near(one: Site, other: Site, units: float) -> bool:
    return abs(one.position - other.position) < units * max(one.unit, other.unit)
