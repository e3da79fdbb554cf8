import json
import multiprocessing
import pickle
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot
from support import PROJECT, assert_same_columns, optional_module, reference, write_pfnano

import hepad

pytestmark = pytest.mark.filterwarnings(
    "ignore:Missing cross-reference:RuntimeWarning", "ignore:Branch .* already exists:RuntimeWarning"
)
MODES = ["eager", "virtual", "dask"]
FOUR_VECTOR = {"PFCands_pt", "PFCands_eta", "PFCands_phi", "PFCands_mass"}


@pytest.fixture(scope="module")
def nanoevents():
    optional_module("dask_awkward")
    return optional_module("coffea.nanoevents")


@pytest.fixture(scope="module")
def pfnano(events, tmp_path_factory):
    return str(write_pfnano(tmp_path_factory.mktemp("nano") / "nano.root", events))


def load(nanoevents, path, mode, **options):
    file = {
        path: {"object_path": "Events", "steps": [[0, 4], [4, 60]]}
        if mode == "dask" and "nano.root" in path.split("/")
        else "Events"
    }
    return nanoevents.NanoEventsFactory.from_root(
        file, schemaclass=nanoevents.PFNanoAODSchema, mode=mode, **options
    ).events()


def computed(array):
    return array.compute(scheduler="sync") if hasattr(array, "compute") else array


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_collections_as_they_come(nanoevents, pfnano, events, features, model, mode):
    nano = load(nanoevents, pfnano, mode)
    table = hepad.dijet_features(nano.PFCands)
    assert_same_columns(computed(table), features)
    np.testing.assert_array_equal(computed(model.score(table)), model.score(features))

    late = nano.event >= 30  # which empties the first partition
    assert_same_columns(computed(hepad.dijet_features(nano[late].PFCands)), features[30:])
    hard = nano.PFCands.pt > 5
    for cut in (nano.PFCands[hard], ak.mask(nano.PFCands, hard)):
        assert_same_columns(computed(hepad.dijet_features(cut)), hepad.dijet_features(events[events.pt > 5]))
    scores = computed(model.score(hepad.dijet_features(ak.mask(nano.PFCands, late))))
    np.testing.assert_array_equal(scores, np.where(np.arange(60) >= 30, model.score(features), np.nan))
    assert len(computed(model.score(hepad.dijet_features(nano[nano.event < 0].PFCands)))) == 0
    taus = hepad.nsubjettiness(ak.mask(nano.PFCands[:, :20], late), n=[1, 2])
    assert computed(taus).tolist() == [None] * 30 + hepad.nsubjettiness(events[30:, :20], n=[1, 2]).tolist()
    assert not multiprocessing.active_children()


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_table_remembers_its_settings(nanoevents, pfnano, model, mode):
    narrow = hepad.dijet_features(load(nanoevents, pfnano, mode).PFCands, radius=0.8, n=[1, 2], beta=1)
    for table in (narrow[narrow.selected], computed(narrow)):
        with pytest.raises(hepad.HepadError, match=r"its jets have radius 0\.8"):
            model.score(table)


@pytest.mark.slow
def test_no_more_branches_are_read_than_needed(nanoevents, pfnano, model):
    own = hepad.train(
        {"rho": np.arange(99.0)}, {"rho": -np.arange(99.0)}, features="rho", classifier=hepad.HGBDT(members=1)
    )
    for use, needed in (
        (lambda nano: model.score(hepad.dijet_features(nano.PFCands)), FOUR_VECTOR),
        (own.score, {"rho"}),
    ):
        use(load(nanoevents, pfnano, "virtual", access_log=(log := [])))
        assert {access.branch for access in log} - {"nPFCands"} == needed
        (columns,) = optional_module("dask_awkward").necessary_columns(use(load(nanoevents, pfnano, "dask"))).values()
        assert columns - {"nPFCands"} == needed
    assert len(pickle.dumps(model)) < 300_000


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_the_constituents_of_cms_fat_jets(nanoevents, mode):
    path = str(reference("data/public/pfnano.root"))
    nano = load(nanoevents, path, mode)
    links = nano.FatJetPFCands
    leading = links[links.jetIdx == 0].pf  # option-typed, in single precision, some with a negative mass
    with uproot.open(path) as file:
        raw = file["Events"].arrays(filter_name=[*FOUR_VECTOR, "FatJetPFCands_*Idx"])
    chosen = raw.FatJetPFCands_pFCandsIdx[raw.FatJetPFCands_jetIdx == 0]
    plain = ak.zip({name.removeprefix("PFCands_"): raw[name][chosen] for name in FOUR_VECTOR})
    assert computed(hepad.nsubjettiness(leading)).tolist() == hepad.nsubjettiness(plain).tolist()
    assert np.all(ak.to_numpy(hepad.nsubjettiness(plain)) > 0)


@pytest.mark.slow
def test_the_shipped_processor_under_runner(nanoevents, pfnano, features, model, model_file, tmp_path):
    processor = optional_module("coffea.processor")
    scores = optional_module("coffea_processor").AnomalyScores(model)
    runner = processor.Runner(
        processor.IterativeExecutor(status=False), schema=nanoevents.PFNanoAODSchema, chunksize=25
    )
    result = runner({"sim": [pfnano]}, scores, treename="Events")["sim"]
    expected, _ = np.histogram(model.score(features), 50, (0, 1), weights=np.arange(60.0))
    np.testing.assert_allclose(result["scores"].project("score").values(), expected)
    assert result["sum_weights"] == 1770

    (fileset := tmp_path / "fileset.json").write_text(json.dumps({"sim": [pfnano]}))
    script = [sys.executable, PROJECT / "analysis/coffea_processor.py", model_file, fileset, tmp_path / "out.root"]
    subprocess.run(script, check=True, timeout=300)
    with uproot.open(tmp_path / "out.root") as file:
        np.testing.assert_allclose(file["sim"].values(), result["scores"].values())
