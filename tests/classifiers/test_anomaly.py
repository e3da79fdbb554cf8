"""AnomalyBDT and its bumps, against plain numpy and known signals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import hepad
from hepad.learners.bumps.gibbs import Rules, scratch_for, sweep
from hepad.learners.bumps.rows import binned, indexed
from hepad.learners.bumps.shapes import FLAT, MISSING, SHAPES
from hepad.learners.bumps.trees import forest_of


def with_signal(events, seed, centre=(1.0, -0.5, 0.5), features=5, rows=10_000):
    """Data and a template of twice its size, and more of the signal. It is narrow in the first features."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(events + 1000, features))
    signal[:, : len(centre)] = centre + 0.15 * signal[:, : len(centre)]
    X = np.r_[signal[:events], rng.normal(size=(3 * rows, features))]
    return X, np.arange(len(X)) < rows + events, signal[events:]


def max_sic(fitted, signal):
    background = np.random.default_rng(99).normal(size=(30_000, signal.shape[1]))
    return hepad.sic_curve(*(fitted.predict_proba(X)[:, 1] for X in (signal, background))).max_sic


def bins_of(X, rows):
    return np.where(np.isnan(X), MISSING, (rows.edges < X[:, :, None]).sum(axis=2))


def memberships(X, rows, bump):
    return SHAPES[bump, bins_of(X, rows)].prod(axis=1)


@pytest.mark.slow
def test_it_finds_a_signal_that_the_papers_recipe_misses():
    found = {hepad.AnomalyBDT: [], hepad.HGBDT: []}
    for seed in range(5):
        X, y, signal = with_signal(90, seed)  # S/sqrt(B) = 0.9
        for kind, sics in found.items():
            sics.append(max_sic(kind(members=20, random_state=seed).fit(X, y), signal))
    assert np.median(found[hepad.AnomalyBDT]) > max(8, 1.5 * np.median(found[hepad.HGBDT]))


def along_a_diagonal(rng, count):
    return rng.uniform(-1.5, 1.5, (count, 1)) * [1, -0.7, 0.5, 1] + rng.normal(0.3, 0.1, (count, 4))


def a_little_off(rng, count):
    return rng.normal(np.resize([0.8, -0.8], 12), 1, (count, 12))


def in_two_clusters(rng, count):
    return rng.choice([[1, 1, 0], [-1, 0, 1]], count) + rng.normal(0, 0.15, (count, 3))


def in_a_far_tail(rng, count):
    return rng.normal([3.3, 0, 0, 0, 0, 0], [0.3, 1, 1, 1, 1, 1], (count, 6))


@pytest.mark.parametrize(
    ("drawn", "events"), [(along_a_diagonal, 150), (a_little_off, 250), (in_two_clusters, 250), (in_a_far_tail, 30)]
)
def test_signals_of_any_shape_are_found_whole(drawn, events):
    rng = np.random.default_rng(0)
    signal = drawn(rng, events + 1000)
    X = np.r_[signal[:events], rng.normal(size=(30_000, signal.shape[1]))]
    fitted = hepad.AnomalyBDT(members=15, random_state=0).fit(X, np.arange(len(X)) < 10_000 + events)
    cut = np.quantile(fitted.predict_proba(rng.normal(size=(20_000, signal.shape[1])))[:, 1], 0.98)
    assert np.mean(fitted.predict_proba(signal[events:])[:, 1] > cut) > 0.6


def test_importances_name_the_signals_features():
    X, y, _ = with_signal(200, 0)
    importances = hepad.AnomalyBDT(members=10, random_state=0).fit(X, y).feature_importances_
    assert importances[:3].min() > importances[3:].max()
    assert importances.sum() == pytest.approx(1)


def test_a_bump_is_an_excess_and_never_a_deficit():
    X, y, signal = with_signal(200, 0)
    scores = hepad.AnomalyBDT(members=1, random_state=0).fit(X, ~y).predict_proba(np.r_[signal, X])[:, 1]
    assert scores.min() > 0.5 - 1e-9
    assert np.median(scores[:1000]) < 0.51


def test_a_signal_of_missing_values():
    X, y, signal = with_signal(100, 0, centre=())
    X[np.random.default_rng(0).random(len(X)) < 0.005, 2] = X[:100, 2] = signal[:, 2] = np.nan
    scores = hepad.AnomalyBDT(members=1, random_state=0).fit(X, y).predict_proba(np.r_[signal, X[~y]])[:, 1]
    assert np.median(scores[:1000]) > np.quantile(scores[1000:], 0.99)


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(2, 300))
def test_the_forest_scores_the_bumps(seed, features, count):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, features)).round(rng.integers(3))  # ties make edges coincide
    X[rng.random(X.shape) < 0.1] = rng.choice([np.nan, np.inf, -np.inf])
    rows = indexed(*binned(X, rng), np.arange(count) % 2 == 0, np.ones(count))
    cells, counts = np.unique(bins_of(X, rows), axis=0, return_counts=True)
    assert np.array_equal(rows.bins, cells)
    assert np.array_equal(rows.terms[:, :2].sum(axis=1), counts)
    bumps = rng.integers(len(SHAPES), size=(5, features)) * (rng.random((5, features)) < 0.6)
    shares, heights = rng.dirichlet(np.ones(6))[:5], rng.exponential(3, 5)
    ratios = 1 + heights[:, None] * [memberships(X, rows, bump) for bump in bumps]
    expected = shares @ (ratios / (1 + ratios)) + (1 - shares.sum()) / 2
    np.testing.assert_allclose(forest_of(rows.edges, bumps, shares, heights).score(X, 1), expected, atol=1e-9)


def test_a_cold_step_takes_the_shape_with_the_most_significant_excess():
    X, y, _ = with_signal(300, 0, centre=(1.0,), features=1)
    rows = indexed(*binned(X, np.random.default_rng(0)), y, np.where(y, 1 / y.mean(), 1 / (1 - y.mean())) / 2)
    bump, found = np.full((1, 1), FLAT), np.zeros((2, 1))
    rules = Rules(np.zeros(len(SHAPES)), 1e4, 0.0)
    sweep(rows, bump, np.zeros((1, 1), int), np.full((1, 2, 1), 0.5), rules, scratch_for(rows), found)

    def compared(shape):
        data, template = (SHAPES[shape, bins_of(X[own], rows)[:, 0]] for own in (y, ~y))
        error = np.sqrt(np.mean(np.r_[data, template] ** 2) * (1 / len(data) + 1 / len(template)))
        return (data.mean() - template.mean()) / error, data.mean() / template.mean()

    z, ratio = compared(bump[0, 0])
    assert z > 0.98 * max(compared(shape)[0] for shape in range(len(SHAPES) - 1))
    assert found[:, 0] == pytest.approx([z**2 / 2, ratio], rel=0.15)
    assert norm.cdf(np.average(X[:, 0], weights=memberships(X, rows, bump[0]))) == pytest.approx(norm.cdf(1), abs=0.05)


def test_members_count_by_their_weights():
    X, y, _ = with_signal(100, 0, rows=500)
    forest = hepad.HGBDT(members=2, random_state=0).fit(X, y)._flat
    first, second, both = (replace(forest, weight=np.array(w)).score(X, 1) for w in ([1, 0.0], [0.0, 1], [0.2, 0.6]))
    np.testing.assert_allclose(both, first / 4 + 3 * second / 4)
    assert not np.allclose(first, second)
