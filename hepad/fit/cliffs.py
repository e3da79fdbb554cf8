"""Steps within one bin, as a skim or a prescale makes them. No peak looks like that, so they need no test."""

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.maxima import find_peaks
from hepad.fit import thresholds
from hepad.fit.background import first_model, smooth_between, stiffened
from hepad.fit.breaks import Step
from hepad.fit.cells import all_bins
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term

_BLOCK = 4  # bins
_LEAST_FACTOR = 1.8  # a prescale is at least 2, and the flank of a peak with a shoulder can fall by less
_LEVEL = 0.25  # the largest change between other blocks, over the jump
_BLOCKS = 3  # on each side


def fitted_cliffs(scope: Scope) -> list[Term]:
    """Return the spectrum's cliffs, each fitted to the bins around it. A formula or a reference has none."""
    spectrum = scope.spectrum
    if scope.dijet_sqrt_s is not None or spectrum.reference is not None:
        return []
    cliffs = []
    for step in _cliffs_in(spectrum):
        middle = int(np.searchsorted(spectrum.edges, step.mass))
        ends = (max(middle - _BLOCKS * _BLOCK, 0), min(middle + _BLOCKS * _BLOCK, len(spectrum.counts)))
        model = first_model(all_bins(spectrum, *ends), smooth_between(spectrum, ends), [scope.freed(step)])
        cliffs.append(stiffened(model).fit().model.terms[0])
    return cliffs


def _cliffs_in(spectrum: MassSpectrum) -> list[Step]:
    """Return the places where the counts jump from one level to another, and stay level on both sides."""
    reach = _BLOCKS * _BLOCK
    bins = np.arange(reach, len(spectrum.counts) - reach)
    # Each row has the first bins of the blocks below one bin and of those above it. That bin may hold the step.
    offsets = _BLOCK * np.arange(-_BLOCKS, _BLOCKS)
    starts = bins[:, None] + offsets + (offsets >= 0)

    def in_blocks(per_bin: Array) -> Floats:
        sums = np.r_[0, np.cumsum(per_bin)]
        return sums[starts + _BLOCK] - sums[starts]

    events = in_blocks(spectrum.counts / spectrum.dispersion) + 1
    log_density = np.log(in_blocks(spectrum.counts + spectrum.dispersion / _BLOCK) / in_blocks(np.diff(spectrum.edges)))
    changes = np.diff(log_density, axis=1)
    errors = np.sqrt(1 / events[:, 1:] + 1 / events[:, :-1])

    jump = changes[:, _BLOCKS - 1]
    others = np.delete(np.abs(changes), _BLOCKS - 1, axis=1).max(axis=1, initial=0)
    is_level = others < np.abs(jump) * _LEVEL
    is_clear = (jump / errors[:, _BLOCKS - 1]) ** 2 > 4 * thresholds.DECISIVE
    is_clear &= np.abs(jump) > np.log(_LEAST_FACTOR)
    is_seen = (in_blocks(spectrum.is_used) == _BLOCK).all(axis=1)
    tops, _ = find_peaks(np.abs(jump) * (is_level & is_clear & is_seen), distance=reach)
    return [_step(spectrum, bins[top], log_density[top, _BLOCKS - 1], log_density[top, _BLOCKS]) for top in tops]


def _step(spectrum: MassSpectrum, index: int, log_below: float, log_above: float) -> Step:
    """Place the step within its bin, by how far that bin's count is from one level to the other."""
    low, high = spectrum.edges[index : index + 2]
    below, above = np.exp([log_below, log_above])
    share_above = np.clip((spectrum.counts[index] / (high - low) - below) / (above - below), 0, 1)
    return Step(mass=high - share_above * (high - low), width=(high - low) / 4, height=log_above - log_below)
