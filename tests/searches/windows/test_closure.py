import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepad.core.regions import scan_windows
from hepad.searches.windows.closure import closures, local_z
from hepad.searches.windows.tally import Count
from hepad.searches.windows.toys import Calibration

WINDOWS = scan_windows(3100, 3900, 100, 400)


def applied(observed):
    return np.array([c.applied[0] for c in closures(WINDOWS, [[Count(n, 1000.0, 500.0, 2000)] for n in observed])])


def test_a_common_excess_is_corrected():
    assert applied([1400] * 9) == pytest.approx(0.4, abs=0.02)
    assert not applied([1010] * 9).any()


def test_a_signal_raises_no_windows_correction():
    assert not applied([1000, 1030, 1250, 1900, 2000, 1800, 1200, 1000, 1000])[2:7].any()


def test_a_window_is_not_its_own_control():
    counts = [[Count(1000, 1000.0, 500.0, 2000)]] * 9
    for window, closure in zip(WINDOWS, closures(WINDOWS, counts), strict=True):
        assert closure.controls
        assert not any(map(window.overlaps, closure.controls))


@given(st.integers(0, 10**7), st.floats(1e-3, 1e6), st.floats(0, 5))
def test_local_significances_stay_finite(observed, expected, nonclosure):
    z = local_z(*np.array([[observed], [expected], [expected**2 / 3], [nonclosure]]))
    assert np.isfinite(z).all()
    assert z * (observed - expected * (1 + nonclosure)) >= 0


def test_the_global_p_value_counts_the_data_too():
    toys = np.linspace(0, 3, 39).tolist()
    assert Calibration.of("permuted masses", "", toys, 2.9).p == 3 / 40
    beyond = Calibration.of("permuted masses", "", toys, 8)
    assert (beyond.p, beyond.is_bound) == (1 / 40, True)
    assert beyond.extrapolated_p < beyond.p
    assert "only a bound" in str(beyond)
    assert "not a measurement" in str(beyond)
