"""Four-vectors in expressions, against coffea, closed forms and the awkward arrays of the library vector."""

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from support import optional_module, reference, write_tree

import hepad
from hepad.features.preparation import Preparation
from hepad.features.table import Table
from hepad.io.memory import MemorySource

ROWS = 400
PAIR_MASS = "(Muon[0] + Muon[1]).mass"


def made_up(seed, mass):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 5, ROWS)
    size = counts.sum()
    fields = {
        "pt": 5 + rng.exponential(40, size),
        "eta": rng.normal(0, 1.5, size),
        "phi": rng.uniform(-np.pi, np.pi, size),
        "mass": np.full(size, mass),
        "charge": rng.choice([-1, 1], size),
    }
    return ak.unflatten(ak.zip(fields), counts)


STORED = {"Muon": made_up(0, 0.10566), "Jet": made_up(1, 12.0)}
MUONS, JETS = map(vector.Array, STORED.values())
EVENTS = {f"{name}_{field}": own[field] for name, own in STORED.items() for field in own.fields}
EVENTS |= {"MET_pt": np.full(ROWS, 30.0), "MET_phi": np.linspace(-3, 3, ROWS)}
MET = vector.zip({"pt": EVENTS["MET_pt"], "phi": EVENTS["MET_phi"]})


def nth(objects, place):
    return ak.pad_none(objects, place + 1)[:, place]


def computed(text, events=EVENTS, **earlier):
    table = Preparation.of(define=earlier | {"result": text}).table(MemorySource(events, "events"))
    return table.read(["result"])["result"]


def assert_close(found, expected, rtol=1e-9, atol=1e-9):
    expected = ak.to_numpy(ak.fill_none(ak.ravel(expected), np.nan))
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(ak.to_numpy(ak.ravel(found)), expected, rtol=rtol, atol=atol)


@pytest.mark.filterwarnings("ignore:Missing cross-reference", "ignore:Branch .* already exists")
@pytest.mark.parametrize(
    ("file", "collections"), [("nano_tt_v12.root", ["Muon", "Electron", "Jet"]), ("pfnano.root", ["Jet", "FatJet"])]
)
def test_pairs_in_nanoaod_are_coffeas(file, collections):
    nanoevents = optional_module("coffea.nanoevents")
    path = str(reference(f"data/public/{file}"))
    events = nanoevents.NanoEventsFactory.from_root({path: "Events"}, mode="virtual").events()
    expected = {}
    for name in collections:
        # coffea computes in the file's single precision, in which the mass of a close pair loses digits.
        fields = {field: ak.values_astype(events[name][field], float) for field in ("pt", "eta", "phi", "mass")}
        objects = ak.zip(fields, with_name="PtEtaPhiMLorentzVector", behavior=events.behavior)
        for text, chosen in ((name, objects), (f"{name}[{name}.pt > 10]", objects[objects.pt > 10])):
            first, second = nth(chosen, 0), nth(chosen, 1)
            for field in ("mass", "pt", "eta", "phi", "rapidity"):
                expected[f"({text}[0] + {text}[1]).{field}"] = getattr(first + second, field)
            expected[f"delta_r({text}[0], {text}[1])"] = first.delta_r(second)
            expected[f"delta_phi({text}[0], {text}[1])"] = first.delta_phi(second)
    define = {f"x{k}": text for k, text in enumerate(expected)}
    table = hepad.read_table(path, columns=list(define), define=define)
    for name, text in define.items():
        assert_close(table[name], expected[text], rtol=1e-5, atol=0)


HARD = MUONS[MUONS.pt > 25]
CASES = {
    PAIR_MASS: lambda: (nth(MUONS, 0) + nth(MUONS, 1)).mass,
    "(muon[0] + MUON[1]).M()": lambda: (nth(MUONS, 0) + nth(MUONS, 1)).mass,
    "(Muon[0] + Muon[1] - Jet[0]).pz": lambda: nth(MUONS, 0).pz + nth(MUONS, 1).pz - nth(JETS, 0).pz,
    "(Muon[Muon.pt > 25][0] + Jet[1]).rapidity": lambda: (nth(HARD, 0) + nth(JETS, 1)).rapidity,
    "Muon[Muon.pt > 25][1].charge": lambda: nth(HARD, 1).charge,
    "len(Muon[Muon.pt > 25]) + Jet.size()": lambda: ak.num(HARD) + ak.num(JETS),
    "Jet.rapidity": lambda: JETS.rapidity,
    "Jet.E()": lambda: JETS.energy,
    "sum(Jet).mass": lambda: ak.sum(JETS, axis=1).mass,
    "(-Jet.sum()).px": lambda: -ak.sum(JETS.px, axis=1),
    "Jet[0].DeltaR(Muon[0] + Muon[1])": lambda: nth(JETS, 0).deltaR(nth(MUONS, 0) + nth(MUONS, 1)),
    "delta_eta(Jet[0], Jet[1])": lambda: nth(JETS, 0).deltaeta(nth(JETS, 1)),
    "MET.delta_phi(Jet)": lambda: MET.deltaphi(JETS),
    "(Muon[0] + MET).pt": lambda: (nth(MUONS, 0).to_Vector2D() + MET).pt,
    "(p4(30, 0, 0, 0) + p4(MET.pt, 0, MET.phi, 0)).mass": lambda: 60 * np.abs(np.sin(MET.phi / 2)),
    "p4(Jet.pt, Jet.eta, Jet.phi, 0)[1].energy": lambda: nth(JETS, 1).p,
    "Alt$(Muon[2].p, -1)": lambda: ak.fill_none(nth(MUONS, 2).p, -1),
    "len(Jet[delta_r(Jet, Muon[0]) > 2])": lambda: ak.fill_none(ak.sum(JETS.deltaR(nth(MUONS, 0)) > 2, axis=1), 0),
}


@pytest.mark.parametrize("text", CASES)
def test_against_vector(text):
    assert_close(computed(text), CASES[text]())


@pytest.mark.parametrize(
    "names",
    [
        {"pt": "Mu.PT", "eta": "Mu.Eta", "phi": "Mu.Phi", "mass": "Mu.Mass"},
        {"pt": "mu_pt_NOSYS", "eta": "mu_eta", "phi": "mu_phi", "energy": "mu_e_NOSYS"},
        {"pt": "muPt", "eta": "muEta", "phi": "muPhi", "mass": "muM"},
        {"px": "mu.fP.fX", "py": "mu.fP.fY", "pz": "mu.fP.fZ", "energy": "mu.fE"},
    ],
)
def test_any_spelling_and_any_coordinates(names):
    events = {column: getattr(MUONS, field) for field, column in names.items()}
    assert_close(computed("(mu[mu.pt > 25][0] + mu[mu.pt > 25][1]).mass", events), (nth(HARD, 0) + nth(HARD, 1)).mass)
    assert_close(computed("mu.charge", events | {"mu_charge_NOSYS": MUONS.charge}), MUONS.charge)
    assert_close(computed("delta_r(mu[0], mu[1])", events), nth(MUONS, 0).deltaR(nth(MUONS, 1)))


def test_delphes_with_a_defined_mass():
    path = reference("data/public/delphes.root")
    define = {"Track_mass": "0.14", "m": "(Jet[0] + Track[0]).mass", "tau2": "Jet[0].Tau[1]"}
    table = hepad.read_table(path, columns=["m", "tau2"], define=define)
    with uproot.open(path) as file:
        tree = file["Delphes"]
        jets = vector.zip({name.lower(): tree[f"Jet.{name}"].array() for name in ("PT", "Eta", "Phi", "Mass")})
        stored = {name.lower(): tree[f"Track.{name}"].array() for name in ("PT", "Eta", "Phi")}
        tracks = vector.zip(stored | {"mass": 0.14})
        assert_close(table.tau2, nth(tree["Jet.Tau[5]"].array()[:, :, 1], 0))
    assert_close(table.m, (nth(jets, 0) + nth(tracks, 0)).mass, rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "branches"),
    [
        ("Muon[0].pt", "Muon_pt"),
        ("Muon[Muon.charge > 0][0].px", "Muon_charge Muon_pt Muon_phi"),
        ("delta_r(Muon[0], Jet[0])", "Muon_eta Muon_phi Jet_eta Jet_phi"),
        ("(Muon[0] + Muon[1]).pt", "Muon_pt Muon_phi"),
        (PAIR_MASS, "Muon_pt Muon_eta Muon_phi Muon_mass"),
    ],
)
def test_only_needed_branches_are_read(text, branches):
    source = MemorySource(EVENTS, "events")
    Preparation.of(define={"x": text}).table(source).read(["x"])
    assert set(source.asked) == set(branches.split())


def test_a_column_wins_and_nan_stays_nan():
    events = {"a_pt": [3.0, np.nan], "a_eta": [0.0, 0.0], "a_phi": [0.0, 0.0], "a_mass": [4.0, 4.0], "a_p": [7.0, 7.0]}
    assert computed("a.p", events).tolist() == [7, 7]
    assert computed("a.pz", events, a_pz="9").tolist() == [9, 9]
    np.testing.assert_array_equal(computed("(a + a).energy", events), [10, np.nan])
    np.testing.assert_array_equal(computed("(a + a).eta", events), [0, np.nan])


def test_a_variation_reaches_the_vectors():
    events = EVENTS | {"Muon_pt_up": 2 * MUONS.pt}
    source = Preparation.of(define={"x": "(Muon[0] + Muon[1]).pt"}).table(MemorySource(events, "events")).source
    assert_close(Table(source, "up").read(["x"])["x"], 2 * (nth(MUONS, 0) + nth(MUONS, 1)).pt)


def test_events_with_too_few_objects_are_in_the_cut_flow(cli):
    write_tree("muons.root", STORED)
    pairs = int(ak.sum(ak.num(MUONS) >= 2))
    flow = cli.json("inspect", "muons.root", "--cut", f"{PAIR_MASS} > 0")["cutflow"]
    assert [count["events"] for count in flow.values()] == [ROWS, pairs]
    flow = hepad.search("muons.root", features="none", mass="m", define={"m": PAIR_MASS}).cutflow.to_json()
    assert (flow["all"]["events"], flow["with a finite m"]["events"]) == (ROWS, pairs)


def test_stored_jets_and_the_columns_made_of_them():
    events = ak.Array({"Jet": STORED["Jet"], "MET_pt": MET.pt, "MET_phi": MET.phi})
    define = {"m": "(light + heavy).mass", "angle": "delta_phi(light + heavy, MET)"}
    table = hepad.jet_features(events, jets="Jet", jet_cut="abs(delta_phi(Jet, MET)) > 1", define=define)
    kept = JETS[abs(JETS.deltaphi(MET)) > 1]
    kept = kept[ak.argsort(-kept.pt)]
    assert_close(table.m, (nth(kept, 0) + nth(kept, 1)).mass, rtol=1e-5)
    assert_close(table.angle, (nth(kept, 0) + nth(kept, 1)).deltaphi(MET), atol=1e-4)


def test_a_model_keeps_the_definitions_behind_its_vectors():
    massless = {name: values for name, values in EVENTS.items() if name != "Muon_mass"}
    halves = [{name: values[start::2] for name, values in massless.items()} for start in (0, 1)]
    define = {"Muon_mass": "0.10566", "unused": "MET_pt", "m": PAIR_MASS}
    classifier = hepad.HGBDT(members=1, random_state=0)
    model = hepad.train(*halves, features="m", define=define, classifier=classifier)
    scores = model.score(massless)
    assert list(model.provenance["feature_settings"]["definitions"]) == ["Muon_mass", "m"]
    np.testing.assert_array_equal(np.isfinite(scores), ak.num(MUONS) >= 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Muon[0] + Muon[1]", "it gives objects, and not numbers; end it in a field such as .mass"),
        ("(Muno[0] + Muon[1]).mass", "'Muno' is no column or collection; did you mean 'Muon'"),
        ("Muon[0].chrge", "'Muon' has no field 'chrge'; did you mean 'charge'"),
        ("(Muon[0] + Muon[1]).charge", "a computed vector has no field 'charge'"),
        ("(Muon[0] + MET).mass", "'MET' has no eta, which its mass needs; define the column MET_eta"),
        ("Muon_pt[0].mass", ".mass follows a number"),
        ("(2 * Muon[0]).pt", "objects can only be picked, counted, and added"),
        ("Muon[Jet].pt", "objects can only be picked, counted, and added"),
        ("delta_r(MET_pt, MET_phi)", "delta_r takes two objects"),
        ("delta_phi(MET, 1)", "delta_phi is given an object and a number"),
        ("Muon[0].boost(Jet[0])", "there is no method 'boost'"),
        ("Muon[0].DeltaR()", "the number of arguments of delta_r must be 2, not 1"),
        ("MET[0].pt", "it treats a single number as a list"),
        ("(Muon + Jet).mass", "it combines lists of different lengths"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(hepad.HepadError, match=message):
        computed(text)


def test_two_spellings_of_one_coordinate_are_refused():
    events = {"mu_pt_NOSYS": MUONS.pt, "mu_pt_nominal": MUONS.pt}
    with pytest.raises(hepad.HepadError, match="mu_pt_NOSYS, mu_pt_nominal could each be the pt of 'mu'"):
        computed("mu[0].pt", events)
