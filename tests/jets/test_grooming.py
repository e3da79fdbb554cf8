import awkward as ak
import numpy as np
import pytest
from observables import fastjet_softdrop

from hepad.jets.grooming import soft_drop
from hepad.jets.particles import Particles


@pytest.mark.parametrize("settings", [(0.1, 0.0, 1.0), (0.05, 1.0, 0.8), (0.5, 2.0, 0.4), (0.0, 0.0, 1.0)])
def test_it_equals_fastjet_contrib(jets, settings):
    expected = list(fastjet_softdrop(jets, *settings).values())
    np.testing.assert_allclose(soft_drop(jets, *settings), expected, rtol=1e-7, atol=1e-9)


def test_a_soft_particle_is_dropped_even_across_the_seam_of_phi():
    lists = {"pt": [[300.0, 100, 5], [300, 5], [300]], "phi": [[3.1, -3.1, 2.5], [0, 0.5], [1]]}
    values = soft_drop(Particles.of(ak.zip(lists | {"eta": ak.Array(lists["pt"]) * 0})), 0.1, 0.0, 1.0)
    angle = 2 * np.pi - 6.2
    np.testing.assert_allclose(values.T, [[2 * np.sqrt(300 * 100) * np.sin(angle / 2), 0.25, angle], [0] * 3, [0] * 3])
