import numpy as np
from hist import intervals

from hepad.report.error_bars import poisson_interval


def test_the_intervals_are_those_of_hist():
    counts = np.array([0, 0.3, 1, 2, 17.5, 1e4, 1e9])
    np.testing.assert_allclose(poisson_interval(counts), intervals.poisson_interval(counts), rtol=1e-12)
