"""Fit and check the scan's proposals in turn, from the strongest to the weakest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.searches.checks.beside_ridge import beside_ridge
from hepad.searches.checks.own_spectrum import is_over_a_dip
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.checks.table import flags_of, region_checks_of
from hepad.searches.checks.uneven_parts import Dip, uneven_parts
from hepad.searches.evidence.model import KnownPeak
from hepad.searches.evidence.scan import Proposal, Scan
from hepad.searches.regions.fit import RegionData, measure_proposed

MOST_REGIONS_FITTED = 60
_OF_MOVING_EDGES = {"moves_with_mass", "edge"}  # the flags that an edge gives as it passes through a region


class Judged(NamedTuple):
    """A region's fitted peak, its checks, and ln of its part of the scan's e-value."""

    excess: RegionExcess
    checks: tuple[Check, ...]
    log_e: float

    @property
    def has_passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def local_z(self) -> float:
        return self.excess.measurement.local_z

    @property
    def shows_a_dip(self) -> bool:
        """Whether the excess comes from a clear dip of the events outside the region."""
        has_failed = "own_spectrum" in flags_of(self.checks)
        return has_failed and self.log_e > 0 and is_over_a_dip(self.excess, thresholds.CLEAR_DIP)

    @property
    def dip(self) -> Dip:
        """That dip. One that is too sharp for the fit shows its strength in the scan."""
        return Dip(self.excess.peak, max(self.local_z, float(np.sqrt(2 * self.log_e))))

    @property
    def moves(self) -> bool:
        return "moves_with_mass" in flags_of(self.checks)


def judged_regions(scan: Scan, data: RegionData) -> list[Judged]:
    """Return the best region however weak it is, and then any others that noise would rarely give."""
    found = list(_in_turn(scan, data))
    ridges = [one.excess for one in found if one.moves]
    dips = [one for one in found if one.shows_a_dip]
    judged = []
    for one in found:
        places = [other.dip for other in dips if other is not one]
        last = beside_ridge(one.excess, ridges), uneven_parts(one.excess.peak, one.local_z, places)
        judged.append(one._replace(checks=(*one.checks, *last)))
    return judged


def _in_turn(scan: Scan, data: RegionData) -> Iterator[Judged]:
    earlier: list[Judged] = []
    least_log_e = -np.log(thresholds.LARGEST_MODELLED_P)
    while (proposal := scan.best()) is not None:
        if earlier and proposal.log_e < least_log_e:
            return
        if len(earlier) == MOST_REGIONS_FITTED:
            scan.abandoned.append(proposal.site)
            return
        if any(_was_fitted(proposal, one.excess) for one in earlier):
            scan.set_aside(proposal, proposal.site.position, proposal.site.unit)
            continue
        excess = _fitted(proposal, data, [one.excess for one in earlier if not one.moves])
        if excess is None:
            if proposal.log_e > least_log_e:
                scan.abandoned.append(proposal.site)
            scan.set_aside(proposal, proposal.site.position, proposal.site.unit)
            continue
        position, width = float(np.log(excess.peak.mass)), excess.peak.relative_width
        checks = region_checks_of(excess)
        if proposal.log_e > 0 and not flags_of(checks):
            scan.look_again_beside(proposal)
        judged = Judged(excess, checks, scan.evidence_for(proposal, position, width))
        yield judged
        if proposal.log_e < least_log_e:
            return
        earlier.append(judged)
        if judged.has_passed:
            bins = np.log(excess.scope.spectrum.centres)
            others = [float(np.log(peak.mass)) for peak in excess.clear_neighbours]
            scan.add_peak(proposal, KnownPeak(position, width, bins, excess.purity), others)
            continue
        # An edge that is followed needs no hiding, which would also hide any signal that it passes over.
        may_be_an_edge = flags_of(judged.checks).keys() & _OF_MOVING_EDGES and not proposal.selection.combinations
        if not (may_be_an_edge and scan.follow(proposal)):
            scan.set_aside(proposal, position, width)


def _was_fitted(proposal: Proposal, excess: RegionExcess) -> bool:
    is_near = abs(proposal.site.position - np.log(excess.peak.mass)) < proposal.site.unit
    return bool(is_near) and proposal.selection == excess.selection


def _fitted(proposal: Proposal, data: RegionData, earlier: Sequence[RegionExcess]) -> RegionExcess | None:
    mass = float(np.exp(proposal.site.position))
    start = Peak(mass=mass, width=mass * proposal.site.unit)
    is_inside = proposal.selection.contains(data.events)
    in_peak = np.abs(data.mass[is_inside] - start.mass) < start.width
    start = replace(start, events=in_peak.sum() / 2)
    scope = data.scope_of(proposal.selection, is_inside, start)
    if scope is None:
        return None
    measurement = measure_proposed(scope, start, is_notable=proposal.log_e > 0)
    return data.excess_of(proposal.selection, is_inside, scope, measurement, earlier)
