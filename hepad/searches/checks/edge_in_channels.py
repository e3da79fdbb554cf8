"""The check of a joint peak against a step that its channels share."""

from collections.abc import Sequence

from hepad.fit import thresholds
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.rivals import odds_against


def edge_in_channels(excesses: Sequence[Excess], *, is_step_known: bool) -> Check:
    """The peak's leads over steps, kinks and thresholds, added over the channels, must not be negative.

    By chance a step looks like a peak in one channel, and then the others must outvote it. If the sum of the channels
    has shown a step there, the peak must win clearly.
    """
    filled = [excess for excess in excesses if excess.scope.spectrum.counts.any()]
    lead = sum(excess.contest.broken.score - excess.contest.peak.score for excess in filled)
    least = thresholds.FREEDOM_COST if is_step_known else min(odds_against(excesses[0]), 0)
    return Check.at_least("edge_in_channels", lead, least)
