import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper

from hepad.learners.trees.binning import MISSING, bin_columns, find_edges


@pytest.mark.parametrize("max_bins", [2, 16, 255])
def test_bins_are_scikit_learns(max_bins):
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        pytest.skip("scikit-learn placed its edges in another way before 1.9")
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3001), rng.poisson(3, 3001), rng.normal(size=3001).clip(0), np.ones(3001)])
    X[:2, 0] = np.nan  # 2999 rows remain: no quantile falls between two, where rounding would decide
    bins = bin_columns(X, find_edges(X, max_bins, rng))[:, : len(X)].T
    expected = _BinMapper(n_bins=max_bins + 1).fit_transform(X)
    np.testing.assert_array_equal(bins, np.where(np.isnan(X), MISSING, expected))


@given(arrays(np.float64, st.tuples(st.integers(1, 400), st.integers(1, 3))), st.integers(2, 255))
def test_any_value_lands_between_its_edges(X, max_bins):
    edges = find_edges(X, max_bins, np.random.default_rng(0))
    for column, bounds, bins in zip(X.T, edges, bin_columns(X, edges), strict=True):
        np.testing.assert_array_equal(
            bins[: len(X)], np.where(np.isnan(column), MISSING, np.searchsorted(bounds, column))
        )
        assert np.isfinite(bounds).sum() < max_bins


def test_rounded_values_keep_their_bins_in_single_precision():
    X = np.random.default_rng(0).normal(size=(20_000, 2)).round(2)
    edges = find_edges(X, 255, np.random.default_rng(0))
    np.testing.assert_array_equal(bin_columns(X.astype(np.float32), edges), bin_columns(X, edges))
