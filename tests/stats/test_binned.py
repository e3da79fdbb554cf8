import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from support import optional_module

from hepad import BinnedModel, HepadError, Systematic, asimov_significance
from hepad.stats.significance import signal_needed

CASES = [
    (25, 105, 100, 8),
    (12, 14, 20, 5),
    (6, 3, 2, 1),
    (30, 60, 40, 4),
    ([5, 12, 0], [60, 31, 9], [50, 25, 12], [3, 4, 2]),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("s", "n", "b", "error"), CASES)
def test_cls_is_pyhfs(s, n, b, error):
    pyhf, ours = optional_module("pyhf"), BinnedModel(n, s, b, error)
    model = pyhf.simplemodels.uncorrelated_background(*(np.atleast_1d(values).tolist() for values in (s, b, error)))
    observed, band = pyhf.infer.hypotest(1, [*ours.observed, *model.config.auxdata], model, return_expected_set=True)
    assert ours.cls(1) == pytest.approx(float(observed), rel=5e-3)
    assert [ours.expected_cls(1, k) for k in range(-2, 3)] == pytest.approx(np.array(band), rel=5e-3)


def test_the_needed_signal_has_that_significance():
    assert asimov_significance(signal_needed(5, 40, 10), 40, systematic=0.25) == pytest.approx(5)


@pytest.mark.parametrize("arguments", [(5, 1, 0, 1), (5, 0, 3, 1), ([5, 6], 1, 3, 1), (np.nan, 1, 3, 1), (-1, 1, 3, 1)])
def test_bad_models_are_refused(arguments):
    with pytest.raises(HepadError, match="binned model needs"):
        BinnedModel(*arguments)


@pytest.mark.parametrize(("s", "n", "b", "error"), CASES)
def test_the_fit_finds_what_the_closed_form_gives(s, n, b, error):
    closed = BinnedModel(n, s, b, error)
    fitted = BinnedModel(n, s, b, error, systematics=[Systematic("idle")])
    for result in (BinnedModel.significance, BinnedModel.limit, BinnedModel.expected_limit):
        assert result(fitted) == pytest.approx(result(closed), rel=1e-5)


def test_the_template_events_of_one_bin_are_its_error():
    counted, closed = BinnedModel(60, 1, 40, 0, template_events=25), BinnedModel(60, 1, 40, 8)
    assert (counted.limit(), counted.significance()) == pytest.approx((closed.limit(), closed.significance()))
    # Both counts measure one rate: (60 + 25) events in 1 + 25/40 windows.
    assert np.ravel(counted.fitted_background()) == pytest.approx([85 / 1.625, 85**0.5 / 1.625], rel=1e-5)


@given(st.lists(st.floats(-3, 3), min_size=5, max_size=5))
def test_the_gradient_is_that_of_the_likelihood(x):
    moves = [Systematic("a", ([3, 4], [5, 7]), ([20, 9], [21, 11])), Systematic("b", ([4, 6], [4.4, 6.1]))]
    likelihood = BinnedModel([25, 0], [4, 6], [20, 10], [2, 0], systematics=moves, template_events=9)._likelihood
    point = np.r_[abs(x[0]), x[1:]] / [1, 1, 1, 3, 3]
    numerical = approx_fprime(point, lambda at: likelihood.deviance(at, likelihood.observed)[0], 1e-7)
    assert likelihood.deviance(point, likelihood.observed)[1] == pytest.approx(numerical, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize(
    "more",
    [
        {"template_events": 2.5},
        {"free_shares": [[0.5]]},
        {"systematics": [Systematic("a"), Systematic("a")]},
        {"systematics": [Systematic("a", ([1, 1], [2, 2]))]},
    ],
)
def test_bad_shared_uncertainties_are_refused(more):
    with pytest.raises(HepadError, match="binned model needs"):
        BinnedModel(5, 1, 3, 0, **more)
