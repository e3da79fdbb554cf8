"""The formulas of the fit, against SciPy and against finite differences."""

import numpy as np
import pytest
from scipy import stats

from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.cliffs import cliffs_of
from hepad.searches.spectrum.fit import deviances
from hepad.searches.spectrum.terms import Break, Peak

EDGES = np.linspace(-0.3, 0.3, 301)
CORE = [0.01, np.log(0.015), np.log(100)]
TAILS = [
    stats.norm(scale=2).cdf,
    stats.cauchy.cdf,
    *(lambda z, k=k: stats.exponnorm.sf(-z, k) for k in (1.5, 4, 12)),
    *(stats.exponnorm(k).cdf for k in (1.5, 4)),
]


def term(cls, values, **more):
    return cls(np.array(values, float), np.empty(0), np.empty(0), **more)


@pytest.mark.parametrize("index", range(len(TAILS)))
def test_a_peak_is_a_gaussian_in_the_mass_with_these_tails(index):
    peak, z = term(Peak, [*CORE, *np.eye(7)[index]], scale=50), (np.exp(EDGES - 0.01) - 1) / 0.015
    expected = np.diff(100 * stats.norm.cdf(z) + 50 * TAILS[index](z))
    assert peak.evaluate(peak.values, EDGES)[0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "one",
    [
        term(Peak, CORE),
        term(Peak, [*CORE, *np.linspace(0.1, 0.4, 7)], scale=50),
        *(term(Break, CORE, kind=kind, side=side, cost=0) for kind in ("step", "kink", "dip") for side in (-1, 1)),
    ],
)
def test_derivatives(one):
    steps = 1e-6 * np.eye(len(one.values))
    changes = [one.evaluate(one.values + step, EDGES)[0] - one.evaluate(one.values - step, EDGES)[0] for step in steps]
    assert one.evaluate(one.values, EDGES)[1] == pytest.approx(np.array(changes).T / 2e-6, rel=1e-4, abs=1e-5)


def test_the_deviance_is_twice_the_logarithm_of_the_poisson_likelihood_ratio():
    counts, expected = np.array([0.0, 1, 7, 1000]), np.array([0.3, 4, 7, 900])
    ratio = stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, expected)
    assert deviances(counts, expected) == pytest.approx(2 * ratio)


def test_a_cliff_is_found_in_its_bin():
    counts = np.random.default_rng(0).poisson(np.r_[[20] * 100, 100, [400] * 199]).astype(float)
    (cliff,) = cliffs_of(Bins(EDGES, counts, np.ones(300)))
    assert cliff == (pytest.approx(-0.099), pytest.approx(np.log(20), abs=0.3))


@pytest.mark.parametrize("width", [0.001, 0.004, 0.01, 0.03])
@pytest.mark.parametrize("events", [1e3, 1e6])
def test_the_flank_of_a_peak_is_no_cliff(width, events):
    counts = np.random.default_rng(0).poisson(1 + events * np.diff(stats.norm.cdf(EDGES / width))).astype(float)
    assert cliffs_of(Bins(EDGES, counts, np.ones(300))) == []
