"""The fit's numbers, against plain fits and closed forms."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import kl_div, ndtr
from scipy.stats import norm, poisson
from spectrum_samples import SMOOTH

from hepad.core.regions import Window
from hepad.fit.cliffs import fitted_cliffs
from hepad.fit.hunt import find_peaks
from hepad.fit.measurement import measure
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.significance import local_significance
from hepad.fit.spectrum import MassSpectrum

EDGES = np.geomspace(1500, 8000, 101)
DIJETS = SMOOTH["dijet"].expected(1e6, EDGES)


def bell(events, mass, width, edges=EDGES):
    return events * np.diff(ndtr((edges - mass) / width))


def scope_of(counts, edges=EDGES, **keywords):
    return Scope(MassSpectrum.of_counts(counts, edges), Window(edges[0], edges[-1]), **keywords)


def test_the_dijet_formula_gives_what_a_plain_fit_of_it_gives():
    counts = np.random.default_rng(0).poisson(DIJETS + bell(1500, 3500, 140)).astype(float)
    x = np.sqrt(EDGES[1:] * EDGES[:-1]) / 13000
    basis = np.linalg.qr(np.column_stack([x**0, np.log1p(-x), np.log(x), np.log(x) ** 2]) * DIJETS[:, None] ** 0.5)[0]
    basis /= DIJETS[:, None] ** 0.5

    def deviance(values):
        signal = bell(100 * values[4], 3500 + 10 * values[5], 140 + 10 * values[6]) if len(values) > 4 else 0
        return 2 * kl_div(counts, DIJETS * np.exp(basis @ values[:4]) + signal).sum()

    without, plain = minimize(deviance, np.zeros(4)), minimize(deviance, [0, 0, 0, 0, 15, 0, 0])
    (found,) = find_peaks(scope_of(counts, dijet_sqrt_s=13000)).modelled
    assert found.local_z == pytest.approx(np.sqrt(without.fun - plain.fun), rel=0.03)
    assert found.peak.events == pytest.approx(100 * plain.x[4], rel=0.03)
    assert found.peak.mass == pytest.approx(3500 + 10 * plain.x[5], abs=3)


@pytest.mark.parametrize(("count", "background"), [(3, 0.01), (5, 0.3), (12, 2.0), (30, 0.1)])
def test_few_events_get_the_exact_poisson_significance(count, background):
    gain = 2 * kl_div(count, background)
    exact = norm.isf(poisson.sf(count - 1, background))
    assert local_significance(gain, count - background) == pytest.approx(exact, abs=1e-6)
    assert exact < np.sqrt(gain)


@pytest.mark.parametrize("width", [0.02, 0.05, 0.1])
def test_more_signal_gives_a_larger_significance(width):
    unit = bell(1, 3500, 3500 * width)
    unit *= 8 / np.sqrt(np.sum(unit**2 / DIJETS))
    z = [find_peaks(scope_of((DIJETS + factor * unit).round())).modelled[0].local_z for factor in (2, 4, 8, 16)]
    assert np.all(np.divide(z[1:], z[:-1]) > 1.4)


def test_a_signal_does_not_make_the_background_more_flexible():
    fits = [
        measure(scope_of((DIJETS + bell(n, 3500, 100)).round()), Peak(mass=3500, width=100, events=n))
        for n in (2e3, 2e4)
    ]
    weak, strong = (one.fit.fitted_coefficients for one in fits)
    assert strong < weak + 0.5


def test_two_peaks_that_overlap_are_fitted_together():
    counts = (DIJETS + bell(9000, 3000, 60) + bell(6000, 3190, 60)).round()
    found = sorted((one.peak.mass, one.peak.events) for one in find_peaks(scope_of(counts)).modelled)
    assert np.ravel(found) == pytest.approx([3000, 9000, 3190, 6000], rel=0.03)


def test_a_prescale_is_a_cliff_but_no_flank_of_a_peak_is():
    edges = np.geomspace(100, 200, 301)
    flat = np.full(300, 400.0)
    (step,) = fitted_cliffs(scope_of(flat * np.where(edges[1:] > 150, 5, 1), edges))
    assert (step.mass, step.height) == pytest.approx((150, np.log(5)), rel=0.05)
    for width in (0.1, 0.5, 2, 6):
        assert fitted_cliffs(scope_of((flat + bell(1e6, 150, width, edges)).round(), edges)) == []
