"""The search at all sites, for all feature sets, and the peaks that it finds, from the strongest to the weakest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from hepad.core import provenance
from hepad.searches.evidence.frames import Frame
from hepad.searches.evidence.inclusive import InclusivePeak
from hepad.searches.evidence.neighbours import doubts_from_neighbours, is_same_peak
from hepad.searches.evidence.portfolio import (
    Further,
    Mapper,
    Place,
    Ridge,
    excesses_of,
    further_samples,
    sites_around,
    stands_alone,
)
from hepad.searches.evidence.sites import REACH, Site
from hepad.searches.evidence.survey import MOVES, Excess, Sample, Survey, survey
from hepad.searches.evidence.unions import Surveyor, survey_of_union

MOST_PEAKS = 30
_SUMMED, _TAKEN = 2.0, 1.1  # in a peak's widths: the sites that give it evidence, and those that can show no other
_BESIDE = 3.0  # in units: two sites on each side


class Found(NamedTuple):
    """An excess, and ln of its part of the whole search's e-value."""

    excess: Excess
    log_e: float


class Scan:
    """Making it searches every site. `mapper` runs a function on a list of tasks, and may use threads."""

    def __init__(
        self,
        samples: Sequence[Sample],
        sites: Sequence[Site],
        inclusive: Sequence[InclusivePeak],
        seed: tuple[int, ...],
        mapper: Mapper,
    ) -> None:
        self.sites, self._inclusive, self._seed, self._mapper = sites, inclusive, seed, mapper
        self.samples, self.sets = list(samples), len(samples)  # views and unions will follow the feature sets
        self._found: list[Found] = []
        self._ridges: dict[Place, list[Frame]] = {}
        self.first = self._first_look([(own, site) for site in range(len(sites)) for own in range(len(samples))])
        further = further_samples(samples, sites, self.first, partial(self._surveyor, purpose="union"), mapper)
        self.samples += [one.sample for one in further]
        self._oblique_ridges: list[Ridge] = []
        self.first |= self._kept(further)
        self._open = dict(self.first)  # the places that no peak has taken yet, with their latest surveys

    def log_e(self, place: Place, own: float) -> float:
        """Return ln of a place's part of the whole e-value, given its own ln E."""
        return own + float(np.log(self.sites[place[1]].share) + self.samples[place[0]].log_share)

    def peaks(self) -> list[Found]:
        """Return the best excess however weak it is, any others with E above 1, and those that failed a check."""
        while self._open and len(self._found) < MOST_PEAKS:
            best = max(self._open, key=lambda place: self.log_e(place, self._open[place].log_e))
            log_e, excess = self.log_e(best, self._open[best].log_e), self._open[best].excess
            if log_e == -np.inf or (self._found and (log_e < 0 or excess is None)):
                break
            if excess is None:  # the same seed gives the same search, now with a fit of its weak excess
                excess = self._surveyed([best], described_from=-np.inf)[best].excess
                assert excess is not None
            self._take(*self._refined(best, excess))
        return self._found + self._flagged()

    def _kept(self, further: Sequence[Further]) -> dict[Place, Survey]:
        """Search the views and unions. Return the surveys of those whose best excess has E above 1 and stands alone."""
        parents = [*range(self.sets), *(one.parent for one in further)]
        tried = self._first_look([(self.sets + k, site) for k, one in enumerate(further) for site in sorted(one.sites)])
        ranked = ((place, tried[place].excess) for place in sorted(tried, key=lambda place: tried[place].log_e))
        leading = {place[0]: (place[1], one) for place, one in ranked if one and self.log_e(place, one.log_e) > 0}
        # A view is searched further out, for rivals. The boxes of a union have been searched there already.
        views = {number: site for number, (site, _) in leading.items() if not self.samples[number].split}
        wider = [(number, site) for number, best in views.items() for site in sites_around(self.sites, best, REACH)]
        tried |= self._first_look([place for place in wider if place not in tried])
        self._oblique_ridges += [
            Ridge(self.sites[site], own.doubt, set().union(*self.samples[number].sums.values()))
            for (number, site), own in tried.items()
            if own.ridges
        ]
        kept: dict[Place, Survey] = {}
        for number, (_, excess) in leading.items():
            own = {place: one for place, one in tried.items() if place[0] == number}
            family = (self.first | tried).items()
            others = [(self.sites[site], one) for (other, site), one in family if parents[other] == parents[number]]
            if not any(one.ridges for one in own.values()) and stands_alone(excess, others):
                kept |= own
        return kept

    def _first_look(self, places: Sequence[Place]) -> dict[Place, Survey]:
        surveys = self._surveyed(places)
        # A site can miss the speed of a ridge that its neighbours have found, so it looks again with theirs.
        self._ridges |= {place: own.ridges for place, own in surveys.items() if own.ridges}
        return surveys | self._surveyed([place for place, own in surveys.items() if own.excess and self._lent(place)])

    def _surveyed(self, places: Sequence[Place], **options: Any) -> dict[Place, Survey]:
        def search(place: Place) -> Survey | None:
            sample, surveyor = self.samples[place[0]], self._surveyor(place, purpose="hint" in options)
            return survey_of_union(sample, sample.split, surveyor) if sample.split else surveyor(**options)

        return {place: one for place, one in zip(places, self._mapper(search, places), strict=True) if one}

    def _surveyor(self, place: Place, purpose: object) -> Surveyor:
        """Return the function that surveys a place. Each place and `purpose` has its own random numbers."""
        sample, site = self.samples[place[0]], self.sites[place[1]]
        known = [peak.curves for peak in self._inclusive if not peak.is_at(site)]
        known += [found.excess.peak.curves for found in self._found]
        key = [self._seed, sample.data.names, place[1], len(self._found), purpose, *(sample.split or ())[:2]]
        rng = np.random.default_rng(int(provenance.digest(key)[:12], 16))
        return partial(survey, sample, site, known, rng, borrowed=self._lent(place))

    def _lent(self, place: Place) -> list[Frame]:
        """Return the frames in which the sites beside this one followed a ridge."""
        site = self.sites[place[1]]
        return [
            frame
            for (sample, number), frames in self._ridges.items()
            if sample == place[0]
            and self.sites[number].unit == site.unit
            and 0 < abs(self.sites[number].position - site.position) < _BESIDE * site.unit
            for frame in frames
        ]

    def _refined(self, place: Place, excess: Excess) -> tuple[Place, Excess]:
        """The site that is nearest to the peak may have missed its region, so it searches again from there."""
        alike = [
            other for other in self._open if other[0] == place[0] and self.sites[other[1]].unit == excess.site.unit
        ]
        nearest = min(alike, key=lambda other: abs(self.sites[other[1]].position - excess.peak.position))
        if nearest == place or self.log_e(place, excess.log_e) < 0 or self._open[nearest].set_aside:
            return place, excess
        self._open |= self._surveyed([nearest], hint=excess.shapes)
        again = self._open[nearest].excess
        return (nearest, again) if again and again.log_e > excess.log_e else (place, excess)

    def _take(self, place: Place, excess: Excess) -> None:
        """Add up the evidence for this peak, and make it a part of the background of the sites around it."""
        peak, sites = excess.peak, {other: self.sites[other[1]] for other in self._open}
        away = {other: abs(site.position - peak.position) / max(peak.width, site.unit) for other, site in sites.items()}
        away[place] = 0
        log_e = logsumexp([self.log_e(other, self._open[other].log_e) for other in away if away[other] < _SUMMED])
        self._open = {other: own for other, own in self._open.items() if away[other] >= _TAKEN}
        if any(is_same_peak(peak, found.excess.peak) for found in self._found):
            return
        others = excesses_of(self.first, place[0])
        stronger = [found.excess for found in self._found if found.excess.features & excess.features]
        flags = excess.flags | doubts_from_neighbours(excess, others, stronger)
        if any(ridge.explains(excess) for ridge in self._oblique_ridges):
            flags["moves_with_mass"] = MOVES
        self._found.append(Found(replace(excess, flags=flags), float(log_e)))
        self._open |= self._surveyed([other for other, own in self._open.items() if away[other] < REACH and own.excess])

    def _flagged(self) -> list[Found]:
        """Return the strongest excess that failed a check at each mass, unless it is the flank of a peak."""
        failed = [
            Found(one, self.log_e(place, one.log_e)) for place, own in self.first.items() for one in own.set_aside
        ]
        kept: list[Found] = []
        for one in sorted(failed, key=lambda found: -found.log_e):
            stronger = [found for found in self._found + kept if found.log_e > one.log_e]
            is_flank = any(is_same_peak(one.excess.peak, found.excess.peak, widths=4) for found in stronger)
            if one.log_e > 0 and not is_flank:
                kept.append(one)
        return kept[:MOST_PEAKS]
