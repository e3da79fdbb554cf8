import awkward as ak
import fastjet
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from hepad import HepadError, nsubjettiness
from hepad.jets.cluster import leading_jets
from hepad.jets.particles import Particles
from hepad.jets.subjettiness import taus

CONTRIB_AXES = {"one-pass": "OnePass_KT_Axes", "kt": "KT_Axes"}


def contrib(jets, beta, axes="one-pass"):
    sequence = fastjet.ClusterSequence(
        Particles.of(jets).to_awkward(), fastjet.JetDefinition(fastjet.cambridge_algorithm, 1.0)
    )
    values = sequence.njettiness("UnnormalizedMeasure", CONTRIB_AXES[axes], njets=list(range(1, 10)), beta=beta)
    return ak.to_numpy(values)


def sprays(seed, counts, width=0.3, mass=0.0, phi=0.0):
    rng, total = np.random.default_rng(seed), sum(counts)
    pt, eta, offset = rng.exponential(20, total) + 0.5, rng.normal(1, width, total), rng.normal(0, width, total)
    return ak.unflatten(ak.zip({"pt": pt, "eta": eta, "phi": phi + offset, "mass": np.full(total, mass)}), counts)


@pytest.fixture(scope="module")
def jets(events):
    return leading_jets(Particles.of(events), 1.0).constituents.to_awkward()


@pytest.mark.parametrize("axes", CONTRIB_AXES)
@pytest.mark.parametrize("beta", [0.5, 1.0, 1.5, 2.0])
def test_simulated_jets_match_fastjet_contrib(jets, beta, axes):
    np.testing.assert_allclose(
        nsubjettiness(jets, beta=beta, axes=axes), contrib(jets, beta, axes), rtol=1e-4 if beta < 1 else 1e-8
    )


@given(
    st.integers(0, 999),
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.sampled_from([0.01, 0.3, 2.0]),
    st.sampled_from([0.0, 5.0]),
    st.floats(-7, 7),
    st.sampled_from(list(CONTRIB_AXES)),
)
def test_small_wide_and_massive_jets_match_fastjet_contrib(seed, counts, width, mass, phi, axes):
    jets = sprays(seed, counts, width, mass, phi)
    np.testing.assert_allclose(nsubjettiness(jets, axes=axes), contrib(jets, 1.0, axes), rtol=1e-6, atol=1e-9)


def test_a_jet_of_thousands_of_particles():
    jets = sprays(0, [3000])
    np.testing.assert_allclose(nsubjettiness(jets, beta=2), contrib(jets, 2.0), rtol=1e-8)


@pytest.mark.parametrize("beta", [0.5, 1.0, 3.0])
def test_flat_jets_whose_particles_keep_changing_their_axis_match_fastjet_contrib(beta):
    eta, phi = np.random.default_rng(0).uniform(-1, 1, (2, 4, 200))
    jets = ak.from_regular(ak.zip({"pt": np.linspace(1, 2, 800).reshape(4, 200), "eta": eta, "phi": phi}))
    np.testing.assert_allclose(nsubjettiness(jets, beta=beta), contrib(jets, beta), rtol=1e-4 if beta < 1 else 1e-8)


def test_a_tau_does_not_depend_on_what_is_computed_with_it(jets):
    together = taus(Particles.of(jets), range(1, 10), [0.5, 1.0, 2.0], "one-pass")
    alone = taus(Particles.of(jets[::-1]), [6], [1.0], "one-pass")
    np.testing.assert_array_equal(alone[::-1, 0, 0], together[:, 1, 5])


def test_particles_in_one_place_have_no_substructure():
    jet = ak.Array([[{"pt": 10.0, "eta": 0.5, "phi": 1.0}] * 300])
    np.testing.assert_allclose(nsubjettiness(jet), np.zeros((1, 9)), atol=1e-9)


def test_given_axes_follow_the_closed_form():
    jet = [{"pt": 10.0, "eta": 0.0, "phi": np.pi - 0.1}, {"pt": 30.0, "eta": 0.4, "phi": -np.pi + 0.2}]
    values = nsubjettiness(ak.Array([[jet]]), n=[1, 2, 3], beta=2, axes=ak.Array([[jet]]))
    np.testing.assert_allclose(values, [[[30 * (0.4**2 + 0.3**2), 0, np.nan]]], atol=1e-12)


@pytest.mark.parametrize("axes", CONTRIB_AXES)
def test_nesting_masks_and_slices_are_kept(jets, axes):
    flat = nsubjettiness(jets[:6], n=[3, 1], axes=axes).tolist()
    nested = ak.unflatten(jets[:6], [2, 0, 3, 1])
    assert nsubjettiness(nested, n=[3, 1], axes=axes).tolist() == [flat[:2], [], flat[2:5], flat[5:]]
    assert nsubjettiness(nested[::-2, :2], n=[3, 1], axes=axes).tolist() == [flat[5:], []]
    masked = ak.mask(ak.pad_none(nested, 1), [False, True, True, True])
    assert nsubjettiness(masked, n=[3, 1], axes=axes).tolist() == [None, [None], flat[2:5], flat[5:]]
    assert nsubjettiness(nested[:0], axes=axes).tolist() == []
    assert nsubjettiness(nested[:1, :, :0], n=[1], axes=axes).tolist() == [[[0], [0]]]


def test_any_coordinates_and_padding_give_the_same():
    jets = sprays(0, [30, 12], mass=1.0)
    vectors = vector.zip({name: jets[name] for name in jets.fields})
    padded = ak.concatenate([ak.zip({name: jets[name][:, :3] * 0 for name in jets.fields}), jets], axis=1)
    for same in (vectors, vectors.to_xyzt(), vectors.to_rhophithetatau(), ak.pad_none(jets, 50), padded):
        np.testing.assert_allclose(nsubjettiness(same), nsubjettiness(jets), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": [0]}, "from 1 to 9"),
        ({"n": [10]}, "from 1 to 9"),
        ({"beta": 0}, "beta"),
        ({"axes": "onepass"}, "one-pass"),
    ],
)
def test_bad_options_are_refused(jets, options, cause):
    with pytest.raises(HepadError, match=cause):
        nsubjettiness(jets, **options)
