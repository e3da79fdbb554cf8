"""The three kinds of region share a feature set's prior: boxes, boxes along combinations of features, and unions.

Boxes are searched everywhere. The others are searched only where the boxes hint at them. Leaving out terms can only
lower an e-value, so that saves time at no risk.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepad.learners.oblique.combinations import View
from hepad.learners.oblique.contrast import Scale
from hepad.searches.evidence.oblique import proposed_view, sample_in
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Sample, Survey
from hepad.searches.evidence.unions import Surveyor, proposed_union

BOXES, _VIEWS, _UNIONS = 0.8, 0.1, 0.1

_CLEAR_OF_DOUBT, _SAME_PEAK, _AROUND = 4.5, 2.2, 3.0  # in units
_FLANK = 0.7  # a doubtful excess with less than this share of a peak's ln E may be its flank
_MOST_OF_A_KIND = 4

Place = tuple[int, int]
"""The numbers of a sample and of a site."""
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def further_samples(
    samples: Sequence[Sample],
    sites: Sequence[Site],
    boxes: Mapping[Place, Survey],
    surveyor_at: Callable[[Place], Surveyor],
    mapper: Mapper,
) -> list[tuple[Sample, list[int]]]:
    """Return the views and unions that the surveys of the `boxes` suggest, each with the sites at which to search it.

    None comes from near a ridge or a failed check, since it would only show that structure from a new side.
    """
    doubts = [(sites[site], own.doubt) for (_, site), own in boxes.items() if own.doubt > -np.inf]

    def is_clear(site: Site, log_e: float) -> bool:
        return all(doubt < _FLANK * log_e for other, doubt in doubts if _are_near(site, other, _CLEAR_OF_DOUBT))

    bests = {place: own.best for place, own in boxes.items() if own.best and is_clear(sites[place[1]], own.log_e)}
    scales = [Scale.of(sample.data.X) for sample in samples]

    def with_share(place: Place, share: float) -> Sample:
        return samples[place[0]]._replace(log_share=samples[place[0]].log_share + np.log(share / BOXES))

    def view_at(place: Place) -> tuple[View, float] | None:
        return proposed_view(samples[place[0]], scales[place[0]], sites[place[1]], bests[place], np.log(_VIEWS / BOXES))

    def union_at(place: Place) -> Sample | None:
        return proposed_union(with_share(place, _UNIONS), sites[place[1]], bests[place], surveyor_at(place))

    views = {place: one for place, one in zip(bests, mapper(view_at, list(bests)), strict=True) if one}
    found = [
        (place, (place[0], views[place][0]), sample_in(views[place][0], with_share(place, _VIEWS), scales[place[0]]))
        for place in _leading({place: promise for place, (_, promise) in views.items()}, sites)
    ]
    strongest = _leading({place: best.log_e for place, best in bests.items()}, sites)
    unions = zip(strongest, mapper(union_at, strongest), strict=True)
    found += [(place, (place[0], one.split[:2]), one) for place, one in unions if one]

    # No view or cut may be searched twice at one site, or its term would be counted twice.
    further: list[tuple[Sample, list[int]]] = []
    searched: set[tuple[Any, int]] = set()
    for (_, number), key, sample in found:
        site = sites[number]
        around = [k for k, other in enumerate(sites) if other.unit == site.unit and _are_near(site, other, _AROUND)]
        further.append((sample, [k for k in around if (key, k) not in searched]))
        searched |= {(key, k) for k in around}
    return further


def _leading(merits: Mapping[Place, float], sites: Sequence[Site]) -> list[Place]:
    """Return the few best places, but only one for each peak and feature set."""
    kept: list[Place] = []
    for own, site in sorted(merits, key=lambda place: -merits[place]):
        if not any(other == own and _are_near(sites[site], sites[k], _SAME_PEAK) for other, k in kept):
            kept.append((own, site))
    return kept[:_MOST_OF_A_KIND]


def _are_near(one: Site, other: Site, units: float) -> bool:
    return abs(one.position - other.position) < units * max(one.unit, other.unit)
