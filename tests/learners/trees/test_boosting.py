"""With the same bins and the same halves, a member must have scikit-learn's trees."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from support import two_classes

from hepad.learners.trees.binning import bin_columns, find_edges
from hepad.learners.trees.boosting import BinnedSample, Settings, boost
from hepad.learners.trees.histogram import MAX_ROWS, units_for

DEFAULTS = {
    "learning_rate": 0.1,
    "max_iter": 200,
    "max_leaf_nodes": 31,
    "max_depth": None,
    "min_samples_leaf": 20,
    "l2_regularization": 0.0,
    "n_iter_no_change": 10,
    "tol": 1e-7,
}


def member(X, y, weights, roll_back=False, **settings):
    """Trained on the even rows, and validated on the odd ones."""
    edges, even = find_edges(X, 255, np.random.default_rng(0)), np.arange(len(X)) % 2 == 0
    halves = [[np.flatnonzero(half & (y == label)) for label in (0, 1)] for half in (even, ~even)]
    sample = BinnedSample(bin_columns(X, edges), edges, weights)
    return boost(sample, *halves, Settings(**DEFAULTS | settings, roll_back=roll_back))


@pytest.mark.parametrize(
    ("features", "missing", "settings"),
    [
        (3, 0, {}),
        (9, 0, {}),
        (3, 0.15, {}),
        (4, 0, {"max_depth": 3, "l2_regularization": 5.0, "learning_rate": 0.3}),
        (5, 0, {"max_leaf_nodes": 255, "min_samples_leaf": 60, "n_iter_no_change": 3}),
    ],
)
def test_trees_and_stopping_round_are_scikit_learns(features, missing, settings):
    X, y = two_classes(20_000, features)
    rng = np.random.default_rng(1)
    X = (X.clip(-2.5, 2.5) * 20).round()  # few enough values that both bin them alike
    X[:, :2][rng.random((len(X), 2)) < missing * (1 + y[:, None])] = np.nan
    weights = rng.uniform(0.5, 1.5, len(X))  # unequal weights leave no ties between gains
    forest, _, losses = member(X, y, weights, **settings)
    peer = HistGradientBoostingClassifier(early_stopping=True, **DEFAULTS | settings)
    peer.fit(X[::2], y[::2], weights[::2], X_val=X[1::2], y_val=y[1::2], sample_weight_val=weights[1::2])

    assert 10 < peer.n_iter_ < 200
    # Rounding lets scikit-learn make splits of no gain, which change no score.
    splits = [tree.nodes[(tree.nodes["is_leaf"] == 0) & (tree.nodes["gain"] > 1e-10)] for (tree,) in peer._predictors]
    np.testing.assert_array_equal(forest.split_counts, [len(nodes) for nodes in splits])
    np.testing.assert_array_equal(np.bincount(forest.feature), np.bincount(np.concatenate(splits)["feature_idx"]))
    np.testing.assert_allclose(logit(forest.score(X[::2])), peer.decision_function(X[::2]), atol=1e-7)
    # Parting the missing values from all others can be done to the left or to the right, and there rounding decides.
    # It matters only to an unseen row beyond the range of that leaf.
    np.testing.assert_allclose(losses, -peer.validation_score_, atol=1e-4 if missing else 1e-8)
    X[::5, 2] = np.nan  # where training saw none
    differ = np.abs(logit(forest.score(X)) - peer.decision_function(X)) > 1e-7
    assert differ.mean() <= (3e-3 if missing else 0)


def test_roll_back_keeps_the_trees_up_to_the_least_loss():
    X, y = two_classes()
    forest, _, losses = member(X, y, np.ones(len(X)), roll_back=True)
    assert forest.tree_counts[0] == losses.argmin() < len(losses) - 1
    assert log_loss(y[1::2], forest.score(X[1::2])) == pytest.approx(losses.min(), abs=1e-9)


@pytest.mark.parametrize("learning_rate", [1.0, 1000.0])
def test_extreme_odds_stay_finite(learning_rate):
    X, y = two_classes()
    forest, _, losses = member(
        X, y, np.ones(len(X)), learning_rate=learning_rate, n_iter_no_change=200, min_samples_leaf=1
    )
    assert len(losses) == 201
    assert np.isfinite(losses).all()
    assert np.isfinite(forest.score(X)).all()


def test_more_rows_than_twenty_bits_count():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2_400_000, 1)).astype(np.float32)
    y = (rng.random(len(X)) < 0.2 + 0.5 * X[:, 0]).astype(int)
    forest, _, _ = member(X, y, np.ones(len(X)), learning_rate=1.0, max_iter=8)
    rates = [y[::2][X[::2, 0] == value].mean() for value in (0, 1)]
    np.testing.assert_allclose(forest.score(np.array([[0.0], [1.0]])), rates, atol=1e-6)


@pytest.mark.parametrize("rows", [1, 4095, 4096, 10**6, MAX_ROWS])
def test_the_largest_sums_fit_their_bits(rows):
    units = units_for(rows, float(rows))
    hessian = rows * int(np.ceil(units.hessian / 4))
    assert rows < 1 << units.count_bits
    assert (hessian << units.count_bits) + rows < 2**63
    assert max(hessian, rows * int(np.ceil(units.gradient))) < 2**51


def test_trees_that_are_rolled_back_add_no_gain():
    X, y = two_classes(4000, 3)
    forest, gains, losses = member(X, y, np.ones(len(X)), roll_back=True)
    best = losses.argmin()
    assert 0 < best == forest.tree_counts[0] < len(losses) - 1
    np.testing.assert_array_equal(gains, member(X, y, np.ones(len(X)), max_iter=best)[1])
