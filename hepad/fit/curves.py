"""What fits predict in the spectrum's own bins: the fit of one window, or a background under the whole spectrum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.background import Family, first_model
from hepad.fit.cells import Cells, all_bins
from hepad.fit.hunt import Peaks
from hepad.fit.model import Fit
from hepad.fit.neighbours import neighbours_in
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term
from hepad.fit.windows import fit_of_window

_LEAST_BINS = 16  # of a window that is divided further


class BinnedFit(NamedTuple):
    """A fit's counts in some bins: all, and those of the background with its breaks."""

    bins: slice
    expected: Floats
    background: Floats


def in_bins(spectrum: MassSpectrum, fit: Fit, family: Family) -> BinnedFit:
    """Evaluate a fit in each bin of its window, used or not."""
    first, last = int(fit.start.cells.starts[0]), int(fit.start.cells.stops[-1])
    cells = all_bins(spectrum, first, last)
    model = replace(fit.model, cells=cells, dispersion=cells.dispersion, basis=family.basis(cells.mass))
    prediction = model.predict(model.parameters)
    return BinnedFit(slice(first, last), prediction.mean, prediction.background)


def whole_background(scope: Scope, found: Peaks) -> Floats:
    """Return the background in each bin. Under a peak it is that of the peak's own fit, so that both tell one story."""
    spectrum = scope.spectrum
    measurements = [*found.modelled, *found.weak]
    terms = [replace(term, free=()) for term in (*found.breaks, *(one.peak for one in measurements))]
    background = _background_between(scope, (0, len(spectrum.counts)), terms)

    centres = np.exp((spectrum.log_edges[1:] + spectrum.log_edges[:-1]) / 2)
    modelled = sum((events_of(spectrum, one.peak) for one in found.modelled), np.zeros(len(centres)))
    # The strongest peak comes last, so its background prevails.
    for measurement in sorted(measurements, key=lambda one: one.local_z):
        own = in_bins(spectrum, measurement.fit, measurement.chosen.family)
        distance = np.abs(centres[own.bins] - measurement.peak.mass) / measurement.peak.width
        share = np.clip(2 - 2 * distance / thresholds.REACHES[0], 0, 1)
        # This fit's background may have taken over a part of a wide neighbour, which must not be counted twice.
        signal = modelled if measurement in found.modelled else modelled + events_of(spectrum, measurement.peak)
        under_peaks = (own.expected - signal[own.bins]).clip(0)
        background[own.bins] += share * (under_peaks - background[own.bins])
    return background


def _background_between(scope: Scope, ends: tuple[int, int], terms: Sequence[Term]) -> Floats:
    """Fit one smooth curve between two edges. If none fits, fit two halves that overlap, and blend them."""
    first, last = ends
    spectrum = scope.spectrum
    background = np.zeros(last - first)
    if not spectrum.is_used[first:last].any():
        return background
    cells = Cells.around(spectrum, ends, terms)
    near = [terms[k] for k in neighbours_in(cells, terms)]
    for family in scope.families_between(ends):
        fit = fit_of_window(scope, first_model(cells, family, near), family)
        if fit.p_value >= thresholds.LEAST_FIT_P:
            break

    if fit.p_value >= thresholds.LEAST_FIT_P or last - first < _LEAST_BINS or scope.dijet_sqrt_s is not None:
        curve = in_bins(spectrum, fit, family)
        return np.interp(np.arange(first, last), np.arange(curve.bins.start, curve.bins.stop), curve.background)
    length = round(0.6 * (last - first))
    share_of_lower = np.interp(np.arange(first, last), [last - length, first + length - 1], [1, 0])
    background[:length] += share_of_lower[:length] * _background_between(scope, (first, first + length), terms)
    background[-length:] += (1 - share_of_lower[-length:]) * _background_between(scope, (last - length, last), terms)
    return background


def events_of(spectrum: MassSpectrum, peak: Peak) -> Floats:
    """Return a peak's events in each bin."""
    return all_bins(spectrum).events_of(peak)
