"""Tests of an excess against those at other masses: is it a peak of its own?"""

from collections.abc import Sequence

from hepad.learners.bumps.fine_shapes import likeness
from hepad.searches.evidence.fit import Peak
from hepad.searches.evidence.survey import ALIKE, MOVES, Excess

_OWN = 1.2  # units between a site and a peak that it has fitted freely
_LINK = (0.6, 3.2)  # units between successive excesses of a ridge
_COMPARABLE = 0.25  # as a ratio of ln E
_AS_STRONG = 0.7  # the same
_MUCH_STRONGER = 1.5  # the same
_CORE, _BESIDE, _TAIL = 2.5, 4.0, 8.0  # widths


def is_same_peak(one: Peak, other: Peak, widths: float = 1.5) -> bool:
    """Tell whether two peaks are too close to be told apart."""
    return abs(one.position - other.position) < widths * max(one.width, other.width)


def doubts_from_neighbours(excess: Excess, others: Sequence[Excess], stronger: Sequence[Excess]) -> dict[str, str]:
    """Return the flags of an excess, given those of all sites and the `stronger` peaks that are already found."""
    if _length_of_chain(excess, others) >= 3 or any(_is_beside_ridge(excess, other) for other in others):
        return {"moves_with_mass": MOVES}
    if failed := next((other for other in others if _is_flank_of(excess, other)), None):
        return dict(failed.flags)
    for peak in stronger:
        if _may_be_alike(peak, excess) and is_same_peak(excess.peak, peak.peak, _TAIL):
            if "moves_with_mass" in peak.flags:
                return {"moves_with_mass": MOVES}
            if excess.log_e < _COMPARABLE * peak.log_e:
                return {"tail_of_peak": "a far stronger peak nearby has like features, so this excess may be its tail"}
    return {}


def _may_be_alike(one: Excess, other: Excess) -> bool:
    """Tell whether two regions may overlap. Only single boxes along the same axes can be told not to."""
    if one.sums or other.sums or one.other_region or other.other_region:
        return True
    return one.shapes.shape == other.shapes.shape and likeness(one.shapes, other.shapes) > ALIKE


def _is_beside_ridge(excess: Excess, other: Excess) -> bool:
    """Tell whether the other is a ridge nearby that no frame holds still, and which has all the excess's features.

    Such a ridge gives an excess wherever a region meets it, and not each of those is recognised on its own.
    """
    return (
        "moves_with_mass" in other.flags
        and other.log_e > _AS_STRONG * excess.log_e
        and excess.region.keys() <= other.region.keys()
        and is_same_peak(excess.peak, other.peak, _TAIL)
    )


def _is_flank_of(excess: Excess, other: Excess) -> bool:
    """Tell whether the other is a much stronger excess next to it that failed a check, in nested features."""
    return (
        bool(other.flags)
        and other.log_e > _MUCH_STRONGER * excess.log_e
        and (excess.features <= other.features or other.features <= excess.features)
        and is_same_peak(excess.peak, other.peak, _BESIDE)
    )


def _length_of_chain(excess: Excess, others: Sequence[Excess]) -> int:
    """Count the excesses that follow each other closely, this one included.

    The sites around a real peak all fit it at one mass. Each site on a ridge finds a peak at its own mass.
    """
    unit, length = excess.site.unit, 1
    positions = [
        other.peak.position
        for other in others
        if other.site.unit == unit
        and other.log_e > _COMPARABLE * excess.log_e
        and abs(other.peak.position - other.site.position) < _OWN * unit
        and not (other.is_slice and abs(other.peak.position - excess.peak.position) < _CORE * excess.peak.width)
    ]
    for side in (-1, 1):
        here = excess.peak.position
        while ahead := [other for other in positions if _LINK[0] < side * (other - here) / unit < _LINK[1]]:
            here, length = side * max(side * other for other in ahead), length + 1
    return length
