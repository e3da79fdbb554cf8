"""The checks that set the peak against another explanation of the same counts. A value is a difference of scores."""

from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import is_exhausted
from hepad.fit.neighbours import overlap
from hepad.fit.surroundings import Explanation
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess

_NARROWEST_IN_ODDS = 1 / 3  # of a turn-on's width; no narrower peak is given better odds


def odds_against(excess: Excess) -> float:
    """Return what a peak must win by for its width alone. Triggers and cuts make wide bumps more often than narrow."""
    turn_on_width, per_factor = thresholds.EDGE_ODDS
    return per_factor * float(np.log(max(excess.peak.relative_width / turn_on_width, _NARROWEST_IN_ODDS)))


def edge(excess: Excess) -> Check:
    """The peak must beat the best one or two steps, kinks or thresholds. A wide one must do so by more."""
    contest = excess.contest
    least = odds_against(excess)
    if isinstance(excess, RegionExcess):
        least = min(least, 0)  # a turn-on leaves a bump in a falling spectrum, but only a step in a transfer factor
    if contest.removed or any(overlap(excess.peak, term) for term in contest.peak.added_breaks):
        least = max(least, 0)  # the background has a structure here anyway, so narrowness is no argument
    return Check.at_least("edge", contest.broken.score - contest.peak.score, least)


def on_edge(excess: Excess) -> Check:
    """The peak must keep its events once the background has all breaks that the data ask for, and outdo their bend."""
    peak, contest = excess.peak, excess.contest
    shares = [1.0]
    if contest.peak.added:
        shares.append(contest.peak.fit.peaks[0].events / max(peak.events, 1e-9))
    masses = peak.mass + peak.width * np.array([-1.0, 0, 1])
    for term in excess.measurement.others:
        if term.multiplies:
            bend = abs(np.diff(term.curve(masses), 2)[0])
            shares.append(np.log1p(excess.height) / max(bend, 1e-9))
    return Check.at_least("on_edge", min(shares), thresholds.LEAST_OWN_SHARE)


def broad(excess: Excess) -> Check:
    """The peak must not lose to a more flexible background. A wide one must beat that, also in the narrowest window.

    It must beat every rival decisively if it is far wider than another peak, or if its own background is hardly smooth.
    """
    contest = excess.contest
    lead = contest.smooth.score - excess.surroundings.with_peak.score
    least = -thresholds.FREEDOM_COST
    if excess.peak.relative_width > thresholds.EDGE_ODDS[0]:
        close_up = replace(excess.surroundings, is_close_up=True)
        lead = min(lead, close_up.without_peak.score - close_up.with_peak.score)
        least = odds_against(excess)
    narrowest = min((peak.relative_width for peak in excess.clear_neighbours), default=np.inf)
    if excess.peak.relative_width > thresholds.WIDTH_RATIO * narrowest or is_exhausted(excess.measurement.fit):
        lead = min(lead, contest.broken.score - contest.peak.score)
        least = thresholds.DECISIVE
    return Check.at_least("broad", lead, least)


def rival_of(excess: Excess, check: Check) -> Explanation | None:
    """Return the other explanation that a check has weighed, if it has one."""
    contest = excess.contest
    best_without_peak = min(contest.smooth, contest.broken, key=lambda explanation: explanation.score)
    return {"edge": contest.broken, "on_edge": contest.peak, "broad": best_without_peak}.get(check.name)
