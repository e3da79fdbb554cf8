"""Four-vectors give the same table under any spelling of their branches."""

import shlex

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from support import SAMPLES, assert_same_columns, write_tree

import hepad
from hepad import HepadError, HepadWarning

pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("ignore:.*use unseen rows")]

POLAR = ("pt", "eta", "phi", "mass")
CARTESIAN = ("px", "py", "pz", "E")
SPELLINGS = {
    "suffix on some": (POLAR, "Jet_pt_NOSYS Jet_eta Jet_phi Jet_m_NOSYS"),
    "suffix on all": (CARTESIAN, "Jet_px_nominal Jet_py_nominal Jet_pz_nominal Jet_energy_nominal"),
    "tag in the middle": (POLAR, "Jet_NOSYS_pt Jet_eta Jet_phi Jet_NOSYS_m"),
    "camel case": (("pt", "eta", "phi", "E"), "JetPt_nom JetEta JetPhi JetEnergy_nom"),
    "xAOD": (POLAR, "JetAuxDyn.pt JetAuxDyn.eta JetAuxDyn.phi JetAuxDyn.m"),
    "Key4hep": (CARTESIAN, "Jet.momentum.x Jet.momentum.y Jet.momentum.z Jet.energy"),
}
ODD = {"pt": "transverse", "eta": "Jet_rap", "phi": "Jet_azimuth", "E": "Jet_en"}


@pytest.fixture(scope="module")
def four_vectors():
    rng, n = np.random.default_rng(0), 3 * 600
    polar = [300 + rng.exponential(400, n), rng.normal(0, 1, n), rng.uniform(-3, 3, n), rng.uniform(20, 200, n)]
    return vector.zip({name: ak.unflatten(values, 3) for name, values in zip(POLAR, polar, strict=True)})


def stored(four_vectors, roles, names, scale=1):
    scales = {role: 1 if role in ("eta", "phi") else scale for role in roles}
    return {name: getattr(four_vectors, role) * scales[role] for role, name in zip(roles, names, strict=True)}


def plain(four_vectors):
    return stored(four_vectors, POLAR, [f"Jet_{role}" for role in POLAR])


def table_of(branches, /, **options):
    hepad.write_features(write_tree("in.root", branches), "out.parquet", jobs=1, force=True, **options)
    return hepad.read_table("out.parquet")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_usual_spellings(cli, four_vectors, spelling):
    roles, names = SPELLINGS[spelling]
    twins = {"Jet_pt_JER__1up": four_vectors.pt * 2, "Jet_JER__1up_pt": four_vectors.pt * 3}
    branches = twins | stored(four_vectors, roles, names.split(), scale=1000)
    options = {"jets": "Jet", "jet_cut": "pt > 400 && mass > 30"}
    expected = hepad.jet_features(plain(four_vectors), **options)
    assert 100 < ak.sum(expected.selected) < len(expected)
    assert_same_columns(table_of(branches, unit="MeV", **options), expected, rtol=1e-4)
    assert_same_columns(hepad.jet_features(branches, unit="MeV", **options), expected, rtol=1e-4)
    facts = cli.json("inspect", "in.root")
    assert list(facts["four_vector"].values()) == names.split()
    assert facts["example"].endswith("--unit MeV")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_particles_have_the_same_spellings(four_vectors, spelling):
    roles, names = SPELLINGS[spelling]
    few = four_vectors[:20]
    expected = table_of(stored(few, POLAR, [f"Clus_{role}" for role in POLAR]), n=1, beta=1)
    branches = stored(few, roles, names.replace("Jet", "Clus").split()) | {"Clus_pt_JER__1up": few.pt * 2}
    for options in ({}, {"particles": "Clus"}):
        assert table_of(branches, n=1, beta=1, **options).mjj.tolist() == pytest.approx(expected.mjj.tolist())


@pytest.mark.parametrize("kind", ["PolarMass", "PolarEnergy", "CartesianMass", "CartesianEnergy", "Lorentz", "Clones"])
def test_the_vectors_of_root(kind):
    pair = vector.obj(pt=500, eta=0, phi=0, mass=50) + vector.obj(pt=400, eta=0.5, phi=3, mass=80)
    hepad.write_features(SAMPLES / "vectors.root", "jets.parquet", jets=f"{kind}Jets", jobs=1)
    table = hepad.read_table("jets.parquet")
    assert table.mjj.tolist() == pytest.approx([pair.mass] * 3)
    assert table.heavy_mass.tolist() == pytest.approx([80] * 3)


@pytest.mark.parametrize("kind", ["PolarMass", "Lorentz"])
def test_the_vectors_of_root_in_memory(kind):
    with uproot.open(SAMPLES / "vectors.root") as file:
        events = file["Events"].arrays(filter_name=f"{kind}Jets*")
    assert hepad.jet_features(events, jets=f"{kind}Jets").heavy_pt.tolist() == pytest.approx([400] * 3)


def test_unsplit_vectors_are_refused_with_the_cause():
    with pytest.raises(HepadError, match="write it split"):
        hepad.write_features(SAMPLES / "vectors.root", "jets.parquet", jets="UnsplitJets", jobs=1)


def test_other_branches_lose_the_tag_too(four_vectors):
    groomed = ak.where(four_vectors.mass > 100, four_vectors.mass / 2, -1)
    others = {"Jet_msoftdrop": groomed, "Jet_tau1": four_vectors.pt / 1e4, "Jet_tau2": four_vectors.mass / 1e4}
    branches = plain(four_vectors) | others
    tagged = {f"{name}_NOSYS": values for name, values in branches.items()}
    expected = hepad.jet_features(branches, jets="Jet", jet_mass="msoftdrop", jet_cut="tau1 > 0.04")
    for tag in ("", "_NOSYS"):
        table = table_of(tagged, jets="Jet", jet_mass=f"msoftdrop{tag}", jet_cut=f"tau1{tag} > 0.04")
        assert_same_columns(table, expected)


def test_a_cut_on_the_energy_is_in_gev(four_vectors):
    branches = stored(four_vectors, CARTESIAN, [f"Jet_{role}_NOSYS" for role in CARTESIAN], scale=1000)
    table = table_of(branches, jets="Jet", unit="MeV", jet_cut="E_NOSYS > 900")
    assert table.selected.tolist() == (ak.sum(four_vectors.E > 900, axis=1) >= 2).tolist()


@pytest.mark.parametrize("rival", ["Jet_pt", "Jet_pt_nominal", "Jet_PT_NOSYS"])
def test_two_branches_for_one_component_are_refused(cli, four_vectors, rival):
    roles, names = SPELLINGS["suffix on some"]
    branches = stored(four_vectors, roles, names.split()) | {rival: four_vectors.pt * 2}
    with pytest.raises(HepadError, match=f"{rival}.* could each be the same component"):
        table_of(branches, jets="Jet")
    assert "could each be" in cli.json("inspect", "in.root")["note"]
    for name in ("Jet_pt_NOSYS", rival):
        table = table_of(branches, jets="Jet", branches={"pt": name})
        assert np.allclose(np.maximum(table.light_pt, table.heavy_pt), ak.max(branches[name], axis=1))


def test_two_branches_for_one_component_of_particles_are_refused(four_vectors):
    branches = stored(four_vectors, ("pt", "pt", "eta", "phi"), ["c_pt_NOSYS", "c_pt_nom", "c_eta", "c_phi"])
    with pytest.raises(HepadError, match="could each be the same component"):
        table_of(branches)


def test_jets_named_after_their_algorithm_are_not_taken_for_particles(four_vectors):
    branches = stored(four_vectors, POLAR, [f"recojet_antikt10UFO_NOSYS_{role}" for role in POLAR])
    with pytest.raises(HepadError, match='take its own jets with `jets="recojet_antikt10UFO"`'):
        table_of(branches)


def test_a_variation_is_not_taken_for_the_nominal(four_vectors):
    with pytest.raises(HepadError, match=r"make no four-vectors; name .* `branches=`"):
        table_of(stored(four_vectors, POLAR, ["Jet_pt_JER__1up", "Jet_eta", "Jet_phi", "Jet_m_NOSYS"]), jets="Jet")


def test_plain_names_come_first_and_one_branch_can_be_replaced(four_vectors):
    branches = plain(four_vectors) | {"Jet_pt_nom": four_vectors.pt * 2}
    nominal = table_of(branches, jets="Jet")
    assert_same_columns(nominal, hepad.jet_features(plain(four_vectors), jets="Jet"))
    doubled = table_of(branches, jets="Jet", branches={"pt": "pt_nom"}, jet_cut="pt == 2 * Jet_pt")
    assert np.allclose(doubled.light_pt, 2 * nominal.light_pt)


@pytest.mark.parametrize(
    ("branches", "cause"),
    [
        ({"weight": "Jet_pt"}, "cannot have the role 'weight'"),
        ({"pt": "Jet_pz"}, "no column 'Jet_pz'"),
        ({"pt": "rho"}, "does not hold a list"),
        ({"pt": "Jet_pt", "px": "Jet_pt"}, "make no four-vectors"),
        ("pt", "role=branch"),
        (3, "role=branch"),
    ],
)
def test_bad_names_are_refused(four_vectors, branches, cause):
    with pytest.raises(HepadError, match=cause):
        table_of(plain(four_vectors) | {"rho": np.ones(len(four_vectors))}, jets="Jet", branches=branches)


def test_any_spelling_can_be_named(cli, four_vectors):
    branches = stored(four_vectors, ODD, ODD.values(), scale=1000)
    expected = hepad.jet_features(plain(four_vectors), jets="Jet", jet_cut="pt > 400")
    options = {"jets": "Jet", "branches": ODD, "unit": "MeV", "jet_cut": "pt > 400"}
    assert_same_columns(hepad.jet_features(branches, **options), expected, rtol=1e-4)
    write_tree("odd.root", branches)
    flag = ",".join(f"{role}={name}" for role, name in ODD.items())
    example = cli.json("inspect", "odd.root", "--jets", "Jet", "--branches", flag)["example"]
    cli.json(*shlex.split(example)[1:], "--jet-cut", "pt > 400", "--output", "odd.parquet")
    assert_same_columns(hepad.read_table("odd.parquet"), expected, rtol=1e-4)


def trained_on(cli, branches, /, **options):
    """Train model.hepad on the jets of in.root, and return its scores for their table."""
    table_of(branches, jets="Jet", **options)
    template = write_tree("template.root", {name: values[:, :2] for name, values in branches.items()})
    hepad.write_features(template, "template.parquet", jets="Jet", jobs=1, **options)
    tables = ("--data", "out.parquet", "--template", "template.parquet", "--no-window")
    cli.json("train", *tables, "--features", "light_pt,light_mass", "--members", "1", "--output", "model.hepad")
    return scores_of("out.parquet").score


def scores_of(file, **options):
    hepad.write_scores("model.hepad", file, "scores.parquet", jobs=1, force=True, **options)
    return hepad.read_table("scores.parquet")


@pytest.mark.slow
def test_a_model_remembers_the_named_branches(cli, four_vectors):
    expected = trained_on(cli, stored(four_vectors, ODD, ODD.values()), branches=ODD)
    assert scores_of("in.root").score.tolist() == expected.tolist()
    with pytest.warns(HepadWarning, match="from the usual branches"):
        scores_of(write_tree("plain.root", plain(four_vectors)))
    renamed = dict(zip(ODD, "abcd", strict=True))
    with pytest.warns(HepadWarning, match="its jets are from a, b, c"):
        scores = scores_of(write_tree("renamed.root", stored(four_vectors, ODD, "abcd")), branches=renamed)
    assert scores.score.tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("spelling", ["suffix on some", "tag in the middle"])
def test_a_variation_takes_the_place_of_the_tag(cli, four_vectors, spelling):
    roles, names = SPELLINGS[spelling]
    branches, pt = stored(four_vectors, roles, names.split()), names.split()[0]
    nominal = trained_on(cli, branches | {pt.replace("NOSYS", "JER__1up"): four_vectors.pt * 1.5})
    scores = scores_of("in.root", variations=["JER__1up"])
    shifted = scores_of(write_tree("shifted.root", branches | {pt: four_vectors.pt * 1.5}))
    assert scores.score.tolist() == nominal.tolist() != shifted.score.tolist()
    assert scores.score_JER__1up.tolist() == shifted.score.tolist()
