"""Test a fitted peak against its rivals, which are the best models that do without it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.searches.spectrum.fit import Fit, fit, fitted
from hepad.searches.spectrum.model import Model
from hepad.searches.spectrum.moves import break_cost, with_box, with_breaks, with_tails, without
from hepad.searches.spectrum.particles import strengths
from hepad.searches.spectrum.scan import Scope
from hepad.searches.spectrum.terms import TAILS_COST, Break, Peak

NARROWEST_BOX = 0.02


class Trial(NamedTuple):
    """How much better a fit is with one of its peaks than without.

    Attributes
    ----------
    gain
        The score of the best model without the peak, less the score with it. That model may have another freedom, and
        one more break or tails on a neighbour, at their costs.
    rival
        That model.
    has_equal_break
        Whether some break fits as well as the peak when neither has a cost.
    """

    gain: float
    rival: Fit
    has_equal_break: bool


def put_to_trial(full: Fit, members: Sequence[int], scope: Scope, least_gain: float = -np.inf) -> Trial:
    """Compare a fit with the best one that lacks these peaks, of which the first is the strongest.

    No further rivals are sought once the gain is under `least_gain`, or for a hump, which is never a candidate.
    """
    peaks, ranks = full.model.peaks, strengths(full)
    # Another peak must not move over and stand in for the one that is tested. A stronger one may widen to cover it.
    others = [
        _tethered(one, scope) if ranks[k] > ranks[members[0]] or scope.is_hump(one.width) else _held(one)
        for k, one in enumerate(peaks)
        if k not in members
    ]
    aim = full.score + TAILS_COST * (len(members) - 1)
    smooth = fitted(replace(full.model, peaks=tuple(others)), aim)
    position, width = peaks[members[0]].outline()
    if smooth.score - aim < least_gain or scope.is_hump(width):
        return Trial(smooth.score - aim, smooth, False)

    stands_out = _drop(full.total, full, position) < 1 / 3 <= _drop(full.background, full, position)

    def broken(start: Fit) -> list[Fit]:
        found = [fitted(one, aim) for one in with_breaks(start, position, width, (start.score - aim) / 5)]
        # With a steep slope, a kink can be a cusp that is as narrow as the peak. That is no background.
        return [one for one in found if not stands_out or _drop(one.background, one, position) > 1 / 2]

    breaks, cost = broken(smooth), break_cost(scope.bins)
    tails = [
        fitted(_with_tethered_tails(smooth.model, k, scope), aim)
        for k, one in enumerate(others)
        if one.is_near(position) and one.lower[0] < one.upper[0] and not (one.has_tails or scope.is_hump(one.width))
    ]
    rival = min([smooth, *breaks, *tails], key=lambda one: one.score)
    has_equal = any(one.score - cost < aim for one in breaks)
    # Two steps make a box, which fits any weak peak fairly well. So two breaks are a rival only if far better.
    if width > NARROWEST_BOX and rival.score - aim > least_gain:
        twice = broken(min(breaks, key=lambda one: one.score)) if breaks else []
        twice += [] if stands_out else boxes(smooth.model, position, width, aim)
        if better := [one for one in twice if one.score - cost < aim]:
            rival, has_equal = min([rival, *better], key=lambda one: one.score), True
    return Trial(rival.score - aim, rival, has_equal)


def without_idle_breaks(trial: Trial, position: float, width: float) -> Trial:
    """Let the rival do without those breaks near the peak that only served it, as a dip under it does."""
    rival, aim = trial.rival, trial.rival.score - trial.gain
    for index, one in reversed(list(enumerate(rival.model.breaks))):
        if abs(one.position - position) < 3 * (width + one.width):
            other = fitted(without(rival.model, rival.model.breaks[index]), aim)
            rival = min(rival, other, key=lambda each: each.score)
    return trial._replace(gain=rival.score - aim, rival=rival)


def boxes(model: Model, position: float, width: float, aim: float) -> list[Fit]:
    """Fit a box in the place of a peak. Return it only if its top is flat."""
    found = fitted(with_box(model, position, width), aim)
    return [found] if has_flat_top(*found.model.breaks[-2:]) else []


def has_flat_top(rise: Break, fall: Break) -> bool:
    """Tell whether two steps are far enough apart to make a box. Soft sides would make a peak of it."""
    return fall.position - rise.position > 5 * (rise.width + fall.width)


def _drop(counts: Floats, one: Fit, position: float) -> float:
    """Return the density 8% away from a position, on the side where it is higher, over the density there."""
    bins = one.model.bins
    below, top, above = np.interp(position + np.array([-0.08, 0, 0.08]), bins.centres, counts / bins.widths)
    return float(max(below, above) / top)


def _held(peak: Peak) -> Peak:
    is_yield = np.arange(len(peak.values)) == 2
    return replace(
        peak, lower=np.where(is_yield, peak.lower, peak.values), upper=np.where(is_yield, peak.upper, peak.values)
    )


def _tethered(peak: Peak, scope: Scope) -> Peak:
    """Let a peak move by no more than its width, and hardly narrow. A hump stays one."""
    narrowest = scope.hump_width if scope.is_hump(peak.width) else 0.75 * peak.width
    lower, upper = peak.lower.copy(), peak.upper.copy()
    lower[:2] = np.maximum(lower[:2], (peak.position - peak.width, np.log(narrowest)))
    upper[0] = min(upper[0], peak.position + peak.width)
    return replace(peak, lower=lower, upper=upper)


def _with_tethered_tails(model: Model, index: int, scope: Scope) -> Model:
    peaks = list(with_tails(model, index, scope).peaks)
    peaks[index] = _tethered(peaks[index], scope)
    return replace(model, peaks=tuple(peaks))


def released(rival: Fit, original: Model, scope: Scope) -> Fit:
    """Fit a rival again, with the bounds that its peaks have in the `original`, which has the same ones."""
    for k, peak in enumerate(rival.model.peaks):
        if peak.has_tails and not original.peaks[k].has_tails:
            original = with_tails(original, k, scope)
    pairs = zip(rival.model.peaks, original.peaks, strict=True)
    return fit(replace(rival.model, peaks=tuple(replace(new, lower=old.lower, upper=old.upper) for new, old in pairs)))
