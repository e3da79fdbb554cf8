"""The check of a joint peak against the outcome of each channel's own checks."""

from collections.abc import Sequence

from hepad.fit import thresholds
from hepad.searches.checks.record import Check


def flagged_channels(channels: Sequence[tuple[float, bool]]) -> Check:
    """The channels in which the peak fails a check must not hold most of its Z².

    `channels` has each one's local Z, and whether it is flagged there. A trigger's turn-on belongs to one era, and
    shows best in that era's spectrum. But of several channels with a true peak, one may fail a check by chance.
    """
    total = sum(max(z, 0) ** 2 for z, _ in channels)
    flagged = sum(max(z, 0) ** 2 for z, is_flagged in channels if is_flagged)
    return Check.at_most("flagged_channels", flagged / max(total, 1e-9), thresholds.LEAST_OWN_SHARE)
