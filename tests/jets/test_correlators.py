import awkward as ak
import numpy as np
import pytest
from observables import fastjet_ecf

from hepad import HepadError
from hepad.jets.built_in.ecf import Correlators
from hepad.jets.observable import values_of
from hepad.jets.particles import Particles


def test_they_equal_fastjet_contrib(jets):
    jets = jets.subset(jets.counts >= 3)
    found, expected = values_of(Correlators((0.5, 1, 2)), jets), fastjet_ecf(jets, (0.5, 1, 2))
    assert list(found) == list(expected)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), rtol=1e-9)


def test_jets_with_too_few_particles_for_a_triple():
    lists = ak.zip({"pt": [[9.0], [30, 10], [9, 9, 9]], "eta": [[0.0], [0, 0.4], [1, 1, 1]], "phi": 2.0})
    found = values_of(Correlators((1,)), Particles.of(lists))
    np.testing.assert_allclose(found.pop("e2_b1"), [0, 0.75 * 0.25 * 0.4, 0], atol=1e-15)
    assert not np.any(list(found.values()))


def test_a_huge_jet_is_refused_at_once():
    with pytest.raises(HepadError, match="20,000 constituents, but the observable 'ecf' takes at most 1,000"):
        values_of(Correlators(), Particles(np.ones((20_000, 4)), np.array([20_000])))
