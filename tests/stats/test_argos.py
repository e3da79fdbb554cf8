import numpy as np
import pytest

from hepad.stats.argos import argos


def test_argos_of_a_known_excess():
    """A tenth of the data lies above all but 1% of the template, which gives 0.109/√0.01 − √0.01."""
    template = np.repeat([0.0, 1.0], [9900, 100])
    assert argos(np.repeat([0.0, 1.0], [8910, 1090]), template, np.ones(10_000)) == pytest.approx(0.99)
    assert argos(template, template, np.ones(10_000)) == pytest.approx(0, abs=1e-12)
