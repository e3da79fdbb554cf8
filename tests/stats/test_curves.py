"""A background that curves may bend, and its linear form."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import kl_div

from hepad import BackgroundCurves, BinnedModel, HepadError
from hepad.stats.linear import linearised

X = np.linspace(-1, 1, 30)
SIGNAL, BACKGROUND = np.exp(-((X / 0.25) ** 2) / 2), 400 * np.exp(-X)
CURVES = BackgroundCurves(X ** np.arange(4)[:, None], [1e3, 1e3, 0.1, 0.02], [0, 0, 0.1, -0.01])
COUNTS = np.random.default_rng(0).poisson(BACKGROUND + 40 * SIGNAL)
MODEL = BinnedModel(COUNTS, SIGNAL, BACKGROUND, 0 * X, curves=CURVES)


def profile(mu):
    def deviance(coefficients):
        expected = mu * SIGNAL + BACKGROUND * np.exp(coefficients @ CURVES.shapes)
        return 2 * kl_div(COUNTS, expected).sum() + np.sum(((coefficients - CURVES.centres) / CURVES.widths) ** 2)

    return minimize(deviance, np.zeros(4), jac="3-point").fun


def test_the_significance_and_the_interval_are_those_of_the_documented_likelihood():
    least = profile(MODEL.best_fit())
    assert MODEL.significance() == pytest.approx((profile(0) - least) ** 0.5, abs=1e-3)
    assert [profile(end) - least for end in MODEL.interval()] == pytest.approx([1, 1], abs=1e-3)


def test_the_linear_model_has_nearly_the_same_results():
    linear = linearised(MODEL)
    assert linear.curves is None
    for result in ("best_fit", "significance", "limit", "expected_limit"):
        assert getattr(linear, result)() == pytest.approx(getattr(MODEL, result)(), rel=0.03)


def test_curves_that_do_not_fit_are_refused():
    with pytest.raises(HepadError, match="a width above 0"):
        BackgroundCurves([X], [0], [0])
    with pytest.raises(HepadError, match="a value for each of its bins"):
        BinnedModel([1], [1], [1], [0], curves=CURVES)
