"""One list of candidates, from those among all events and those in regions."""

from collections.abc import Sequence
from dataclasses import replace

from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.searches.candidate import Candidate
from hepad.searches.checks.table import flags_of
from hepad.searches.checks.uneven_parts import uneven_parts

_SAME = 1.5  # widths
_DISCOVERY = 5.0


def joined(inclusive: Sequence[Candidate], in_regions: Sequence[Candidate]) -> list[Candidate]:
    """Return one candidate for each particle.

    A candidate is left out if a more significant one lies at its mass, unless it is trusted and that one is not. The
    spectrum counts all of a peak's events, so its candidate stays if it measures the mass better, and gains the region.
    """
    listed: list[Candidate] = []
    for one in sorted([*inclusive, *in_regions], key=lambda candidate: candidate.log_p):
        same = [k for k, other in enumerate(listed) if _hides(other, one)]
        if not same:
            listed.append(one)
            continue
        in_region, among_all = sorted((listed[same[0]], one), key=lambda candidate: not candidate.region)
        are_both_trusted = in_region.trusted and among_all.trusted
        if are_both_trusted and not among_all.region and _is_better_measured(among_all, in_region, listed[same[0]]):
            cuts = {name: getattr(in_region, name) for name in ("region", "other_region", "combinations")}
            listed[same[0]] = replace(among_all, **cuts)
    dips = [one for one in in_regions if "own_spectrum" in one.flags and one.log_p < 0]
    return [one if one.region or not in_regions else _beside_dips(one, dips) for one in listed]


def _beside_dips(candidate: Candidate, dips: Sequence[Candidate]) -> Candidate:
    """Add the check of a peak among all events that needs the regions."""
    places = [(Peak(mass=one.mass, width=one.width), one.local_z or 0) for one in dips]
    check = uneven_parts(Peak(mass=candidate.mass, width=candidate.width), candidate.local_z or 0, places)
    return replace(candidate, checks=(*candidate.checks, check), flags=candidate.flags | flags_of([check]))


def _hides(stronger: Candidate, weaker: Candidate) -> bool:
    """The fit of the spectrum has already told its own peaks apart."""
    if not (stronger.region or weaker.region) or (weaker.trusted and not stronger.trusted):
        return False
    narrower, wider = sorted((stronger.width, weaker.width))
    is_alike = wider < thresholds.WIDTH_RATIO * narrower or not weaker.trusted
    return is_alike and abs(stronger.mass - weaker.mass) < _SAME * min(wider, 2 * narrower)


def _is_better_measured(among_all: Candidate, in_region: Candidate, stronger: Candidate) -> bool:
    is_clear = among_all is stronger or among_all.global_z >= _DISCOVERY
    return is_clear and (among_all.mass_error or 0) <= (in_region.mass_error or 0)
