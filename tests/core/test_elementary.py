import numpy as np
from numba import njit

from hepad.core.elementary import exp, log


def test_the_exponential_and_the_logarithm_are_numpys():
    both = njit(lambda x, y: (exp(x), log(y)))
    powers = np.r_[0, np.random.default_rng(0).normal(0, [1e-6, 1, 100], (500, 3)).ravel()]
    exponentials, logarithms = np.transpose(list(map(both, powers, np.exp(powers))))
    np.testing.assert_allclose(exponentials, np.exp(powers), rtol=1e-15)
    np.testing.assert_allclose(logarithms, np.log(np.exp(powers)), rtol=1e-15)
    assert both(-np.inf, 1.0)[0] < 1e-300
