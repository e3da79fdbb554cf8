import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from hepad import HepadError
from hepad.learners.trees.forest import Forest, Tree


def random_tree(rng, splits, thresholds):
    parent = rng.integers(0, np.arange(splits) + 1)
    choices = rng.integers(0, 3, splits), rng.choice(thresholds, splits), rng.random(splits) < 0.5
    return Tree(parent, *choices, rng.normal(size=splits + 1))


def by_definition(tree, X):
    leaf = np.zeros(len(X), int)
    for j, (parent, feature, threshold, missing_left) in enumerate(zip(*tree[:4], strict=True)):
        x = X[:, feature]
        leaf[(leaf == parent) & np.where(np.isnan(x), not missing_left, x > threshold)] = j + 1
    return tree.value[leaf]


@given(
    st.integers(0, 99),
    st.sampled_from([0, 1, 30, 254, 255, 600]),
    st.sampled_from([5, 253, 3000]),
    st.integers(0, 4200),
)
def test_both_scorers_follow_the_definition(seed, splits, distinct, rows):
    rng = np.random.default_rng(seed)
    thresholds = np.r_[rng.normal(size=distinct), np.inf, -np.inf]
    members = [[random_tree(rng, splits, thresholds) for _ in range(count)] for count in (4, 0, 2)]
    forest = Forest.join([Forest.of_trees(3, 0.1 * k, trees) for k, trees in enumerate(members)])
    X = rng.choice(np.r_[thresholds, np.nextafter(thresholds, np.inf), [np.nan] * 3], (rows, 3))
    log_odds = [sum((by_definition(t, X) for t in trees), np.full(rows, 0.1 * k)) for k, trees in enumerate(members)]
    np.testing.assert_allclose(forest.score(X), expit(log_odds).mean(axis=0), atol=1e-12)


@pytest.fixture
def forest():
    rng = np.random.default_rng(0)
    return Forest.of_trees(3, 0.0, [random_tree(rng, 5, [0.0, 1.0]) for _ in range(2)])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("parent", 1), ("parent", -1), ("feature", 3), ("feature", -1), ("threshold", np.nan), ("value", np.inf)),
        *(("split_counts", 6), ("split_counts", -1), ("tree_counts", 3), ("baseline", np.nan)),
    ],
)
def test_a_forest_that_would_mislead_a_kernel_is_refused(forest, name, value):
    spoilt = getattr(forest, name).copy()
    spoilt[0] = value
    with pytest.raises(HepadError):
        dataclasses.replace(forest, **{name: spoilt})


def test_threads_and_pickling_change_nothing(forest):
    X = np.random.default_rng(0).normal(size=(100_000, 3))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).score(X, jobs=3), forest.score(X))
