"""The check for a cluster, ridge or edge of the background that passes through a region as the mass grows.

That truly makes a peak in the region. But the structure goes on: at a lower and at a higher mass it makes a like peak,
an echo, in a box beside the region. A particle has no echoes.
"""

import numpy as np
from scipy.special import logsumexp, ndtr, xlogy

from hepad.core.arrays import Array, Floats, Mask
from hepad.fit import thresholds
from hepad.fit.neighbours import overlap
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.selection import Region

_SLICES = thresholds.OVERLAP * np.arange(-2, 3)  # the middles of five slices of mass, in widths of the peak
_OWN = 2  # the slice of the peak itself
_BOXES = 600  # that are drawn
_FAR = 1e9  # standard deviations; a float32 holds it


def moves_with_mass(excess: RegionExcess) -> Check | None:
    """The odds for an echo must be low on one side, and not decisive on the other, as where a ridge slows down.

    The value is the logarithm of the lower odds, or by how much that of the higher ones is more than decisive. A second
    particle in the region looks like an echo on its side, so that side is not decisive. Nor is either side of a peak so
    wide that the background's own features change from one slice to the next.
    """
    peak = excess.peak
    distance = (np.log(excess.events.mass.clip(1e-300)) - np.log(peak.mass)) / peak.relative_width
    ends = np.searchsorted(distance, [_SLICES - 1, _SLICES + 1]).T
    slices = [np.arange(start, stop) for start, stop in ends]
    slices = [rows[~excess.is_inside[rows]] for rows in slices]
    totals = np.array([len(rows) for rows in slices], float)
    share_of_peak = excess.counts.sum() * (ndtr(1) - ndtr(-1)) / max(totals[_OWN], 1)
    sides = [side for side in (-1, 1) if totals[_OWN + side]]

    neighbours = [other for other in excess.clear_neighbours if overlap(other, peak)]
    taken = {np.sign(other.mass - peak.mass) for other in neighbours}
    if thresholds.OVERLAP * peak.relative_width > thresholds.DRIFT_LENGTH:
        taken = set(sides)

    log_odds = []
    for box in excess.selection.boxes:
        hits = _hits_in_other_boxes(excess, box, distance, slices)
        if hits is not None and sides:
            by_side = {side: _log_odds_of_echo(hits, totals, side, share_of_peak) for side in sides}
            log_odds.append(min(by_side.values()))
            log_odds += [value - thresholds.DECISIVE / 2 for side, value in by_side.items() if side not in taken]
    return Check.at_most("moves_with_mass", max(log_odds), thresholds.ECHO_ODDS) if log_odds else None


def _hits_in_other_boxes(excess: RegionExcess, box: Region, distance: Floats, slices: list[Array]) -> Floats | None:
    """Count the rows of each slice in random copies of a box. Return None if it has no column that can move."""
    columns = {name: excess.selection.column(excess.events, name) for name in box}
    in_peak = excess.selection.in_box(excess.events, box) & (np.abs(distance) < 2)
    names = [name for name, values in columns.items() if np.isfinite(values[in_peak]).any()]
    if not names:
        return None
    fixed = excess.selection.in_box(excess.events, {name: box[name] for name in box if name not in names})

    # From here on, each column is measured from the middle of the peak's events, in their standard deviations.
    X = np.column_stack([columns[name] for name in names])
    in_peak &= np.isfinite(X).all(axis=1)
    if not in_peak.any():
        return None
    middle = X[in_peak].mean(axis=0)
    spread = np.array([_spread_of(column[in_peak], column) for column in X.T])
    X = ((X - middle) / spread).clip(-_FAR / 2, _FAR / 2)
    limits = np.array([box[name] for name in names], float).T
    low, high = ((np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits) - middle) / spread).clip(-_FAR, _FAR)
    slopes = (distance[in_peak] - distance[in_peak].mean()) @ X[in_peak]
    shifts, stretches = _drawn_boxes(slopes)

    hits = np.zeros((len(slices), len(shifts)))
    for k, rows in enumerate(slices):
        values = np.ascontiguousarray(X[rows[fixed[rows]]].T, np.float32)
        hits[k] = _counted(values, shifts + low * stretches, shifts + high * stretches)
    return hits


def _spread_of(own: Floats, everything: Floats) -> float:
    """Return the standard deviation of a peak's values. One whole number stands for all values that round to it."""
    if np.ptp(own) > 0:
        return float(own.std())
    distances = np.abs(everything[np.isfinite(everything) & (everything != own[0])] - own[0])
    return float(distances.min()) / np.sqrt(12) if len(distances) else 1.0


def _drawn_boxes(slopes: Floats) -> tuple[Floats, Floats]:
    """Return each box's shift and stretch by column. Half move along one column, and half along the `slopes`.

    The events of a moving cluster enter the region on one side and leave on the other, so their slopes show its way.
    """
    rng = np.random.default_rng(0)
    shape = (_BOXES // 2, len(slopes))
    along_one = np.eye(len(slopes))[rng.integers(len(slopes), size=shape[0])]
    along_slopes = slopes / (np.linalg.norm(slopes) + 1e-30) + rng.normal(0, 0.3 / np.sqrt(len(slopes)), shape)
    directions = np.r_[along_one, along_slopes] * rng.choice([-1, 1], (_BOXES, 1))
    shortest, longest = thresholds.ECHO_SHIFTS
    lengths = shortest * (longest / shortest) ** rng.random((_BOXES, 1))
    shifts = lengths * directions
    # A structure that speeds up is smeared along its way.
    stretches = 1 + rng.choice([0, 0.25], (_BOXES, 1)) * np.abs(shifts)
    return shifts, stretches


def _counted(values: Array, lows: Floats, highs: Floats) -> list[int]:
    """Count the rows in each box. `values` has a row for each column."""
    counts = []
    for low, high in zip(lows.astype(np.float32), highs.astype(np.float32), strict=True):
        is_inside: Mask = ((values >= low[:, None]) & (values <= high[:, None])).all(axis=0)
        counts.append(int(np.count_nonzero(is_inside)))
    return counts


def _log_odds_of_echo(hits: Floats, totals: Floats, side: int, share_of_peak: float) -> float:
    """Return ln of the likelihood ratio for an echo in the next slice on one side, averaged over the boxes.

    The background is the mean share of the two slices around that one. With `off` events as precise as that mean and
    τ times the background, this is a count against a control region (Li and Ma, ApJ 272 (1983) 317).
    """
    echo = _OWN + side
    flanks = [k for k in (_OWN, _OWN + 2 * side) if totals[k] > thresholds.LEAST_EVENTS]
    if not flanks:
        return 0.0
    factors = totals[echo] / totals[flanks] / len(flanks)
    tau = totals[echo] / (factors**2 @ totals[flanks])
    on, off = hits[echo], tau * (factors @ hits[flanks])

    def log_likelihood(signal: float) -> Floats:
        half = (on + off) / (1 + tau) - signal
        background = (half + np.sqrt(half**2 + 4 * off * signal / (1 + tau))) / 2
        return xlogy(on, background + signal) + xlogy(off, background) - (1 + tau) * background - signal

    signals = share_of_peak * totals[echo] * np.array([thresholds.LEAST_OWN_SHARE, 1])
    log_ratios = np.array([log_likelihood(signal) - log_likelihood(0) for signal in signals])
    return float(logsumexp(log_ratios) - np.log(log_ratios.size))
