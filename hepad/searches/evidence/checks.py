"""Tests of an excess that no frame explains: is it a peak, or could a rougher background give it?"""

import numpy as np
from scipy.special import expit, logsumexp

from hepad.core.arrays import Array, Floats
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.fit import Peak
from hepad.searches.evidence.model import PeakModel

_ROUGH_DRIFT = (10.0, 4.0, 2.0, 1.5, 1.0, 0.5)
_LEFT_BY_DRIFT = 0.35  # the least share of ln(Bayes factor) that a peak keeps on that rougher background
_STRONG, _MENDED = 30.0, 0.1
_STEP_PLACES, _STEP_SOFTNESSES, _STEP_SIZE = np.arange(-3.5, 3.75, 0.5), (0.1, 0.6), 2.0
_STEPS_TRIED, _LEFT_BY_STEP = 3, 0.08
_SPARE = 1.0  # in ln(Bayes factor), which must be left beyond that share, and matters to a weak excess alone
_MOST_REPEATS = 1.3  # the factor by which copies may raise the variance of an excess
_WIDE, _LEAST_ROOM = 1.5, 2.0  # in units, and in widths of the peak
_CLEAR = 2.0  # in ln(Bayes factor)


def doubts(model: PeakModel, sums: Floats) -> dict[str, str]:
    """Return the flags of the region with these sums."""

    def strength(curves: Floats) -> float:
        factors = model.log_factors(sums, curves)
        return float(logsumexp(factors) - np.log(factors.size))

    cells, evidence, rough = model.cells, strength(model.curves), strength(model.drift(_ROUGH_DRIFT))
    if cells.has_table and not model.has_sidebands:
        if strength(model.drift(_ROUGH_DRIFT[:2])) > _CLEAR:
            return {}
        cause = "the data exceed the table here, but not clearly in a peak, and it has no sidebands to test it in"
        return {"closure_unknown": f"{cause}; give a table over a wider range of mass"}
    # A rough background can imitate much of a very strong peak too. But then the peak leaves nothing for it to mend.
    mended = (
        model.log_likelihood(sums, model.drift(_ROUGH_DRIFT))
        - model.log_likelihood(sums, model.curves)
        + rough
        - evidence
    )
    if rough < _LEFT_BY_DRIFT * evidence and (rough < _STRONG or mended > _MENDED * evidence):
        cause = "a background that bends more than the model expects would explain this excess"
        return {
            "no_closure": f"{cause}; look at the region's spectrum, and at features that depend strongly on the mass"
        }
    steps = (expit((cells.grid - place) / softness) - 0.5 for place in _STEP_PLACES for softness in _STEP_SOFTNESSES)
    stepped = [np.r_[model.curves, [_STEP_SIZE * cells.averaged(step)]] for step in steps]
    stepped.sort(key=lambda curves: -model.log_likelihood(sums, curves))
    on_step = min(map(strength, stepped[:_STEPS_TRIED]))
    if on_step < _LEFT_BY_STEP * evidence + _SPARE:
        cause = "a step in the region's share of the events would explain this excess, as at a threshold or a turn-on"
        return {"edge": f"{cause}; look for a trigger or a cut there, or search a range that reaches past it"}
    return {}


def cut_off(cells: Cells, peak: Peak) -> dict[str, str]:
    """Flag a peak that is wider than any that is sought, if the data end before it has fallen on one side."""
    room = min(peak.position - cells.position.min(), cells.position.max() - peak.position)
    if peak.width < _WIDE * cells.site.unit or room > _LEAST_ROOM * peak.width:
        return {}
    cause = "this excess is wide and lies at an end of the data that were searched, so it may be a slope or a step"
    return {"edge": f"{cause}; search a range that reaches past it"}


def repeated_events(keys: Array, weights: Floats) -> dict[str, str]:
    """Flag an excess whose events, with these keys and chances of being signal, are largely copies of each other."""
    by_event = np.bincount(np.unique(keys, return_inverse=True)[1], weights)
    if np.square(by_event).sum() <= _MOST_REPEATS * np.square(weights).sum():
        return {}
    return {"duplicate_rows": "many rows of this excess are copies of each other, or share an event id; remove them"}
