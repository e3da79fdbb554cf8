"""The measurement of one peak: its window and background, then its mass, width, yield and local significance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import (
    Dijet,
    Family,
    first_model,
    refitted,
    smooth_between,
    with_line_shape_error,
)
from hepad.fit.cells import NODES, Cells, window_ends
from hepad.fit.model import Fit, Model, inverse
from hepad.fit.peak import Peak, Widths
from hepad.fit.scope import Scope
from hepad.fit.significance import local_significance

_OVERLAP = 3.0  # in the sum of two peaks' widths
_MOST_ROUNDS = 4
_STIFFENING = np.r_[1, 1, 1, np.full(10, 1e-4)]


class Option(NamedTuple):
    """A window with a family of backgrounds, and its fit.

    `yield_error` is the error with which it would measure a small signal.
    """

    family: Family
    fit: Fit
    yield_error: float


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
    local_z
        The significance at this mass and width.
    log_global_p
        The logarithm of the p-value after the trials of all masses and widths.
    """

    fit: Fit
    without: Fit
    chosen: Option
    options: tuple[Option, ...]
    local_z: float
    log_global_p: float
    others: list[Peak]

    @property
    def peak(self) -> Peak:
        return self.fit.peaks[0]


def outlined(scope: Scope, peak: Peak, others: Sequence[Peak]) -> Peak:
    """Fit the mass and the width of a proposed peak on a stiff background, to give its measurement a good start."""
    for _ in range(_MOST_ROUNDS):
        ends = window_ends(scope.spectrum, peak, thresholds.REACHES[0])
        model = _model_in(scope, ends, smooth_between(scope.spectrum, ends), peak, others)
        stiff = replace(model, constraints=model.constraints * _STIFFENING)
        start, peak = peak, refitted(with_free_shapes(scope, stiff)).peaks[0]
        if _is_alike(start, peak):
            break
    return peak


def measure(scope: Scope, peak: Peak, others: Sequence[Peak] = ()) -> Measurement:
    """Fit a peak near the given one. Those `others` that overlap it are fitted with it."""
    for _ in range(_MOST_ROUNDS):
        options = _options(scope, peak, others)
        chosen = _most_precise(options)
        fit = _fit_of_best_shape(scope, chosen.fit.model)
        start, peak = peak, fit.peaks[0]
        others = updated(others, neighbours_in(fit.model.cells, others), fit.peaks[1:])
        has_improved = chosen.fit.minus_2_log_l - fit.minus_2_log_l > thresholds.FREEDOM_COST
        if _is_alike(start, peak) and not has_improved:
            break
    if fit.p_value < thresholds.LEAST_FIT_P:
        misfit = fit.deviance / fit.degrees_of_freedom
    else:
        misfit = 1.0
    local_z, without = significance_of(fit, misfit)
    return Measurement(fit, without, chosen, options, local_z, scope.log_expected_maxima(local_z, peak), list(others))


def significance_of(fit: Fit, misfit: float = 1.0) -> tuple[float, Fit]:
    """Return the local significance of a fit's first peak, and the fit without it."""
    model, cells, peak = fit.model, fit.model.cells, fit.peaks[0]
    # A peak that is not there has no error on its shape.
    model = replace(model, dispersion=misfit * with_line_shape_error(cells, model.terms[1:]))
    with_peak = model.fit()
    without = refitted(replace(model, terms=model.terms[1:]))
    gain = max(without.minus_2_log_l - with_peak.minus_2_log_l, 0.0)
    return local_significance(gain, float(np.sum(cells.events_of(peak) / cells.dispersion)) / misfit), without


def neighbours_in(cells: Cells, others: Sequence[Peak]) -> list[int]:
    """Return the indices of the peaks that reach into some cells."""
    return [k for k, peak in enumerate(others) if cells.events_of(peak).sum() > 0.01 * cells.dispersion.min()]


def updated(peaks: Sequence[Peak], indices: Sequence[int], fitted: Sequence[Peak]) -> list[Peak]:
    """Return the peaks, with the fitted ones in place of those at these indices."""
    by_index = dict(zip(indices, fitted, strict=True))
    return [by_index.get(k, peak) for k, peak in enumerate(peaks)]


def _options(scope: Scope, peak: Peak, others: Sequence[Peak]) -> tuple[Option, ...]:
    spectrum = scope.spectrum
    if scope.dijet_sqrt_s is not None:
        low, high = spectrum.log_edges[[0, -1]]
        formulas = (Dijet(low, high, scope.dijet_sqrt_s, parameters) for parameters in (4, 5))
        return tuple(_option(scope, (0, len(spectrum.counts)), formula, peak, others) for formula in formulas)
    windows = dict.fromkeys(window_ends(spectrum, peak, reach) for reach in thresholds.REACHES)
    return tuple(_option(scope, ends, smooth_between(spectrum, ends), peak, others) for ends in windows)


def _option(scope: Scope, ends: tuple[int, int], family: Family, peak: Peak, others: Sequence[Peak]) -> Option:
    """Choose the background's constraints in one window, and fit it. The peaks' shapes are not fitted yet."""
    first = _model_in(scope, ends, family, peak, others).fit()
    free = with_free_shapes(scope, first.model)
    constraints, _ = family.constraints_from(Fit.at(free, free.parameters))
    fit = replace(first.model, constraints=constraints).fit()
    return Option(family, fit, _yield_error(fit, peak))


def _model_in(scope: Scope, ends: tuple[int, int], family: Family, peak: Peak, others: Sequence[Peak]) -> Model:
    """Return the first model of a window. The peaks have fixed shapes, and those inside it have free yields."""
    cells = Cells.around(scope.spectrum, ends, [peak, *others])
    peaks = [peak, *(others[k] for k in neighbours_in(cells, others))]
    terms = [one.with_free_yield() if _is_inside(one, cells) else replace(one, free=()) for one in peaks]
    return first_model(cells, family, terms)


def with_free_shapes(scope: Scope, model: Model) -> Model:
    """Free the shape of a model's first peak, and the shapes of those that overlap it."""
    peaks = [term for term in model.terms if isinstance(term, Peak)]
    for k, peak in enumerate(peaks):
        if peak.separation(peaks[0]) < _OVERLAP:
            peaks[k] = scope.freed(peak, at_resolution=scope.is_at_resolution(peak))
    return replace(model, terms=tuple(peaks))


def _is_inside(peak: Peak, cells: Cells) -> bool:
    return bool(cells.mass[0] - peak.width < peak.mass < cells.mass[-1] + peak.width)


def _yield_error(fit: Fit, peak: Peak) -> float:
    """Return the error of a small yield. A window without any events could still expect about one."""
    model, cells = fit.model, fit.model.cells
    shape = cells.events_of(replace(peak, events=1.0))
    one_event = cells.dispersion * cells.summed(cells.exposure) / cells.exposure.sum()
    background = fit.prediction.background + one_event
    weights = 1 / (background * cells.dispersion)
    slopes = cells.summed(model.basis) / NODES * background
    overlap = (slopes * weights) @ shape
    covariance = inverse((slopes * weights) @ slopes.T + np.diag(model.constraints**-2))
    information = weights @ shape**2 - overlap @ covariance @ overlap
    return float(max(information, 1e-300) ** -0.5)


def _most_precise(options: Sequence[Option]) -> Option:
    """Choose the window that would measure a yield best, among those that the model fits."""
    good = [option for option in options if option.fit.p_value >= thresholds.LEAST_FIT_P]
    if not good:
        return min(options, key=lambda option: option.fit.deviance / option.fit.degrees_of_freedom)
    return min(good, key=lambda option: option.yield_error)


def _fit_of_best_shape(scope: Scope, model: Model) -> Fit:
    """Give the first peak a width of its own, or tails, only if the data ask for that."""
    peak, *neighbours = with_free_shapes(scope, model).terms
    assert isinstance(peak, Peak)
    shapes = [scope.freed(peak.without_tails())]
    if scope.resolution:
        shapes.insert(0, scope.freed(peak.without_tails(), at_resolution=True))
    if scope.line_shape is None:
        shapes.append(scope.freed(peak.with_tails()))
    fits = [replace(model, terms=(shape, *neighbours)).fit() for shape in shapes]
    return fits[int(np.argmin([fit.minus_2_log_l + k * thresholds.FREEDOM_COST for k, fit in enumerate(fits)]))]


def _is_alike(start: Peak, fitted: Peak) -> bool:
    """Tell whether the windows and cells that were made for one peak suit the other too."""
    is_same_kind = start.has_tails == fitted.has_tails
    return is_same_kind and start.separation(fitted) < 0.5 and abs(np.log(start.width / fitted.width)) < 0.4


def split(scope: Scope, measurement: Measurement) -> list[Peak] | None:
    """Return two peaks in place of a measured one, if they fit clearly better and have a dip between them."""
    model, peak = measurement.fit.model, measurement.peak
    half = replace(peak.without_tails(), width=0.6 * peak.width, events=peak.events / 2)
    middle = peak.mass + peak.skew * peak.width
    halves = [replace(half, mass=middle + side * 0.8 * peak.width) for side in (-1, 1)]
    free = [scope.freed(one, at_resolution=scope.is_at_resolution(peak)) for one in halves]
    pair = replace(model, terms=(*free, *model.terms[1:])).fit()
    first, second = pair.peaks[:2]
    is_better = measurement.fit.minus_2_log_l - pair.minus_2_log_l > thresholds.FREEDOM_COST
    return [first, second] if is_better and dip_between(first, second) > 0 else None


def dip_between(first: Peak, second: Peak) -> float:
    """Return how far the sum of two peaks falls between them, as a share of the lower top. It is 0 for one maximum."""
    mass = np.linspace(first.mass, second.mass, 200)
    height = first.curve(mass) + second.curve(mass)
    rim = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    return float(np.max(1 - (height + 1e-300) / (rim + 1e-300)))
