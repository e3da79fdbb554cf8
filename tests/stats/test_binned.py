import numpy as np
import pytest
from support import optional_module

from hepad import BinnedModel, HepadError, asimov_significance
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
