"""The windows in which a peak can be measured, the fit of each, and the choice among them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import (
    Family,
    first_model,
    is_exhausted,
)
from hepad.fit.cells import Cells
from hepad.fit.model import Fit, Model, inverse
from hepad.fit.neighbours import freed, neighbours_in, with_free_sizes
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.terms import Term


class Option(NamedTuple):
    """A window with a family of backgrounds, and its fit.

    `error_factor` is the error of a small yield, over its error if the background were known.
    """

    family: Family
    fit: Fit
    error_factor: float


def options_in(scope: Scope, peak: Peak, others: Sequence[Term]) -> tuple[Option, ...]:
    """Fit each window and family. The peaks' shapes are not fitted yet."""
    options = []
    for ends in scope.windows_around(peak):
        for family in scope.families_between(ends):
            fit = fit_of_window(scope, model_in(scope, ends, family, peak, others), family)
            options.append(Option(family, fit, _error_factor(fit, peak)))
    return tuple(options)


def best_window(scope: Scope, peak: Peak, others: Sequence[Term] = ()) -> Option:
    """Return the window and family in which a peak of this mass and shape is measured best."""
    return most_precise(options_in(scope, peak, others))


def fit_of_window(scope: Scope, model: Model, family: Family) -> Fit:
    """Choose the background's constraints, as if the shapes of the first peak and its neighbours were free, and fit."""
    # The first fit is so flexible that it could take a high peak's place, so it must leave the peaks as they are.
    held = tuple(replace(term, free=()) if isinstance(term, Peak) else term for term in model.terms)
    first = replace(model, terms=held).fit().model
    terms = list(model.terms)
    for k, term in enumerate(first.terms):
        if term.multiplies:
            terms[k] = term
    model = replace(first, terms=tuple(terms))
    free = with_free_shapes(scope, model) if model.free else model
    constraints, _ = family.constraints_from(Fit.at(free, free.parameters))
    return replace(model, constraints=constraints).fit()


def model_in(scope: Scope, ends: tuple[int, int], family: Family, peak: Peak, others: Sequence[Term]) -> Model:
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


def most_precise(options: Sequence[Option]) -> Option:
    """Choose the window that would measure a yield best, among those that the model fits with degrees to spare."""
    good = [option for option in options if option.fit.p_value >= thresholds.LEAST_FIT_P]
    if not good:
        return min(options, key=lambda option: option.fit.deviance / option.fit.degrees_of_freedom)
    return min(good, key=lambda option: (is_exhausted(option.fit), option.error_factor))
