"""The bias of a yield, on toys whose background comes from other families than the fit's own (arXiv:1408.6865)."""

from dataclasses import dataclass, replace

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.background import HIGHEST_DEGREE, Dijet, Family, Polynomial, first_model
from hepad.fit.curves import in_bins
from hepad.fit.measurement import Measurement, measure_yield
from hepad.fit.model import Fit
from hepad.fit.scope import Scope


@dataclass(frozen=True)
class Bias:
    """How far the fitted yield of a peak lies from the true one, on toys from one family of backgrounds.

    Attributes
    ----------
    family
        The family, with its number of parameters. It was fitted to the data together with the peak.
    fit_p
        The p-value of that fit. A family that does not fit the data says little.
    toys
        The number of toys.
    mean_pull, mean_pull_error
        The mean of (fitted − true yield) / the fitted yield's error, and the error of this mean.
    """

    family: str
    fit_p: float
    toys: int
    mean_pull: float
    mean_pull_error: float


def biases_of(scope: Scope, measurement: Measurement, sqrt_s: float, toys: int, seed: int) -> list[Bias]:
    """Measure a peak's yield again on toys from each rival family. Each toy chooses its background anew."""
    window = measurement.chosen.family
    series: list[list[Family]] = []
    for in_logarithm in (True, False):
        degrees = range(1, HIGHEST_DEGREE + 1)
        series.append([Polynomial(window.low, window.high, degree, in_logarithm) for degree in degrees])
    if np.exp(window.high) < sqrt_s:
        series.append([Dijet(window.low, window.high, sqrt_s, parameters) for parameters in (3, 4, 5)])
    rngs = np.random.default_rng(seed).spawn(len(series))
    return [_bias(scope, measurement, families, toys, rng) for families, rng in zip(series, rngs, strict=True)]


def _bias(scope: Scope, measurement: Measurement, families: list[Family], toys: int, rng: np.random.Generator) -> Bias:
    family, fit = _simplest_that_fits(measurement, families)
    spectrum = scope.spectrum
    truth = in_bins(spectrum, fit, family)
    is_used = np.zeros(len(spectrum.counts), bool)
    is_used[truth.bins] = spectrum.is_used[truth.bins]
    others = fit.model.terms[1:]

    pulls = []
    for _ in range(toys):
        counts = np.zeros(len(is_used))
        counts[truth.bins] = _drawn(truth.expected, spectrum.dispersion[truth.bins], rng)
        toy = replace(scope, spectrum=replace(spectrum, counts=counts, is_used=is_used))
        events, error = measure_yield(toy, fit.peaks[0], others)
        pulls.append((events - fit.peaks[0].events) / error)
    return Bias(family.name, fit.p_value, toys, float(np.mean(pulls)), float(max(np.std(pulls), 1) / np.sqrt(toys)))


def _simplest_that_fits(measurement: Measurement, families: list[Family]) -> tuple[Family, Fit]:
    """Return the family with the least −2 ln L plus a cost for each parameter, and its fit."""
    model = measurement.fit.model
    terms = [replace(term, free=term.free[:1]) for term in model.terms]
    fits = [first_model(model.cells, family, terms).fit() for family in families]
    scores = [fit.deviance + thresholds.TERM_COST * len(fit.model.coefficients) for fit in fits]
    best = int(np.argmin(scores))
    return families[best], fits[best]


def _drawn(expected: Floats, dispersion: Floats, rng: np.random.Generator) -> Floats:
    return rng.poisson(np.minimum(expected / dispersion, 1e18)) * dispersion
