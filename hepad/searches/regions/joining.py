"""One list of candidates, from those among all events and those in regions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.neighbours import overlap
from hepad.fit.peak import Peak
from hepad.searches.candidate import Candidate
from hepad.searches.checks.record import Check
from hepad.searches.checks.table import flags_of
from hepad.searches.checks.uneven_parts import Dip, uneven_parts

_DISCOVERY = 5.0


def joined(
    inclusive: Sequence[Candidate], in_regions: Sequence[Candidate], searched: Window, dips: Sequence[Dip] | None
) -> list[Candidate]:
    """Return one candidate for each particle in the `searched` range.

    A candidate is left out if a more significant one lies at its mass, unless it is trusted and that one is not. The
    spectrum counts all of a peak's events, so its candidate stays if it measures the mass better, and gains the region.
    `dips` are those that the regions have shown, or None if none were searched.
    """
    if dips is not None:
        inclusive = [_beside_dips(one, dips) for one in inclusive]
    edges = [one for one in in_regions if "edge" in one.flags]
    inclusive = [_beside_edges(one, edges) for one in inclusive]
    sought = [one for one in in_regions if searched.low <= one.mass < searched.high]
    listed: list[Candidate] = []
    for one in sorted([*inclusive, *sought], key=lambda candidate: candidate.log_p):
        same = next((k for k, other in enumerate(listed) if _hides(other, one)), None)
        if same is None:
            listed.append(one)
        elif one.trusted and one.log_p < np.log(thresholds.LARGEST_MODELLED_P):
            listed[same] = _merged(listed[same], one)
    return listed


def _merged(stronger: Candidate, weaker: Candidate) -> Candidate:
    """Choose between two trusted candidates for one particle."""
    if (stronger.region and weaker.region) or stronger.category != weaker.category:
        return stronger
    among_all, in_region = (weaker, stronger) if stronger.region else (stronger, weaker)
    is_more_precise = (among_all.mass_error or 0) <= (in_region.mass_error or 0)
    if among_all is stronger or (among_all.global_z >= _DISCOVERY and is_more_precise):
        cuts = {name: getattr(in_region, name) for name in ("region", "other_region", "combinations")}
        return replace(among_all, **cuts)
    return in_region


def _beside_dips(candidate: Candidate, dips: Sequence[Dip]) -> Candidate:
    """Add the check of a peak among all events that needs the regions."""
    check = uneven_parts(Peak(mass=candidate.mass, width=candidate.width), candidate.local_z or 0, dips)
    return replace(candidate, checks=(*candidate.checks, check), flags=candidate.flags | flags_of([check]))


def _beside_edges(candidate: Candidate, edges: Sequence[Candidate]) -> Candidate:
    """A narrow peak may lose a little to a step, but not where a region has shown that the background has one."""
    peak = Peak(mass=candidate.mass, width=candidate.width)
    stronger = [Peak(mass=one.mass, width=one.width) for one in edges if one.log_p < candidate.log_p]
    if not any(overlap(peak, other) for other in stronger):
        return candidate
    checks = [
        Check.at_least("edge", check.value, max(check.threshold, 0)) if check.name == "edge" else check
        for check in candidate.checks
    ]
    return replace(candidate, checks=tuple(checks), flags=flags_of(checks) | candidate.flags)


def _hides(stronger: Candidate, weaker: Candidate) -> bool:
    """The fit of the spectrum has already told its own peaks apart."""
    if not (stronger.region or weaker.region) or (weaker.trusted and not stronger.trusted):
        return False
    narrower, wider = sorted((stronger.width, weaker.width))
    if stronger.trusted:
        is_alike = wider < thresholds.WIDTH_RATIO * narrower or not weaker.trusted
    else:  # a structure that was flagged must not hide another kind of excess on it
        is_alike = wider < 2 * narrower
    return is_alike and abs(stronger.mass - weaker.mass) < thresholds.SAME_PEAK * min(wider, 2 * narrower)
