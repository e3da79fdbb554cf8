"""The check that a region's own spectrum has the peak.

A region's share of the events also peaks where the other events have a dip, as at a veto or between two triggers.
"""

from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.cells import Cells, nearest_edges
from hepad.fit.measurement import significance_of
from hepad.fit.rivals import contest_in
from hepad.fit.surroundings import Surroundings
from hepad.fit.windows import best_window
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.checks.rivals import odds_against

_EDGES = np.arange(-3, 3.1, 0.5)  # of the cells in which a dip is sought, in widths from the peak


def own_spectrum(excess: RegionExcess) -> Check:
    """The peak must keep a part of its significance on a background that knows nothing of the other events.

    That background is smooth, but for the steps and kinks that the region's spectrum needs even with the peak. A peak
    that steps explain as well keeps nothing, since the region may have a turn-on of its own. A smooth background can
    bend into a wide peak, so nothing is asked of a peak under which the other events clearly have no dip.
    """
    spectrum = replace(
        excess.scope.spectrum, reference=None, bends=1.0, slope=np.inf, dispersion=excess.plain_dispersion
    )
    scope = replace(excess.scope, spectrum=spectrum)
    peaks = [term for term in excess.measurement.others if not term.multiplies]
    least_share, least_dip = thresholds.OWN_SPECTRUM
    has_dip = is_over_a_dip(excess, least_dip)
    breaks, beats_steps = [], True
    if has_dip:
        contest = contest_in(Surroundings(scope, excess.peak, peaks))
        breaks = contest.peak.added_breaks
        beats_steps = contest.broken.score - contest.peak.score >= odds_against(excess)
    own_z = significance_of(best_window(scope, excess.peak, [*peaks, *breaks]).fit)[0] if beats_steps else 0.0
    return Check.at_least("own_spectrum", own_z / max(excess.measurement.local_z, 1), least_share if has_dip else 0)


def is_over_a_dip(excess: RegionExcess, share: float) -> bool:
    """Tell whether the other events dip under a peak by more than this share of its height, both in logarithms."""
    return bool(_depth_of_dip(excess) > share * np.log1p(excess.height))


def _depth_of_dip(excess: RegionExcess) -> float:
    """Return how far ln of the other events' density falls below any straight line between two cells around it."""
    spectrum, peak = excess.scope.spectrum, excess.peak
    ends = np.unique(nearest_edges(spectrum, np.log(peak.mass) + peak.relative_width * _EDGES))
    if len(ends) < len(_EDGES) / 2 or not spectrum.is_used[ends[0] : ends[-1]].all():
        return np.inf
    cells = Cells.between(spectrum, ends)
    place = np.log(cells.centres)
    counts = cells.summed(cells.exposure) + 1
    log_density = np.log(counts / cells.summed(cells.length))
    # The cells at the ends of a spectrum may hold few events, so the lines run one standard deviation below them.
    lower = log_density - counts**-0.5

    depth = 0.0
    for middle in np.flatnonzero(np.abs(cells.centres - peak.mass) < 1.5 * peak.width):
        first, last = np.meshgrid(np.arange(middle), np.arange(middle + 1, len(place)))
        along = (place[middle] - place[first]) / (place[last] - place[first])
        line = lower[first] + along * (lower[last] - lower[first])
        depth = max(depth, line.max(initial=-np.inf) - log_density[middle])
    return depth
