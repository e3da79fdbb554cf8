import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import poisson

from hepad import BinnedModel
from hepad.stats.toy_limits import effective_background, toy_limits


@pytest.mark.parametrize(("observed", "background"), [(0, 0.01), (1, 1.2), (4, 1.2), (1, 3.0)])
def test_toys_give_the_exact_limit_of_one_count(observed, background):
    def exact(count):
        return brentq(lambda s: poisson.cdf(count, s + background) / poisson.cdf(count, background) - 0.05, 0, 50)

    model = BinnedModel([observed], [1], [background], [0])
    found = toy_limits(model, np.random.default_rng(0))
    assert found.observed == pytest.approx(exact(observed), rel=0.04)
    assert found.expected[2] == pytest.approx(exact(poisson.median(background)), rel=0.04)
    assert effective_background(model, 3) == pytest.approx(background)
