"""An experiment's own jets, against coffea, awkward and `vector`."""

import shlex
import warnings

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from support import SAMPLES, assert_same_columns, optional_module, reference, write_tree

import hepad
from hepad import HepadError

JET_CUT = "pt > 200 && abs(eta) < 2.5 && jetId >= 2"
OPTIONS = {"jet_mass": "msoftdrop", "jet_columns": ["tau1", "tau2", "n2b1"], "jet_cut": JET_CUT}
FLAGS = ("--jets", "FatJet", "--jet-mass", "msoftdrop", "--jet-columns", "tau1,tau2,n2b1", "--jet-cut", JET_CUT)


def fat_jets(events=400, seed=0):
    """Jets in no order, some of which fail the cut or hold sentinels."""
    rng = np.random.default_rng(seed)
    n = (counts := rng.integers(0, 5, events)).sum()
    fields = {"pt": 150 + rng.exponential(400, n), "eta": rng.normal(0, 1.5, n), "phi": rng.uniform(-3.14, 3.14, n)}
    fields |= {name: rng.exponential(80, n) for name in ("mass", "msoftdrop")}
    fields |= {name: rng.random(n) for name in ("tau1", "tau2", "n2b1")}
    fields["msoftdrop"][::11], fields["n2b1"][::7], fields["n2b1"][::13] = -1, -99968, -1
    fields = {name: values.astype(np.float32) for name, values in fields.items()}
    return ak.unflatten(ak.zip(fields | {"jetId": rng.choice([0, 2, 6], n).astype(np.uint8)}), counts)


def by_hand(jets):
    """What a user of coffea writes, for the events with two good jets."""
    jets = jets[(jets.pt > 200) & (abs(jets.eta) < 2.5) & (jets.jetId >= 2)]
    has_two = ak.num(jets) >= 2
    jets = jets[ak.argsort(jets.pt, ascending=False)][has_two][:, :2]
    jets = jets[ak.argsort(jets.msoftdrop, stable=True)]
    table = {"mjj": (jets[:, 0] + jets[:, 1]).mass, "delta_eta": abs(jets.eta[:, 0] - jets.eta[:, 1])}
    for name, jet in (("light", jets[:, 0]), ("heavy", jets[:, 1])):
        table |= {f"{name}_{field}": jet[field] for field in ("pt", "eta", "phi", "tau1", "tau2")}
        table[f"{name}_mass"] = ak.where(jet.msoftdrop > -1, np.maximum(jet.msoftdrop, 0), np.nan)
        table |= {f"{name}_n2b1": ak.where(jet.n2b1 < 0, np.nan, jet.n2b1), f"{name}_tau21": jet["tau2"] / jet["tau1"]}
    return has_two.to_numpy(), ak.zip(table | {"delta_mass": table["heavy_mass"] - table["light_mass"]})


def assert_as_by_hand(table, jets):
    has_two, expected = by_hand(jets)
    assert table.selected.tolist() == has_two.tolist()
    assert 10 < has_two.sum() < len(table)
    assert np.isnan(table.light_pt[~has_two].to_numpy()).all()
    assert_same_columns(table[has_two], expected, rtol=1e-4)


def as_vectors(jets):
    return ak.with_name(jets, "Momentum4D", behavior=vector.backends.awkward.behavior)


def nano_events(path, mode, schema="NanoAODSchema"):
    nanoevents = optional_module("coffea.nanoevents")
    with warnings.catch_warnings(action="ignore"):  # of the collections that a small file lacks
        return nanoevents.NanoEventsFactory.from_root(
            {str(path): "Events"},
            schemaclass=getattr(nanoevents, schema),
            mode=mode,
            **({"access_log": LOG} if mode == "virtual" else {}),
        ).events()


LOG = []


def write_nano(path, jets, **others):
    ids = {"run": np.ones(len(jets), np.uint32), "luminosityBlock": np.ones(len(jets), np.uint32)}
    return write_tree(path, ids | {"event": np.arange(len(jets), dtype=np.uint64), "FatJet": jets} | others)


def test_the_command_equals_awkward(cli):
    result = cli.json(
        "features", "--input", write_nano("nano.root", jets := fat_jets()), "--output", "out.root", *FLAGS
    )
    assert_as_by_hand(table := hepad.read_table("out.root"), as_vectors(jets))
    assert result["missing_values"]["light_mass"] == np.isnan(table.light_mass[table.selected].to_numpy()).sum() > 0
    assert_same_columns(table, hepad.jet_features(jets, **OPTIONS))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::RuntimeWarning")
def test_real_nanoaod_equals_coffea(cli):
    path = reference("data/public/nano_tt_v12.root")
    cli("features", "--input", path, "--output", "out.root", *FLAGS)
    events = nano_events(path, "virtual")
    assert_as_by_hand(table := hepad.read_table("out.root"), events.FatJet)
    assert_same_columns(table, hepad.jet_features(events, **OPTIONS))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["eager", "virtual", "dask"])
def test_nanoevents_in_every_mode(mode, tmp_path):
    jets, fired = fat_jets(), np.arange(400) % 3 > 0
    events = nano_events(write_nano(tmp_path / "nano.root", jets, HLT_Jet=fired, MET_pt=np.ones(400)), mode)
    LOG.clear()
    options = OPTIONS | {"jet_columns": "n2b1", "cut": "HLT_Jet && nFatJet < 4", "define": "lead = FatJet_pt[0]"}
    table = hepad.jet_features(events, **options)
    table = table.compute(scheduler="synchronous") if mode == "dask" else table
    has_two, expected = by_hand(as_vectors(jets))
    assert table.selected.tolist() == (has_two & fired & (ak.num(jets) < 4)).tolist()
    assert_same_columns(table[has_two], expected, ["mjj", "light_n2b1", "delta_mass"], rtol=1e-4)
    np.testing.assert_array_equal(table.lead, ak.fill_none(ak.firsts(jets.pt), np.nan))
    if mode == "virtual":
        branches = {access.branch for access in LOG}
        assert "FatJet_n2b1" in branches
        assert not branches & {"FatJet_tau1", "MET_pt", "event"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::RuntimeWarning")
def test_in_a_processor(tmp_path):
    processor, schemas = optional_module("coffea.processor"), optional_module("coffea.nanoevents")
    fileset = {"qcd": {"files": {str(write_nano(tmp_path / "nano.root", jets := fat_jets())): "Events"}}}

    def process(events):
        table = hepad.jet_features(events, **OPTIONS)
        return {"mjj": table.mjj[table.selected].tolist()}

    runner = processor.Runner(processor.IterativeExecutor(status=False), schema=schemas.NanoAODSchema, chunksize=200)
    np.testing.assert_allclose(sorted(runner(fileset, process)["mjj"]), np.sort(by_hand(as_vectors(jets))[1].mjj), 1e-4)


def test_other_layouts_give_the_same_table():
    jets = as_vectors(fat_jets())
    expected = hepad.jet_features(jets, jet_cut="pt > 300")
    double = as_vectors(ak.values_astype(jets, np.float64))
    in_mev = {"jet_pt": double.pt * 1e3, "jet_eta": jets.eta, "jet_phi": jets.phi, "jet_e": double.E * 1e3}
    cartesian = {"jetPx": double.px, "jetPy": double.py, "jetPz": double.pz, "jetM": jets.mass}
    padded = {f"jet_{x}": ak.fill_none(ak.pad_none(jets[x], 4, clip=True), -999) for x in ("pt", "eta", "phi", "mass")}
    for branches, unit in ((in_mev, "MeV"), (cartesian, None), (padded, None)):
        table = hepad.jet_features(branches, jets="jet", jet_cut="pt > 300", unit=unit)
        assert_same_columns(expected, table, rtol=1e-5, atol=1e-4)
    with pytest.raises(HepadError, match='unit="MeV"'):
        hepad.jet_features(in_mev, jets="jet")


def test_further_jets():
    jets = as_vectors(ak.values_astype(fat_jets(), np.float64))
    table = hepad.jet_features(jets, jet_mass="msoftdrop", n_jets=3)
    assert_same_columns(table, hepad.jet_features(jets, jet_mass="msoftdrop"))
    assert np.isnan(table.mjjj.to_numpy()).tolist() == (ak.num(jets) < 3).tolist()
    table, jets = table[ak.num(jets) > 2], jets[ak.argsort(jets.pt, ascending=False)][ak.num(jets) > 2]
    light = jets[:, :2][ak.argsort(jets.msoftdrop[:, :2], stable=True)][:, 0]
    expected = {"mjjj": (jets[:, 0] + jets[:, 1] + jets[:, 2]).mass, "m_light_jet3": (light + jets[:, 2]).mass}
    assert_same_columns(table, ak.zip(expected | {"jet3_tau21": jets["tau2"][:, 2] / jets.tau1[:, 2]}), rtol=1e-5)


def test_delphes(cli):
    words = shlex.split(cli.json("inspect", path := SAMPLES / "delphes.root")["example"])
    cli(*words[1:], "--output", "out.root", "--jet-columns", "tau1,tau2,NCharged", "--cut", "FatJet.Tau[0][0] > 0")
    table = hepad.read_table("out.root")
    with uproot.open(path) as file:
        soft, tau = (file["Delphes"][f"FatJet.{name}"].array()[:, :2] for name in ("SoftDroppedJet", "Tau[5]"))
    mass = vector.zip({"x": soft.fP.fX, "y": soft.fP.fY, "z": soft.fP.fZ, "t": soft.fE}).tau
    np.testing.assert_allclose(table.heavy_mass, ak.max(mass, axis=1), rtol=1e-6)
    heavy = tau[ak.argmax(mass, axis=1, keepdims=True)][:, 0]
    np.testing.assert_allclose(table.heavy_tau21, heavy[:, 1] / heavy[:, 0], rtol=1e-6)
    assert {"event", "weight", "light_NCharged"} <= set(table.fields)


@pytest.mark.parametrize("version", ["PFNano", "v15"])
def test_constituents_give_observables_and_the_jet_its_kinematics(version, cli, events):
    rng, events = np.random.default_rng(0), ak.values_astype(events[:8], np.float32)
    owner = ak.unflatten(rng.integers(-1, 3, ak.count(events.pt)), ak.num(events))
    weight = ak.unflatten(rng.choice([0, 0.5, 1], ak.count(events.pt)), ak.num(events))
    jets = fat_jets()[ak.num(fat_jets()) == 3][:8]
    name, index, pt = (
        ("PFCands", "pFCandsIdx", events.pt) if version == "PFNano" else ("PFCand", "pfCandIdx", events.pt * weight)
    )
    candidates = ak.zip({"pt": pt, "eta": events.eta, "phi": events.phi, "puppiWeight": weight})
    links = ak.zip({"jetIdx": owner, index: ak.local_index(owner)})[owner >= 0][:, ::-1]
    write_nano("nano.root", jets, **{name: candidates, f"FatJet{name}": links})

    words = ("features", "--input", "nano.root", "--force", "--output", "out.root", "--n", 2, "--beta", 1)
    cli(*words, "--jets", "FatJet", "--observables", "softdrop")
    table = hepad.read_table("out.root")
    assert_same_columns(table, hepad.jet_features(jets))
    heavy = ak.firsts(ak.local_index(jets)[jets.pt == table.heavy_pt])
    particles = ak.zip({"pt": events.pt * weight, "eta": events.eta, "phi": events.phi})[
        (owner == heavy) & (weight > 0)
    ]
    np.testing.assert_allclose(table.heavy_tau2_b1, ak.ravel(hepad.nsubjettiness(particles, n=[2], beta=1)), rtol=1e-5)
    assert table.heavy_n.tolist() == ak.num(particles).tolist()
    assert "lack energy corrections" in cli(*words, "--trigger", 0).err


def test_real_pfnano(cli):
    class Momentum:
        name, columns, settings = "momentum", ("summed_pt",), {}

        def compute(self, constituents):
            return {"summed_pt": np.hypot(ak.sum(constituents.px, axis=1), ak.sum(constituents.py, axis=1))}

    options = {"jets": "FatJet", "jet_columns": "rawFactor", "observables": [Momentum()], "n": [1], "beta": 1}
    hepad.write_features(reference("data/public/pfnano.root"), "out.root", **options)
    table = hepad.read_table("out.root")
    np.testing.assert_allclose(table.light_summed_pt, table.light_pt * (1 - table.light_rawFactor), rtol=3e-3)


def test_inspect_gives_a_command_that_works_and_slips_are_named(cli):
    write_nano("my nano.root", fat_jets(), GenJet=fat_jets(seed=1))
    assert cli.json("inspect", "my nano.root")["kind"] == "jets"
    cli(*shlex.split(cli("inspect", "my nano.root").out.splitlines()[-1])[1:])
    assert "nanoaod" in cli.json("inspect", "my nano.features.root")["feature_sets"]
    words = ("features", "--input", "my nano.root", "--output", "out.root")
    for flags, message in {
        (): "take its own jets with --jets FatJet",
        ("--jets", "FatJets"): "did you mean 'FatJet'",
        ("--jets", "FatJet", "--jet-mass", "msoftdorp"): "did you mean 'msoftdrop'",
        ("--jets", "FatJet", "--jet-cut", "jet_Id > 1"): "did you mean 'jetId'",
        ("--jets", "FatJet", "--cut", "FatJet_pt > 300"): "to choose jets give --jet-cut",
        ("--jets", "FatJet", "--observables", "ecf"): "ties no particles",
        ("--jets", "FatJet", "--radius", "0.8"): "--radius is for clustering",
        ("--jet-cut", "pt > 1"): "needs stored jets",
    }.items():
        assert message in cli.refuses(*words, *flags)
    assert "are jets, so clustering them" in cli(*words, "--particles", "FatJet", "--n", 1).err


def test_a_model_knows_its_jets(cli):
    tables = [hepad.jet_features(fat_jets(900, seed), **OPTIONS, define="r = light_pt / mjj") for seed in (1, 2)]
    signal = tables[0][tables[0].heavy_mass > 100]
    model = hepad.train(signal, tables[1], features="nanoaod,r", classifier=hepad.HGBDT(members=1, random_state=0))
    model.save("model.hepad")
    jets = fat_jets()
    write_nano("nano.root", ak.with_field(jets, jets.pt * 1.3, "pt_jesUp"))
    cli("score", "--model", "model.hepad", "--input", "nano.root", "--output", "s.root", "--variations", "jesUp")
    scores, shifted = (
        hepad.read_table("s.root"),
        hepad.jet_features(ak.with_field(jets, jets.pt * 1.3, "pt"), **OPTIONS),
    )
    np.testing.assert_allclose(scores.score, model.score(hepad.jet_features(jets, **OPTIONS)))
    np.testing.assert_allclose(scores.score_jesUp, model.score(shifted))
    assert scores.selected_jesUp.tolist() == shifted.selected.tolist() != scores.selected.tolist()

    for changes, message in (
        ({"jet_mass": None}, "masses are 'mass', but those of the model are 'msoftdrop'"),
        ({"jet_cut": ()}, "its jets have no cut, but those of the model have the cut 'pt > 200"),
        ({"jets": "Jet"}, "the stored 'Jet', but those of the model are the stored 'FatJet'"),
        ({"define": "r = heavy_pt / mjj"}, "its 'r' is defined as"),
    ):
        with pytest.raises(HepadError, match=message):
            model.score(hepad.jet_features(jets, **OPTIONS | changes))


def test_clustered_and_stored_jets_do_not_mix(features):
    with pytest.raises(HepadError, match="are the stored 'FatJet', but those of the data are clustered"):
        hepad.train(features, hepad.jet_features(fat_jets()), features="light_mass")
