"""The limit from the spectrum alone: the signal's peak on a smooth background that is fitted to the same events."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, least_squares
from scipy.special import kl_div
from scipy.stats import binom, chi2

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.limits.scans import BINS
from hepad.limits.selections import Selection, changed, median_significance, not_negative, of_signal
from hepad.limits.signals import Signal
from hepad.stats.binned import BinnedModel
from hepad.stats.convergence import has_converged

_REACHES = (12, 8, 4)  # bins on each side of the window
_LEAST_DEGREE, _MOST_DEGREE = 2, 5
_BETTER, _GOOD_FIT = 0.05, 0.002  # p-values
_LEAST_EVENTS, _FEW_EVENTS = 20, 5


class _Curve(NamedTuple):
    degree: int
    values: Floats
    deviance: float
    has_converged: bool

    @property
    def p(self) -> float:
        return float(chi2.sf(self.deviance, len(self.values) - self.degree - 2))


class Inclusive(Selection):
    """All events near a window. The logarithm of their background is a polynomial in the logarithm of the mass.

    In the model, that curve is multiplied by a free polynomial of the same degree. This is as flexible, and is a sum
    of fixed histograms with free factors, which pyhf and Combine can state.
    """

    def __init__(self, mass: Floats, signal: Signal, window: Window, *, blind: bool) -> None:
        self.flags: dict[str, str] = {}
        for reach in _REACHES:  # the widest range that a smooth curve describes
            self.edges = _edges(mass, window, reach)
            counts, (yields, variance) = np.histogram(mass, self.edges)[0], signal.histograms(self.edges)
            yields = not_negative(yields)
            if counts.sum() < _LEAST_EVENTS or len(counts) < _LEAST_DEGREE + 3 or not yields[0].any():
                cause = f"the data have too few events in and around its window, {window}, to fit a background"
                raise HepadError(f"{signal.name}: {cause}; they run from {mass[0]:.5g} to {mass[-1]:.5g}")
            if (curve := _smooth_curve(self.edges, counts, yields[0])).p > _GOOD_FIT:
                break
            if np.histogram(mass, _edges(mass, window, _REACHES[-1]))[0].sum() < _LEAST_EVENTS:
                break
        if not curve.has_converged:
            cause = f"the fit of the spectrum around {window} does not converge"
            self.flags["poor_inclusive_fit"] = f"{cause}, so do not quote its inclusive limit"
        elif curve.p <= _GOOD_FIT:
            cause = f"no smooth curve fits the spectrum around {window} (p = {curve.p:.1g})"
            self.flags["poor_inclusive_fit"] = f"{cause}, so do not quote its inclusive limit"
        if (few := curve.values[window.contains(self.edges[:-1])].sum()) < _FEW_EVENTS:
            self.flags["few_events"] = f"{window} expects {few:.1f} events, too few for the asymptotic formulas"
        shares = binom.pmf(np.arange(curve.degree + 1)[:, None], curve.degree, _positions(self.edges))
        self._model = BinnedModel(
            curve.values if blind else counts.astype(float),
            yields[0],
            curve.values,
            np.zeros(len(counts)),
            systematics=tuple(of_signal(yields, variance**0.5 / yields[0].sum(), signal.systematics)),
            free_shares=shares,  # Bernstein's polynomials
        )
        self._limits, self._needed = cache(self._limit), cache(self._find_needed)

    def model(self, cross_section: float) -> BinnedModel:
        return self._model

    def limit(self, band: int | None, *, blind: bool = False, without: str = "") -> float:
        return self._limits(band, blind, without)

    def _limit(self, band: int | None, blind: bool, without: str) -> float:
        model = changed(self._model, blind=blind, without=without)
        return model.limit() if band is None else model.expected_limit(band)

    def needed(self, sigmas: float) -> float:
        return self._needed(sigmas)

    def _find_needed(self, sigmas: float) -> float:
        plain = replace(self._model, systematics=())  # uncertainties of the signal hardly change a significance
        most = sigmas * float(np.sum(plain.signal**2 / plain.background)) ** -0.5
        while median_significance(plain, most) < sigmas:
            most *= 2
        return float(brentq(lambda size: median_significance(plain, size) - sigmas, 0, most, rtol=1e-4))


def _edges(mass: Floats, window: Window, reach: int) -> Floats:
    """Bins in step with the window's, within the data, and not below the top of a trigger's turn-on."""
    steps = np.arange(-reach, BINS + reach + 1)
    edges = window.low + (window.high - window.low) / BINS * steps
    slack = (mass[-1] - mass[0]) * 5 / len(mass)  # the first event lies a little above a cut
    is_kept = (edges > 0) & (edges >= mass[0] - slack)
    counts = np.histogram(mass, edges)[0]
    if counts[top := counts.argmax()] - counts[0] > 5 * counts[top] ** 0.5 and steps[top] < 0:
        is_kept &= steps >= steps[top]
    # A spectrum that fades out has empty bins at its end. One that was cut has none, and its last bin must be whole.
    if counts[edges[:-1] <= mass[-1]][-3:].sum() > 30:
        is_kept &= edges <= mass[-1] + slack
    return edges[is_kept] if is_kept.sum() > 1 else np.array(window)


def _positions(edges: Floats) -> Floats:
    """The bins' centres from 0 to 1, in the logarithm of the mass."""
    return np.log((edges[1:] + edges[:-1]) / 2 / edges[0]) / np.log(edges[-1] / edges[0])


def _smooth_curve(edges: Floats, counts: Floats, signal: Floats) -> _Curve:
    """Raise the degree for as long as one more, or two more, fit significantly better."""
    degrees = range(_LEAST_DEGREE, max(_LEAST_DEGREE, min(_MOST_DEGREE, len(counts) // 4)) + 1)
    curves = [_fitted(_positions(edges), counts, signal, degree) for degree in degrees]
    for k, curve in enumerate(curves):
        if all(chi2.sf(curve.deviance - c.deviance, c.degree - curve.degree) > _BETTER for c in curves[k + 1 : k + 3]):
            break
    return curve


def _fitted(positions: Floats, counts: Floats, signal: Floats, degree: int) -> _Curve:
    """Fit the background with a free amount of signal, so that a true peak does not bend it."""
    terms, shape = np.polynomial.legendre.legvander(2 * positions - 1, degree), signal / signal.sum()

    def background(x: Floats) -> Floats:
        return np.exp((terms @ x[1:]).clip(-20, 50))

    def residuals(x: Floats) -> Floats:
        expected = background(x) + x[0] * shape
        return np.sign(expected - counts) * np.sqrt(2 * kl_div(counts, expected).clip(0))

    roots = np.sqrt(counts + 0.5)
    start = np.r_[1.0, np.linalg.lstsq(terms * roots[:, None], 2 * np.log(roots) * roots)[0]]
    best = least_squares(residuals, start, bounds=(np.r_[0, np.full(degree + 1, -np.inf)], np.inf), x_scale="jac")
    return _Curve(degree, background(best.x), 2 * float(best.cost), has_converged(best))
