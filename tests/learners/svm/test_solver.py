import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from support import two_classes

from hepad.learners.svm.gaussian import add_kernel_sums, kernel_matrix
from hepad.learners.svm.solver import Problem


@given(st.integers(0, 99), st.integers(1, 600), st.integers(1, 9), st.floats(1e-3, 1e3))
def test_the_kernel(seed, rows, features, gamma):
    rng = np.random.default_rng(seed)
    X, coefficients, sums = rng.random((rows, features)), rng.normal(size=rows), np.ones(rows)
    expected = rbf_kernel(X, gamma=gamma)
    add_kernel_sums(X.T, X, coefficients, gamma, sums)
    np.testing.assert_allclose(kernel_matrix(X, gamma), expected, rtol=1e-9, atol=1e-200)
    np.testing.assert_allclose(sums, 1 + expected @ coefficients, atol=1e-8)


@pytest.mark.parametrize("gamma", [0.02, 3.0])
def test_decision_values_are_libsvms_from_cold_and_from_another_C(gamma):
    (X, y), (unseen, _) = two_classes(2000), two_classes(500, seed=1)
    X[:50], weights = X[50:100], np.random.default_rng(0).uniform(0.1, 3, len(X))  # with rows that coincide
    problem, warm = Problem(X, y == 1, weights, unseen), None
    for C in (0.001, 0.3, 10, 2):
        expected = SVC(C=C, gamma=gamma, tol=1e-7).fit(X, y, weights).decision_function(np.r_[X, unseen])
        warm = problem.solve(C, gamma, warm, tolerance=1e-6)
        np.testing.assert_allclose(warm.decisions, expected, atol=2e-4)
        np.testing.assert_allclose(problem.solve(C, gamma).decisions, expected, atol=0.01)
        assert warm.converged
        assert abs(warm.coefficients.sum()) < 1e-9
