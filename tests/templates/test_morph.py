import numpy as np
import pytest
from scipy.stats import ks_2samp

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.templates.morph import Morph
from hepad.templates.sidebands import bands

ROWS = 120_000


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    mass = np.sort(rng.triangular(-4, -4, 8, ROWS))
    z, is_left = rng.normal(size=ROWS), rng.random(ROWS) < 0.6
    columns = {
        "drifting": np.exp(0.2 * z) * (3 + 0.5 * mass),
        "curved": z + 0.3 * mass + 0.04 * mass**2,
        "spiked": np.where(rng.random(ROWS) < 0.2, 0, rng.exponential(5 + mass)),
        "peaked": np.pi + rng.exponential(1, ROWS) * np.where(is_left, -0.1, 0.4 + 0.08 * mass),
        "count": rng.poisson(5, ROWS),
        "gaps": np.where(z > 1, np.nan, z + mass),
        "rounded": (np.exp(0.2 * z) * (3 + 0.5 * mass)).round(2),
        "short": np.where(is_left, np.exp(0.2 * z) * (3 + 0.5 * mass), 0).astype(np.float16),
        "multiplicity": rng.poisson(40 * np.exp(0.3 * z + 0.2 * mass)),
    }
    return mass, np.column_stack(list(columns.values())), list(columns)


def template(mass, X):
    rows = np.arange(len(mass))
    data = Events(mass, X, rows.astype(np.uint64), np.ones(len(mass)), rows, tuple(map(str, range(X.shape[1]))))
    moved = Morph(1).background(data, Window(-1, 1), np.random.default_rng(1))
    return bands(mass, Window(-1, 1), 1), moved.rows, moved.weights, moved.X


@pytest.mark.parametrize("name", ["drifting", "curved", "spiked", "peaked", "rounded", "short", "multiplicity"])
def test_the_morph_gives_the_windows_distribution(sample, name):
    mass, X, names = sample
    where, rows, _, moved = template(mass, X)
    inside, before, after = (own[:, names.index(name)] for own in (X[where.inside], X[rows], moved))
    assert ks_2samp(inside, after).pvalue > 0.005 > ks_2samp(inside, before).pvalue


def test_spikes_counts_and_gaps_stay(sample):
    mass, X, _ = sample
    _, rows, _, moved = template(mass, X)
    np.testing.assert_array_equal(moved[:, 2] == 0, X[rows, 2] == 0)
    np.testing.assert_array_equal(moved[:, 4], X[rows, 4])
    np.testing.assert_array_equal(np.isnan(moved), np.isnan(X[rows]))
    assert moved[:, 2].min() == 0


def test_rounded_features_stay_rounded(sample):
    mass, X, _ = sample
    _, rows, _, moved = template(mass, X)
    assert all(np.isin(moved[:, k], X[:, k]).all() for k in (6, 7, 8))
    np.testing.assert_array_equal(moved[:, 7] == 0, X[rows, 7] == 0)


def test_no_feature_of_the_window_is_read(sample):
    mass, X, _ = sample
    where, *_, moved = template(mass, X)
    spoilt = X.copy()
    spoilt[where.inside] = 1e6
    np.testing.assert_array_equal(template(mass, spoilt)[-1], moved)


def test_the_sidebands_have_the_windows_mean_mass(sample):
    mass, X, _ = sample
    where, rows, weights, _ = template(mass, X)
    assert np.average(mass[rows], weights=weights) == pytest.approx(mass[where.inside].mean())
