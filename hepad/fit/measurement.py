"""The measurement of one peak: its window and background, then its mass, width, yield and local significance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.background import (
    Family,
    refitted,
    smooth_between,
    stiffened,
    with_line_shape_error,
)
from hepad.fit.cells import all_bins, window_ends
from hepad.fit.evidence import score_of
from hepad.fit.model import Fit, Model
from hepad.fit.neighbours import neighbours_in, strength, updated, without_first_peak
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.significance import local_significance
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term
from hepad.fit.windows import Option, best_window, model_in, most_precise, options_in, with_free_shapes

_MOST_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Measurement:
    """A peak, fitted together with its neighbours and the background.

    Attributes
    ----------
    fit
        The fitted model. Its first term is the peak, and the others are the neighbours in its window.
    without
        The fit of the same model without the peak.
    chosen, options
        The window and family of the background, and all that were tried.
    misfit
        The factor by which the counts' variances were enlarged, because no window fits. It is 1 if one does.
    local_z
        The significance at this mass and width.
    log_global_p
        The logarithm of the p-value after the trials of all masses and widths.
    others
        The spectrum's other peaks and its breaks, with those that were fitted here as they are now.
    neighbours
        The indices of those that are terms of the fit.
    """

    fit: Fit
    without: Fit
    chosen: Option
    options: tuple[Option, ...]
    misfit: float
    local_z: float
    log_global_p: float
    others: list[Term]
    neighbours: list[int]

    @property
    def peak(self) -> Peak:
        return self.fit.peaks[0]

    def error_of(self, name: str) -> float | None:
        """Return the error of one of the peak's parameters, or None if it was not free."""
        names = [parameter.name for parameter in self.peak.free]
        if name not in names:
            return None
        return float(np.sqrt(self._covariance.diagonal()[names.index(name)]))

    def error_of_events(self, spectrum: MassSpectrum) -> float:
        """Return the error of the peak's events in the whole spectrum, tails included."""
        bins = all_bins(spectrum)
        _, slopes = self.peak.curve_and_slopes(bins.mass, self.peak.values)
        slopes = slopes @ bins.length
        return float(np.sqrt(np.abs(slopes @ self._covariance @ slopes)))

    @property
    def _covariance(self) -> Floats:
        place = self.fit.model.places[0]
        return self.misfit * self.fit.covariance[place, place]


def outlined(scope: Scope, peak: Peak, others: Sequence[Term]) -> Peak:
    """Fit the shape of a proposed peak on a stiff background, to give its measurement a good start."""
    for _ in range(_MOST_ROUNDS):
        ends = window_ends(scope.spectrum, peak, thresholds.REACHES[0])
        model = model_in(scope, ends, smooth_between(scope.spectrum, ends), peak, others)
        start, peak = peak, _fit_of_best_shape(scope, refitted(stiffened(model)).model).peaks[0]
        if is_alike(start, peak):
            break
    return peak


def measure(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> Measurement:
    """Fit a peak near the given one. Those `others` that overlap it are fitted with it."""
    for _ in range(_MOST_ROUNDS):
        options = options_in(scope, peak, others)
        chosen = most_precise(options)
        fit = _fit_of_best_shape(scope, chosen.fit.model)
        start, peak = peak, fit.peaks[0]
        neighbours = neighbours_in(fit.model.cells, others)
        others = updated(others, neighbours, fit.model.terms[1:])
        has_improved = chosen.fit.minus_2_log_l - fit.minus_2_log_l > thresholds.FREEDOM_COST
        if is_alike(start, peak) and not has_improved:
            break
    fit = allowing_for_no_peak(scope, fit, chosen.family)
    peak = fit.peaks[0]
    misfit = misfit_of(fit)
    local_z, without = significance_of(fit, misfit)
    log_global_p = scope.log_expected_maxima(local_z, peak)
    return Measurement(fit, without, chosen, options, misfit, local_z, log_global_p, list(others), neighbours)


def misfit_of(fit: Fit) -> float:
    """Return the factor on the variances. If no window fits, they are enlarged until this one does."""
    return fit.deviance / fit.degrees_of_freedom if fit.p_value < thresholds.LEAST_FIT_P else 1.0


def allowing_for_no_peak(scope: Scope, fit: Fit, family: Family) -> Fit:
    """Make the background more flexible, as far as it is likely that the peak is only a bend of it."""
    model = fit.model
    without = refitted(replace(model, constraints=family.first_constraints(), terms=without_first_peak(fit)))
    flexible, _ = family.constraints_from(without)
    if np.all(flexible <= model.constraints):
        return fit
    chance_of_no_peak = expit((score_of(scope, fit, family) - score_of(scope, without, family)) / 2)
    constraints = model.constraints * np.maximum(flexible / model.constraints, 1) ** chance_of_no_peak
    return replace(model, constraints=constraints).fit()


def significance_of(fit: Fit, misfit: float = 1.0) -> tuple[float, Fit]:
    """Return the local significance of a fit's first peak, and the fit without it."""
    model, cells, peak = fit.model, fit.model.cells, fit.peaks[0]
    # A peak that is not there has no error on its shape.
    model = replace(model, dispersion=misfit * with_line_shape_error(cells, model.terms[1:]))
    with_peak = model.fit()
    without = refitted(replace(model, terms=without_first_peak(fit)))
    gain = max(without.minus_2_log_l - with_peak.minus_2_log_l, 0.0)
    return local_significance(gain, float(np.sum(cells.events_of(peak) / cells.dispersion)) / misfit), without


def measure_yield(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> tuple[float, float]:
    """Return the `events` of a peak whose mass and shape are known, and their error."""
    chosen = best_window(scope, peak, others)
    fit = allowing_for_no_peak(scope, chosen.fit, chosen.family)
    place = fit.model.places[0].start
    return fit.peaks[0].events, float(np.sqrt(fit.covariance[place, place]))


def _fit_of_best_shape(scope: Scope, model: Model) -> Fit:
    """Give the first peak a width of its own, or tails, only if the data ask for that."""
    peak, *neighbours = with_free_shapes(scope, model).terms
    assert isinstance(peak, Peak)
    shapes = [scope.freed_peak(peak.without_tails(), at_resolution=False)]
    if scope.resolution:
        shapes.insert(0, scope.freed_peak(peak.without_tails(), at_resolution=True))
    fits = [replace(model, terms=(shape, *neighbours)).fit() for shape in shapes]
    if scope.line_shape is None and strength(fits[-1], fits[-1].peaks[0]) > 3 * thresholds.FREEDOM_COST:
        with_tails = scope.freed_peak((peak if peak.has_tails else fits[-1].peaks[0]).with_tails(), at_resolution=False)
        fits.append(replace(model, terms=(with_tails, *neighbours)).fit())
    return fits[int(np.argmin([fit.minus_2_log_l + k * thresholds.FREEDOM_COST for k, fit in enumerate(fits)]))]


def is_alike(start: Peak, fitted: Peak) -> bool:
    """Tell whether the windows and cells that were made for one peak suit the other too."""
    is_same_kind = start.has_tails == fitted.has_tails
    return is_same_kind and start.separation(fitted) < 0.5 and abs(np.log(start.width / fitted.width)) < 0.4
