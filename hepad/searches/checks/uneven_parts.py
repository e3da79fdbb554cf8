"""The check of a peak against what the other regions have shown of the background."""

from collections.abc import Sequence
from typing import NamedTuple

from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.searches.checks.record import Check


class Dip(NamedTuple):
    """The place of a dip in a part of the events, and the significance of the excess that it makes in the others."""

    place: Peak
    z: float


def uneven_parts(peak: Peak, local_z: float, dips: Sequence[Dip]) -> Check:
    """It must far outshine any dip that a part of the events has nearby.

    Such a dip is a region's excess that failed `own_spectrum`. It shows that the events pass different triggers or
    vetoes, and the shoulders of the dip are true bumps, among all events and in the part that has it.
    """
    nearby = [dip.z for dip in dips if dip.place.separation(peak) < thresholds.OVERLAP]
    return Check.at_most("uneven_parts", max(nearby, default=0) / max(local_z, 1), thresholds.LEAST_OWN_SHARE)
