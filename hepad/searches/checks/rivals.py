"""The checks that set the peak against another explanation of the same counts. A value is a difference of scores."""

import numpy as np

from hepad.fit import thresholds
from hepad.fit.surroundings import Explanation
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check

_NARROWEST_IN_ODDS = 1 / 3  # of a turn-on's width; no narrower peak is given better odds


def edge(excess: Excess) -> Check:
    """The peak must beat the best one or two steps, kinks or thresholds. A wide one must do so by more."""
    contest = excess.contest
    turn_on_width, per_factor = thresholds.EDGE_ODDS
    least = per_factor * np.log(max(excess.peak.relative_width / turn_on_width, _NARROWEST_IN_ODDS))
    if contest.peak.added:
        least = max(least, 0)  # there is a break anyway, so the question is only whether a peak is there too
    return Check.at_least("edge", contest.broken.score - contest.peak.score, least)


def on_edge(excess: Excess) -> Check:
    """The peak must keep its events once the background has the breaks that the data ask for."""
    kept = excess.contest.peak.fit.peaks[0].events / max(excess.peak.events, 1e-9)
    return Check.at_least("on_edge", kept if excess.contest.peak.added else 1.0, thresholds.LEAST_OWN_SHARE)


def broad(excess: Excess) -> Check:
    """The peak must not lose to a more flexible background. One far wider than another peak must beat every rival."""
    contest = excess.contest
    lead = contest.smooth.score - excess.surroundings.with_peak.score
    narrowest = min((peak.relative_width for peak in excess.other_peaks), default=np.inf)
    if excess.peak.relative_width < thresholds.WIDTH_RATIO * narrowest:
        return Check.at_least("broad", lead, -thresholds.FREEDOM_COST)
    return Check.at_least("broad", min(lead, contest.broken.score - contest.peak.score), thresholds.DECISIVE)


def rival_of(excess: Excess, check: Check) -> Explanation | None:
    """Return the other explanation that a check has weighed, if it has one."""
    contest = excess.contest
    best_without_peak = min(contest.smooth, contest.broken, key=lambda explanation: explanation.score)
    return {"edge": contest.broken, "on_edge": contest.peak, "broad": best_without_peak}.get(check.name)
