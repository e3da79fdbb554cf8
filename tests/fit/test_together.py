"""One peak in several spectra, against closed forms and the fit of their sum."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from hepad.core.regions import Window
from hepad.fit.frozen import measure_size
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.together import fit_together, shares_of_background, significance_of_free_yields

EDGES = np.geomspace(2000, 6000, 301)
FALLING = -2e5 * np.diff(np.exp(-(EDGES - 2000) / 700))
PEAK = Peak(mass=3500, width=100)


def scope_of(size, events, mass=3500):
    counts = size * FALLING + events * np.diff(ndtr((EDGES - mass) / 100))
    return Scope(MassSpectrum.of_counts(counts, EDGES), Window(2500, 5000))


def together(scopes, groups, others=()):
    measured = [measure_size(scope, PEAK, others) for scope in scopes]
    start = scopes[0].freed_peak(PEAK, at_resolution=False)
    return measured, fit_together(measured, groups, shares_of_background(measured, groups, [1] * len(groups)), start)


def test_free_yields_add_their_significances_in_quadrature_and_share_a_mass():
    scopes = [scope_of(1, 900, 3520), scope_of(0.05, 300, 3520)]
    alone = [measure_size(scope, replace(PEAK, mass=3520), ()).local_z for scope in scopes]
    _, shared = together(scopes, [0, 1])
    assert shared.group_z == pytest.approx(alone, rel=0.05)
    assert np.hypot(*alone) - 0.4 < shared.local_z < np.hypot(*shared.group_z)
    assert (shared.peak.mass, shared.peak.width) == pytest.approx((3520, 100), abs=3)
    assert shared.events_in([scope.spectrum for scope in scopes])[0] == pytest.approx(1200, rel=0.03)


def test_parts_of_one_spectrum_give_the_numbers_of_the_whole():
    parts, whole = [scope_of(share, 1200 * share) for share in (0.2, 0.3, 0.5)], [scope_of(1, 1200)]
    (measured, split), (_, unsplit) = together(parts, [0, 0, 0]), together(whole, [0])
    assert shares_of_background(measured, [0, 0, 0], [1, 1, 1]) == pytest.approx([0.2, 0.3, 0.5], abs=0.005)
    assert split.local_z == pytest.approx(unsplit.local_z, rel=0.06)
    assert split.error_of("mass") == pytest.approx(unsplit.error_of("mass"), rel=0.1)
    events = split.events_in([scope.spectrum for scope in parts])
    assert events == pytest.approx(unsplit.events_in([whole[0].spectrum]), rel=0.1)


def test_a_neighbour_cannot_earn_the_significance_of_a_peak_that_does_not_fit():
    scopes = [scope_of(0.01, 120), scope_of(1, 0)]
    measured, shared = together(scopes, [0, 0], [Peak(mass=3540, width=10, events=5.0)])
    assert measured[0].local_z > 6
    assert shared.local_z < 2


@pytest.mark.parametrize("yields", [1, 2, 5])
def test_the_significance_of_free_yields_is_that_of_toys(yields):
    gains = np.sum(np.random.default_rng(0).normal(size=(400_000, yields)).clip(0) ** 2, axis=1)
    assert significance_of_free_yields(9, yields) == pytest.approx(-ndtri(np.mean(gains > 9)), abs=0.04)
    assert 99.8 < significance_of_free_yields(1e4, yields) <= 100 + 1e-9
