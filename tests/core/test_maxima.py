"""The maxima of a curve are SciPy's, to the last digit."""

import numpy as np
from scipy import signal

from hepad.core.maxima import find_peaks, peak_widths


def test_against_scipy():
    rng = np.random.default_rng(0)
    compared = 0
    for trial in range(300):
        size = rng.integers(0, 80)
        curve = rng.poisson(3, size).astype(float) if trial % 2 else rng.normal(size=size).cumsum()
        if trial % 5 == 0:
            curve[rng.random(size) < 0.05] = np.nan
        distance = int(rng.integers(1, 13))
        np.testing.assert_array_equal(
            find_peaks(curve, distance=distance)[0], signal.find_peaks(curve, distance=distance)[0]
        )
        least = rng.integers(0, 4, size).astype(float)
        tops, properties = find_peaks(curve, prominence=least)
        expected_tops, expected = signal.find_peaks(curve, prominence=least)
        np.testing.assert_array_equal(tops, expected_tops)
        np.testing.assert_array_equal(properties["prominences"], expected["prominences"])
        np.testing.assert_array_equal(peak_widths(curve, tops), signal.peak_widths(curve, tops))
        compared += len(tops)
    assert compared > 1000
