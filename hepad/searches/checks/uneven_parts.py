"""The check of a peak among all events against what the regions have shown of the background."""

from collections.abc import Sequence

from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.searches.checks.record import Check


def uneven_parts(peak: Peak, local_z: float, dips: Sequence[tuple[Peak, float]]) -> Check:
    """It must far outshine any dip that a part of the events has nearby. `dips` gives each one's place and local Z.

    Such a dip is a region's excess that failed `own_spectrum`. It shows that the events pass different triggers or
    vetoes, and the sum of their turn-ons can be too rough for any rival of the peak.
    """
    nearby = [z for dip, z in dips if dip.separation(peak) < thresholds.OVERLAP]
    return Check.at_most("uneven_parts", max(nearby, default=0) / max(local_z, 1), thresholds.LEAST_OWN_SHARE)
