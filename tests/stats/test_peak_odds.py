import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import binom, norm

from hepad.stats.peak_odds import log_bayes_factors

PLACES = np.linspace(-1, 1, 15)
CURVES = np.array([3 + 0 * PLACES, PLACES])
PEAK = np.exp(-0.5 * (PLACES / 0.15) ** 2)


def integrated(hits, trials, boost):
    """By brute force, on a grid of the two coefficients."""
    grid = np.stack(np.meshgrid(np.linspace(-0.6, 0.6, 241), np.linspace(-2.5, 2.5, 201)), axis=-1)
    chance = expit(-4 + boost + grid @ CURVES)
    return logsumexp(binom.logpmf(hits, trials, chance).sum(axis=-1) + norm.logpdf(grid).sum(axis=-1))


@pytest.mark.parametrize("height", [0, 1, 4])
def test_the_bayes_factor_is_the_ratio_of_two_integrals(height):
    trials = np.full(15, 600.0)
    hits = np.random.default_rng(height).binomial(600, expit(-4 + 0.4 * PLACES + np.log1p(height * PEAK)))
    boost, offset = np.log1p(1.5 * PEAK), np.full((1, 1, 15), -4)
    found = log_bayes_factors(hits[None, None], trials[None, None], offset, CURVES, boost[None, None, None])
    assert found.item() == pytest.approx(integrated(hits, trials, boost) - integrated(hits, trials, 0), abs=0.05)


def test_its_mean_is_at_most_one_on_a_drifting_background():
    rng, shape = np.random.default_rng(0), (20_000, 1, 15)
    hits = rng.binomial(300, expit(-4 + rng.normal(size=(20_000, 1, 1)) * PLACES))
    boost = np.log1p(0.4 * PEAK)[None, None, None]
    factors = np.exp(log_bayes_factors(hits, np.full(shape, 300), np.full(shape, -4), CURVES, boost))
    assert factors.mean() == pytest.approx(1, abs=0.04)
