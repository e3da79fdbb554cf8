"""The measurement of one peak: its window and background, then its mass, width, yield and local significance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.background import (
    Family,
    first_model,
    is_exhausted,
    refitted,
    smooth_between,
    stiffened,
    with_line_shape_error,
)
from hepad.fit.cells import Cells, all_bins, window_ends
from hepad.fit.evidence import score_of
from hepad.fit.model import Fit, Model, inverse
from hepad.fit.neighbours import freed, neighbours_in, strength, updated, with_free_sizes, without_first_peak
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.significance import local_significance
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term

_MOST_ROUNDS = 4


class Option(NamedTuple):
    """A window with a family of backgrounds, and its fit.

    `error_factor` is the error of a small yield, over its error if the background were known.
    """

    family: Family
    fit: Fit
    error_factor: float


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
        model = _model_in(scope, ends, smooth_between(scope.spectrum, ends), peak, others)
        start, peak = peak, _fit_of_best_shape(scope, refitted(stiffened(model)).model).peaks[0]
        if _is_alike(start, peak):
            break
    return peak


def measure(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> Measurement:
    """Fit a peak near the given one. Those `others` that overlap it are fitted with it."""
    for _ in range(_MOST_ROUNDS):
        options = options_in(scope, peak, others)
        chosen = _most_precise(options)
        fit = _fit_of_best_shape(scope, chosen.fit.model)
        start, peak = peak, fit.peaks[0]
        neighbours = neighbours_in(fit.model.cells, others)
        others = updated(others, neighbours, fit.model.terms[1:])
        has_improved = chosen.fit.minus_2_log_l - fit.minus_2_log_l > thresholds.FREEDOM_COST
        if _is_alike(start, peak) and not has_improved:
            break
    fit = _allowing_for_no_peak(scope, fit, chosen.family)
    peak = fit.peaks[0]
    # If no window fits, the errors are enlarged until this one does.
    misfit = fit.deviance / fit.degrees_of_freedom if fit.p_value < thresholds.LEAST_FIT_P else 1.0
    local_z, without = significance_of(fit, misfit)
    log_global_p = scope.log_expected_maxima(local_z, peak)
    return Measurement(fit, without, chosen, options, misfit, local_z, log_global_p, list(others), neighbours)


def _allowing_for_no_peak(scope: Scope, fit: Fit, family: Family) -> Fit:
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


def options_in(scope: Scope, peak: Peak, others: Sequence[Term]) -> tuple[Option, ...]:
    """Fit each window and family. The peaks' shapes are not fitted yet."""
    options = []
    for ends in scope.windows_around(peak):
        for family in scope.families_between(ends):
            fit = fit_of_window(scope, _model_in(scope, ends, family, peak, others), family)
            options.append(Option(family, fit, _error_factor(fit, peak)))
    return tuple(options)


def best_window(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> Option:
    """Return the window and family in which a peak of this mass and shape is measured best."""
    return _most_precise(options_in(scope, peak, others))


def measure_yield(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> tuple[float, float]:
    """Return the `events` of a peak whose mass and shape are known, and their error."""
    chosen = best_window(scope, peak, others)
    fit = _allowing_for_no_peak(scope, chosen.fit, chosen.family)
    place = fit.model.places[0].start
    return fit.peaks[0].events, float(np.sqrt(fit.covariance[place, place]))


def fit_of_window(scope: Scope, model: Model, family: Family) -> Fit:
    """Choose the background's constraints, as if the shapes of the first peak and its neighbours were free, and fit."""
    # The first fit is so flexible that it could take a high peak's place, so it must leave the peaks as they are.
    held = tuple(replace(term, free=()) if isinstance(term, Peak) else term for term in model.terms)
    first = replace(model, terms=held).fit().model
    terms = tuple(
        start if isinstance(start, Peak) else term for start, term in zip(model.terms, first.terms, strict=True)
    )
    model = replace(first, terms=terms)
    free = with_free_shapes(scope, model) if model.free else model
    constraints, _ = family.constraints_from(Fit.at(free, free.parameters))
    return replace(model, constraints=constraints).fit()


def _model_in(scope: Scope, ends: tuple[int, int], family: Family, peak: Peak, others: Sequence[Term]) -> Model:
    """Return the first model of a window. The peaks have fixed shapes, and those inside it have free yields."""
    cells = Cells.around(scope.spectrum, ends, [peak, *others])
    terms = [peak, *(others[k] for k in neighbours_in(cells, others))]
    return first_model(cells, family, with_free_sizes(cells, terms))


def with_free_shapes(scope: Scope, model: Model) -> Model:
    """Free the shape of a model's first peak, and the shapes of the terms that overlap it."""
    peak = model.terms[0]
    assert isinstance(peak, Peak)
    return replace(model, terms=(scope.freed(peak), *freed(scope, model.terms[1:], peak)))


def _error_factor(fit: Fit, peak: Peak) -> float:
    """Return how much the unknown background enlarges a small yield's error. An empty window could expect one event."""
    model, cells = fit.model, fit.model.cells
    shape = cells.events_of(replace(peak, events=1.0))
    one_event = cells.dispersion * cells.summed(cells.exposure) / cells.exposure.sum()
    background = fit.prediction.background + one_event
    weights = 1 / (background * cells.dispersion)
    rows = fit.start.is_of_background
    slopes = fit.prediction.slopes[rows] * background / (fit.prediction.background + 1e-300)
    overlap = (slopes * weights) @ shape
    covariance = inverse((slopes * weights) @ slopes.T + np.diag(model.scales[rows] ** -2))
    share_left = 1 - overlap @ covariance @ overlap / (weights @ shape**2 + 1e-300)
    return float(max(share_left, 1e-12) ** -0.5)


def _most_precise(options: Sequence[Option]) -> Option:
    """Choose the window that would measure a yield best, among those that the model fits with degrees to spare."""
    good = [option for option in options if option.fit.p_value >= thresholds.LEAST_FIT_P]
    if not good:
        return min(options, key=lambda option: option.fit.deviance / option.fit.degrees_of_freedom)
    return min(good, key=lambda option: (is_exhausted(option.fit), option.error_factor))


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


def _is_alike(start: Peak, fitted: Peak) -> bool:
    """Tell whether the windows and cells that were made for one peak suit the other too."""
    is_same_kind = start.has_tails == fitted.has_tails
    return is_same_kind and start.separation(fitted) < 0.5 and abs(np.log(start.width / fitted.width)) < 0.4
