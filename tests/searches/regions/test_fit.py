"""The fit of a region on the shape of the other events, against a likelihood that is written out here."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, ndtr

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.fit.frozen import measure_frozen
from hepad.fit.peak import Peak
from hepad.searches.regions.fit import RegionData, measure_proposed
from hepad.searches.selection import Selection

REGION = Selection(({"x": (0.5, None)},), {})
PEAK = Peak(mass=3500, width=105, events=100)


def events(seed, rows, share, signal=0):
    """A spectrum with a trigger's turn-on, in which the region has this `share` against the mass."""
    rng = np.random.default_rng(seed)
    mass = 2300 * (1 + rng.pareto(5, rows))
    mass = mass[rng.random(rows) < 0.3 + 0.7 * expit((mass - 3300) / 50)]
    x = np.r_[rng.random(len(mass)) < share(mass), np.ones(signal)]
    return Events(*[np.empty(0)] * 5, ("x",)).generated(np.r_[mass, rng.normal(3500, 105, signal)], x[:, None])


def scope_of(data, simulation=None):
    region_data = RegionData.of(data, Window(2900, 4100), 0.03, (), simulation)
    return region_data.scope_of(REGION, REGION.contains(data), PEAK)


def test_the_yield_and_the_significance_are_those_of_a_binomial_likelihood():
    data = events(0, 200_000, lambda mass: 0.01 * mass / 3500, signal=150)
    measured = measure_frozen(scope_of(data), PEAK)

    edges = np.geomspace(2500, 5000, 70)
    inside, outside = (np.histogram(data.mass[data.X[:, 0] == side], edges)[0] for side in (1, 0))
    shape, place = np.diff(ndtr((edges - 3500) / 105)), np.log(edges[1:] / 3500)

    def minus_2_log_l(level, slope, signal=0):
        odds = np.exp(level + slope * place) + 100 * signal * shape / outside
        return -2 * np.sum(inside * np.log(odds) - (inside + outside) * np.log1p(odds))

    without, best = (minimize(lambda x: minus_2_log_l(*x), start) for start in ([-4.6, 1], [-4.6, 1, 1]))
    assert measured.peak.events == pytest.approx(100 * best.x[2], rel=0.1)
    # The fit also lets the transfer factor bend, which costs a little.
    assert 0.8 < measured.local_z / np.sqrt(without.fun - best.fun) < 1.02


def test_a_turn_on_that_the_region_shares_makes_no_peak():
    z = [measure_frozen(scope_of(events(seed, 300_000, lambda _: 0.2)), PEAK).local_z for seed in range(6)]
    assert min(z) < 0 < max(z) < 2.5


def test_a_simulation_gives_the_bends_that_it_has_seen_and_the_data_confirm():
    def bent(mass):
        return 0.01 * np.exp(-8 * np.log(mass / 3300) ** 2)

    def bend_of(scope):
        spectrum, plain = scope.spectrum, scope_of(data).spectrum
        return np.polyfit(np.log(spectrum.centres), np.log(spectrum.reference / plain.reference), 2)[0]

    data = events(1, 200_000, bent)
    assert -9 < bend_of(scope_of(data, events(2, 1_000_000, bent))) < -5  # its constraint holds it back from −8
    assert abs(bend_of(scope_of(data, events(2, 3000, bent)))) < 2
    assert bend_of(scope_of(data, events(2, 1_000_000, lambda mass: 1e-4 / bent(mass)))) == pytest.approx(0)


def test_a_second_peak_in_the_region_is_fitted_too():
    data = events(3, 100_000, lambda _: 0.003, signal=100)
    data += data.generated(np.random.default_rng(0).normal(3900, 117, 100), np.ones((100, 1)))
    measured = measure_proposed(scope_of(data), PEAK, is_notable=True)
    assert [peak.mass for peak in measured.fit.peaks] == pytest.approx([3500, 3900], abs=50)
    assert measured.peak.events == pytest.approx(100, abs=25)
