import json
from itertools import chain

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES

from hepad.jets.energy_flow import polynomials
from hepad.jets.graphs import graph_named, graphs_up_to, name_of, standard_form
from hepad.jets.particles import Particles, momenta

PARTICLES = st.lists(st.tuples(st.floats(1, 100), st.floats(-1, 1), st.floats(-3.14, 3.14)), min_size=1, max_size=10)


def jet_of(particles):
    return Particles.of(ak.zip(dict(zip(("pt", "eta", "phi"), np.array(particles).T[:, None], strict=True))))


def test_they_equal_energyflow_and_keep_their_names(jets):
    expected = json.loads((SAMPLES / "energyflow.json").read_text())
    assert sorted(expected) == sorted(map(name_of, graphs_up_to(7)))
    found = polynomials(jets.subset(np.arange(len(jets)) < 2), list(map(graph_named, expected)), 1.0)
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-8)


def test_the_numbers_of_graphs_are_those_of_the_paper():
    assert np.bincount(list(map(len, graphs_up_to(7)))).tolist() == [0, 1, 2, 5, 12, 33, 103, 333]
    assert [graph_named(name) for name in ("efp", "efp_00", "efp_01_23", "efp_12", "efp_01x")] == [None] * 5


@given(st.sampled_from(graphs_up_to(5)), st.permutations(range(6)))
def test_a_graphs_name_does_not_depend_on_how_it_is_numbered(graph, numbers):
    assert standard_form(tuple((numbers[b], numbers[a]) for a, b in reversed(graph))) == graph


@given(PARTICLES, st.sampled_from(graphs_up_to(5)), st.sampled_from([0.5, 1.0, 2.0]))
def test_they_equal_their_definition(particles, graph, beta):
    p = momenta((jet := jet_of(particles)).p4)
    theta = np.array([p.deltaR(one) for one in p]) ** beta
    factors = [*((theta, edge) for edge in graph), *((p.pt / p.pt.sum(), [k]) for k in set(chain(*graph)))]
    expected = np.einsum(*chain(*factors), [])
    assert polynomials(jet, [graph], beta).item() == pytest.approx(expected, rel=1e-6, abs=1e-7)


def test_a_jets_values_do_not_depend_on_the_other_jets_or_graphs(jets):
    graphs, some = graphs_up_to(5), np.arange(len(jets)) % 7 == 0
    together = polynomials(jets, graphs, 1.0)
    np.testing.assert_array_equal(polynomials(jets.subset(some), graphs[::3], 1.0), together[::3, some])
