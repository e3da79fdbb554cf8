"""The local maxima of a curve, as `scipy.signal` defines them.

Importing that package loads all of `scipy.stats`, which takes longer than the whole fit of a small histogram.
"""

import numpy as np

from hepad.core.arrays import Floats, Ints


def find_peaks(curve: Floats, *, prominence: Floats | None = None, distance: int = 1) -> tuple[Ints, dict[str, Floats]]:
    """Return the places of the maxima, and their "prominences" if a least `prominence` is given for each place.

    Of maxima that are less than `distance` apart, the higher one stays. A flat top counts once, at its middle.

    >>> find_peaks(np.array([0.0, 3, 1, 2, 2, 2, 0]), prominence=np.ones(7))
    (array([1, 4]), {'prominences': array([3., 1.])})
    """
    tops = _apart(curve, _local_maxima(curve), distance)
    if prominence is None:
        return tops, {}
    # No base lies below the lowest point on its side. That rules out most maxima at once.
    lowest_before = np.fmin.accumulate(curve)
    lowest_after = np.fmin.accumulate(curve[::-1])[::-1]
    at_most = curve - np.maximum(lowest_before, lowest_after)
    tops = tops[at_most[tops] >= prominence[tops]]

    found = np.array([_prominence(curve, top) for top in tops])
    is_prominent = found >= prominence[tops]
    return tops[is_prominent], {"prominences": found[is_prominent]}


def peak_widths(curve: Floats, tops: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each maximum's width at half its prominence, that height, and the two places where it is crossed."""
    levels, lower, upper = np.empty((3, len(tops)))
    for k, top in enumerate(tops):
        levels[k] = curve[top] - _prominence(curve, top) / 2
        before, before_share = _crossing(curve[top::-1], levels[k])
        after, after_share = _crossing(curve[top:], levels[k])
        lower[k] = top - before + before_share
        upper[k] = top + after - after_share
    return upper - lower, levels, lower, upper


def _local_maxima(curve: Floats) -> Ints:
    starts = 1 + np.flatnonzero(curve[1:] != curve[:-1])  # of the runs of equal values, but for the first run
    first, last = starts[:-1], starts[1:] - 1
    is_top = (curve[first - 1] < curve[first]) & (curve[last + 1] < curve[last])
    return (first[is_top] + last[is_top]) // 2


def _apart(curve: Floats, tops: Ints, distance: int) -> Ints:
    if distance <= 1:
        return tops
    is_kept = np.ones(len(tops), bool)
    for k in np.argsort(curve[tops])[::-1]:
        if is_kept[k]:
            is_kept &= np.abs(tops - tops[k]) >= distance
            is_kept[k] = True
    return tops[is_kept]


def _prominence(curve: Floats, top: int) -> float:
    """Return how far a maximum stands above the higher of its two bases."""
    return curve[top] - max(_base(curve[top::-1]), _base(curve[top:]))


def _base(side: Floats) -> float:
    """Return the lowest point of a side, which starts at a maximum, before the curve rises above that maximum."""
    is_below = np.logical_and.accumulate(side <= side[0])
    return side[is_below].min()


def _crossing(side: Floats, level: float) -> tuple[int, float]:
    """Return the steps along a side to its first point at or below a level, and the share of a step that is too far."""
    steps = int(np.argmax(side <= level))
    if side[steps] == level:
        return steps, 0.0
    return steps, (level - side[steps]) / (side[steps - 1] - side[steps])
