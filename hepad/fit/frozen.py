"""The measurement of a peak whose mass and shape were chosen elsewhere, so that only its yield is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from hepad.fit.hunt import find_peaks
from hepad.fit.measurement import Measurement, allowing_for_no_peak, misfit_of, significance_of
from hepad.fit.model import Fit
from hepad.fit.neighbours import freed, neighbours_in, without_first_peak
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.terms import Term
from hepad.fit.windows import most_precise, options_in


def measure_frozen(scope: Scope, peak: Peak) -> Measurement:
    """Fit the yield of a peak beside the other peaks and the breaks that the spectrum has."""
    return measure_size(scope, peak, _terms_beside(scope, peak))


def measure_size(scope: Scope, peak: Peak, others: Sequence[Term]) -> Measurement:
    """Fit the yield of a peak. Those `others` that overlap it are fitted with it.

    A deficit gives a negative yield and a negative significance, so that without a signal both average 0.
    """
    options = options_in(scope, peak, others)
    chosen = most_precise(options)
    own, *beside = chosen.fit.model.terms
    model = replace(chosen.fit.model, terms=(own, *freed(scope, beside, peak)))
    # The peak cannot move to what a weaker neighbour would, so that neighbour's gain would pass for its own.
    model = replace(model, terms=(own, *without_first_peak(Fit.at(model, model.parameters))))
    fit = allowing_for_no_peak(scope, model.fit(), chosen.family)
    misfit = misfit_of(fit)
    local_z, without = significance_of(fit, misfit)

    if fit.peaks[0].events <= 0:
        size = fit.peaks[0].free[0]._replace(low=-np.inf)
        fit = replace(fit.model, terms=(replace(fit.peaks[0], free=(size,)), *fit.model.terms[1:])).fit()
        local_z = -float(np.sqrt(max(without.minus_2_log_l - fit.minus_2_log_l, 0) / misfit))
    neighbours = neighbours_in(fit.model.cells, others)
    log_p = float(log_ndtr(-local_z))
    return Measurement(fit, without, chosen, options, misfit, local_z, log_p, list(others), neighbours)


def _terms_beside(scope: Scope, peak: Peak) -> list[Term]:
    found = find_peaks(scope)
    peaks = [one.peak for one in found.modelled]
    elsewhere = [one for one in peaks if one.separation(peak) > 1 or not one.is_about_as_wide_as(peak)]
    return [*found.breaks, *elsewhere]
