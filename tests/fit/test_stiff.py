import numpy as np
import pytest

from hepad.fit.stiff import stiff_fit

X = np.linspace(-1, 1, 60)


def falling(events):
    shape = np.exp(-4 * X - 2 * X**2 - 0.3 * X**3)
    return events * shape / shape.sum()


@pytest.mark.parametrize("events", [1e4, 1e8])
def test_it_follows_a_smooth_spectrum(events):
    np.testing.assert_allclose(stiff_fit(falling(events)), falling(events), rtol=0.05)


@pytest.mark.parametrize("place", [0, 15, 30, 45, 59])
def test_a_narrow_peak_only_raises_the_total(place):
    smooth = falling(1e5)
    counts = smooth.copy()
    counts[place] += 20 * np.sqrt(smooth[place])
    np.testing.assert_allclose(stiff_fit(counts), smooth * counts.sum() / smooth.sum(), rtol=0.05)
