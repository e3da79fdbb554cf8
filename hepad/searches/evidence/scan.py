"""The scan of all sites and feature sets. It proposes its best region, and is then told what became of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from hepad.core import provenance
from hepad.core.arrays import Ints, Mask
from hepad.fit import thresholds
from hepad.searches.evidence.boxes import best_box
from hepad.searches.evidence.model import KnownPeak
from hepad.searches.evidence.portfolio import Mapper, Place, further_samples, sites_around
from hepad.searches.evidence.sites import REACH, Site
from hepad.searches.evidence.survey import Sample, Survey, survey
from hepad.searches.evidence.unions import sides_of
from hepad.searches.selection import Region, Selection, within

_SUMMED, _TAKEN, _SET_ASIDE = thresholds.REACHES_IN_SCAN


class Proposal(NamedTuple):
    """A region with an excess at a site. `log_e` is that place's part of the whole scan's e-value."""

    place: Place
    site: Site
    selection: Selection
    log_e: float


class Scan:
    """Making it scans every site.

    Parameters
    ----------
    samples, sites
        The feature sets, and the places along the mass.
    inclusive
        The clear peaks among all events.
    seed
        Whole numbers from which all random choices derive.
    mapper
        Runs a function on a list of tasks, and may use threads.

    Attributes
    ----------
    first_log_e
        Each place's part of the e-value, before any peak was found.
    abandoned
        The sites that still had an excess after several of their regions were flagged, or that could not be fitted.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        sites: Sequence[Site],
        inclusive: Sequence[KnownPeak],
        seed: tuple[int, ...],
        mapper: Mapper,
    ) -> None:
        self.samples, self.sites = list(samples), sites
        self._inclusive, self._seed, self._mapper = inclusive, seed, mapper
        self._peaks: list[KnownPeak] = []
        self._set_aside: dict[int, list[Selection]] = defaultdict(list)
        self._round = 0
        self._followed: dict[float, set[str]] = {site.unit: set() for site in sites}
        self.abandoned: list[Site] = []
        # The places that may still propose a region. A union has a survey for each of its sides.
        self._open: dict[Place, list[Survey]] = {}
        self._outdated: set[Place] = set()

        self._scan([(sample, site) for site in range(len(sites)) for sample in range(len(samples))])
        boxes = {place: surveys[0] for place, surveys in self._open.items() if not sites[place[1]].is_wide}
        places = []
        for further in further_samples(samples, sites, boxes, self._survey, mapper):
            places += [(len(self.samples), site) for site in sorted(further.sites)]
            self.samples.append(further.sample)
        self._scan(places)
        self._follow_at_wide_sites()
        self.first_log_e = {place: self._log_e(place) for place in self._open}

    def best(self) -> Proposal | None:
        """Propose the region with the most evidence, however weak that is. Return None if no place is left."""
        while self._open:
            place = max(self._open, key=self._log_e)
            site = self.sites[place[1]]
            if len(self._set_aside[place[1]]) >= thresholds.MOST_SET_ASIDE:
                if self._log_e(place) > 0 and self._excess_remains(place):
                    self.abandoned.append(site)
                self._close([place])
            elif place in self._outdated:
                self._scan([other for other in self._outdated if other == place or self._log_e(other) > 0])
            elif all((selection := self._selection(place)).boxes):
                return Proposal(place, site, selection, self._log_e(place))
            else:  # a peak among all events is for the search of the spectrum to find
                self._close([place])
        return None

    def look_again_beside(self, proposal: Proposal) -> None:
        """The sites beside a proposal may have missed its region, so let them start from there."""
        if not self.samples[proposal.place[0]].split:
            beside = [(proposal.place[0], site) for site in sites_around(self.sites, proposal.place[1], _SUMMED)]
            hint = self._open[proposal.place][0].shapes
            self._scan([place for place in beside if place in self._open], hint)

    def evidence_for(self, proposal: Proposal, position: float, width: float) -> float:
        """Return ln of the part of the e-value that belongs to a proposal's fitted peak."""
        places = {proposal.place, *self._places_near(position, width, _SUMMED)} - self._outdated
        return float(logsumexp([self._log_e(place) for place in sorted(places)]))

    def add_peak(self, proposal: Proposal, peak: KnownPeak, others: Sequence[float]) -> None:
        """Make a peak a part of the background of the sites around it.

        `others` are the positions of further peaks in its region. It may have hidden them, so their sites look again.
        """
        self._round += 1
        self._peaks.append(peak)
        hint = self._open[proposal.place][0].shapes
        self._outdated.update(self._places_near(peak.position, peak.width, REACH))
        self._close([proposal.place, *self._places_near(peak.position, peak.width, _TAKEN)])
        near_others = {place for position in others for place in self._places_near(position, peak.width, _TAKEN)}
        self._scan([place for place in near_others if place[0] == proposal.place[0]], hint)

    def set_aside(self, proposal: Proposal, position: float, width: float) -> None:
        """Go on without a flagged region near its mass, so that its structure cannot hide a peak elsewhere."""
        self._round += 1
        near = self._places_near(position, width, _SET_ASIDE)
        places = [proposal.place, *(place for place in near if self.sites[place[1]].unit >= proposal.site.unit)]
        # A combination or a union would only show the same structure from another side.
        self._close([place for place in places if not self.samples[place[0]].is_plain])
        # The boxes were not drawn to a combination's structure, and a signal in one may lie within its region.
        if not proposal.selection.combinations:
            for site in {site for _, site in places}:
                self._set_aside[site].append(proposal.selection)
            self._outdated.update(place for place in places if place in self._open)

    def follow(self, proposal: Proposal) -> bool:
        """Count only those excesses that also show where a region's features move with their own quantiles.

        That holds for peaks as wide as the proposal's, and for wider ones. Tell whether this changes anything.
        """
        features = proposal.selection.features
        units = [unit for unit, names in self._followed.items() if unit >= proposal.site.unit and features - names]
        for unit in units:
            self._followed[unit] |= features
        self._outdated.update(place for place in self._open if self.sites[place[1]].unit in units)
        return bool(units)

    def _follow_at_wide_sites(self) -> None:
        """Features that grow with the mass make wide bumps in any fixed region, so those must show in both frames."""
        wide = [place for place in self._open if self.sites[place[1]].is_wide]
        for sample, site in wide:
            self._followed[self.sites[site].unit].update(self.samples[sample].data.names)
        self._scan([place for place in wide if self._log_e(place) > 0])

    def _log_e(self, place: Place) -> float:
        log_share = np.log(self.sites[place[1]].share) + self.samples[place[0]].log_share
        return float(log_share + sum(one.log_e for one in self._open[place]))

    def _excess_remains(self, place: Place) -> bool:
        if place in self._outdated:
            self._scan([place])
        return self._log_e(place) > 0

    def _places_near(self, position: float, width: float, widths: float) -> list[Place]:
        """Return the open places within so many widths of a peak, but none for peaks that are far narrower."""
        places = []
        for place in self._open:
            site = self.sites[place[1]]
            is_near = abs(site.position - position) < widths * max(width, site.unit)
            if is_near and thresholds.WIDTH_RATIO * site.unit > width:
                places.append(place)
        return places

    def _close(self, places: Sequence[Place]) -> None:
        for place in places:
            self._open.pop(place, None)
            self._outdated.discard(place)

    def _scan(self, places: Sequence[Place], hint: Ints | None = None) -> None:
        def surveys_of(place: Place) -> list[Survey | None]:
            sample = self.samples[place[0]]
            if sample.split is None:
                return [self._survey(place, None, hint)]
            events = sample.data.between(*self.sites[place[1]].used)
            is_below = within(events.X[:, sample.split.feature], (None, sample.split.cut))
            below = self._survey(place, is_below, sample.split.below)
            return [below, self._survey(place, ~is_below, sample.split.above)]

        places = sorted(places)
        for place, surveys in zip(places, self._mapper(surveys_of, places), strict=True):
            self._outdated.discard(place)
            if None not in surveys:
                self._open[place] = surveys

    def _survey(self, place: Place, is_shown: Mask | None = None, hint: Ints | None = None) -> Survey | None:
        """Scan one place. It has its own random numbers in each round, whichever thread runs it."""
        sample, site = self.samples[place[0]], self.sites[place[1]]
        key = [self._seed, sample.data.names, place[1], self._round, hint, is_shown is None]
        rng = np.random.default_rng(int(provenance.digest(key)[:12], 16))
        events = sample.data.between(*site.used)
        is_shown = np.ones(len(events), bool) if is_shown is None else is_shown.copy()
        for selection in self._set_aside.get(place[1], []):
            if selection.features <= set(events.names):
                is_shown &= ~selection.contains(events)
        followed = self._followed[site.unit]
        return survey(sample, site, rng, known=self._known(site), is_shown=is_shown, followed=followed, hint=hint)

    def _known(self, site: Site) -> list[KnownPeak]:
        """A site at a peak among all events seeks that peak's own region, and does not count it as background."""
        elsewhere = [peak for peak in self._inclusive if abs(site.position - peak.position) > site.unit + peak.width]
        return [*elsewhere, *self._peaks]

    def _selection(self, place: Place) -> Selection:
        sample, site = self.samples[place[0]], self.sites[place[1]]
        sides: list[Region] = sides_of(sample) if sample.split else [{}]
        strongest_first = sorted(zip(self._open[place], sides, strict=True), key=lambda pair: -pair[0].log_e)
        boxes = tuple(best_box(sample, site, found, self._known(site), side) for found, side in strongest_first)
        sums = {name: weights for name, weights in sample.sums.items() if any(name in box for box in boxes)}
        return Selection(boxes, sums)
