"""Smooth excesses and views, against known signals, scikit-learn's log loss and plain enumeration."""

import json
import zipfile
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.metrics import log_loss
from support import SAMPLES

import hepad
from hepad.learners.bumps.tails import tails_of
from hepad.learners.oblique.blend import Blend
from hepad.learners.oblique.combinations import STEPS, Combination, View, view_of
from hepad.learners.oblique.contrast import Contrast, Scale
from hepad.learners.oblique.fits import Excess, Seed, ellipsoid, slope
from hepad.learners.oblique.portfolio import smooth_excesses
from hepad.learners.trees.forest import Forest


def contrast_with(signal, rng, units=1.0):
    X = np.r_[signal, rng.normal(size=(30_000, signal.shape[1]))] * units
    return Contrast.of(X, np.arange(len(X)) < 10_000 + len(signal), np.ones(len(X)), Scale.of(X))


def box(contrast, centre, width):
    values = contrast.scale.standard(contrast.X, features := np.arange(len(centre)))
    return Seed(features, np.exp(-0.5 * np.square((values.T - centre) / width).sum(axis=1)), 1.0)


def test_the_likelihood_is_that_of_the_labels():
    rng = np.random.default_rng(0)
    is_data, log_excess = rng.random(40) < 0.3, rng.normal(size=40)
    contrast = Contrast.of(X := np.zeros((40, 1)), is_data, np.where(is_data, 7.0, 0.1), Scale.of(X))
    odds = is_data.mean() / (1 - is_data.mean()) * np.array([np.ones(40), 1 + np.exp(log_excess)])
    without, with_it = (log_loss(is_data, own / (1 + own), normalize=False) for own in odds)
    total, slopes = contrast.log_ratio(log_excess)
    assert total == pytest.approx(without - with_it, abs=1e-4)
    np.testing.assert_allclose(slopes, approx_fprime(log_excess, lambda own: contrast.log_ratio(own)[0]), atol=1e-5)


def test_an_ellipsoid_grows_along_a_line_and_its_view_follows_it():
    rng, units = np.random.default_rng(0), np.array([100.0, 1, 0.01])
    signal = rng.normal(size=(400, 1)) * [1, -1, 0.41] + rng.normal([0, 1, -1], 0.06, (400, 3))
    contrast = contrast_with(signal, rng, units)
    excess = ellipsoid(contrast, box(contrast, [0, 1, -1], 0.2))
    longest = np.linalg.svd(excess.axes)[2][-1]
    np.testing.assert_allclose(longest / longest[0], [1, -1, 0.41], atol=0.08)
    view, promise = view_of(excess, contrast)
    assert len(view.combinations) == 2
    assert 0.5 * excess.log_ratio < promise < excess.log_ratio
    for one in view.combinations:
        assert np.std(signal[:, one.feature] + signal[:, one.partners] @ one.multiples(view.steps)) < 0.2


def test_a_slope_points_along_the_shift_and_its_view_does_too():
    rng, shift = np.random.default_rng(1), np.array([1.2, -1.2, 0, 1.2, 0, -1.2, 1.2])
    contrast = contrast_with(rng.normal(shift, 1, (400, 7)), rng)
    excess = slope(contrast, 0.01)
    assert excess.axes[0] @ shift > 0.95 * np.linalg.norm(excess.axes) * np.linalg.norm(shift)
    view = view_of(excess, contrast)[0]
    (one,) = view.combinations
    assert sorted([one.feature, *one.partners]) == np.flatnonzero(shift).tolist()
    np.testing.assert_allclose(one.multiples(view.steps), shift[list(one.partners)] / shift[one.feature], atol=0.1)


def test_noise_earns_little_weight():
    contrast = contrast_with(np.empty((0, 4)), rng := np.random.default_rng(2))
    assert slope(contrast, 0.01) is None
    seeds = [box(contrast, rng.normal(size=4), 0.3) for _ in range(4)]
    assert sum(weight for _, weight in smooth_excesses(contrast, seeds, 1)) < 0.5


@pytest.mark.parametrize("features", [2, 3, 4])
def test_the_views_prior_adds_up_to_at_most_one(features):
    """An e-value rests on this. A combination's prior does not depend on its turns, so those are counted."""
    total = 0.0
    for steps, count in product(STEPS, range(1, features + 1)):
        for replaced in combinations(range(features), count):
            choices = [
                [own for size in range(1, features) for own in combinations(set(range(features)) - {k}, size)]
                for k in replaced
            ]
            for partners in product(*choices):
                view = View(steps, tuple(Combination(k, own, ()) for k, own in zip(replaced, partners, strict=True)))
                turns = len([turn for turn in range(1 - steps // 2, steps // 2) if turn])
                total += np.exp(view.log_prior(features)) * turns ** sum(map(len, partners))
    assert 0.5 < total <= 1


def random_blend(rng, X):
    features = np.arange(X.shape[1])
    excesses = [
        Excess(features, rng.normal(size=(1, len(features))), rng.normal(size=1), 0.5, True),
        Excess(features[-2:], rng.normal(size=(2, len(features[-2:]))), rng.normal(size=2), 1.5, False),
    ]
    return Blend.of(Forest.of_trees(X.shape[1], 1.0, []), Scale.of(X), excesses, np.array([0.2, 0.3])), excesses


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 200))
def test_a_blend_scores_what_was_fitted(seed, features, count):
    rng = np.random.default_rng(seed)
    X = rng.normal(50, 10, (count, features)).round(rng.integers(-2, 2))
    X[rng.random(X.shape) < 0.1] = rng.choice([np.nan, np.inf, -np.inf, 1e300])
    blend, excesses = random_blend(rng, X)
    ratios = np.array([1 + np.exp(one.log_excess(Scale.of(X).standard(X, one.features))) for one in excesses])
    scores = blend.score(X)
    np.testing.assert_allclose(scores, expit(1) / 2 + [0.2, 0.3] @ (ratios / (1 + ratios)), atol=1e-5)
    assert blend.score(X[-1:]) == scores[-1]


@pytest.mark.parametrize(
    "wrong",
    [
        {"axis_counts": np.array([1, 3])},
        {"share": np.array([0.7, 0.7])},
        {"offsets": np.full(3, np.nan)},
        {"low": np.zeros(2)},
        {"log_height": np.full(2, 1e3)},
    ],
)
def test_a_damaged_blend_is_refused(wrong):
    rng = np.random.default_rng(0)
    with pytest.raises(hepad.HepadError, match="excess"):
        replace(random_blend(rng, rng.normal(size=(50, 3)))[0], **wrong)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_tail_scores_its_ratio_and_nan_lies_in_none(side):
    rng = np.random.default_rng(0)
    contrast = contrast_with(rng.normal([0, 3.6 * side], [1, 0.2], (100, 2)), rng)
    forest = tails_of(contrast, rng)
    inside = side * contrast.X[:, 1] > side * forest.threshold[forest.weight.argmax()]
    data, template = inside[:10_100].mean(), inside[10_100:].mean()
    scores = forest.score(np.array([[0, 4 * side], [0, -4 * side], [0, np.nan], [0, 0]]))
    assert scores == pytest.approx([data / (data + template), 0.5, 0.5, 0.5], abs=0.03)
    assert data > 3 * template


def test_a_model_of_format_2_opens_whole(tmp_path, frozen):
    with zipfile.ZipFile(SAMPLES / "model_2.zip") as archive:
        archive.extractall(tmp_path)
    values, model = json.loads((tmp_path / "values.json").read_text()), hepad.load_model(tmp_path / "blend.hepad")
    np.testing.assert_allclose(model.score(values["rows"]), values["scores"], atol=1e-12)
    for own, version in ((model, 2), (hepad.load_model(frozen / "anomaly.hepad"), 1)):
        own.save(tmp_path / "again.hepad")
        with zipfile.ZipFile(tmp_path / "again.hepad") as archive:
            assert json.loads(archive.read("hepad-model.json"))["format"] == version
