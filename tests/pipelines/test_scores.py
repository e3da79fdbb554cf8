from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from support import SAMPLES, assert_same_columns, reference, write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning, read_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def columns(labelled):
    """Rows that the model has not seen."""
    return {name: ak.to_numpy(labelled[name])[1::2] for name in labelled.fields}


def scored(*arguments, **options):
    return read_table(hepad.write_scores(*arguments, "scores.root", force=True, jobs=1, **options).output)


def test_particles_give_the_scores_of_their_feature_table(model, rows):
    events = write_rows(Path("events.h5"), np.insert(rows, 1, 0, axis=0))
    hepad.write_features([events], "features.root", jobs=1)
    through_table, direct = scored(model, "features.root"), scored(model, events)
    assert sorted(direct.fields) == ["entry", "in_sr", "label", "mjj", "score", "selected", "source"]
    assert_same_columns(direct, through_table)
    np.testing.assert_array_equal(direct.score, model.score(read_table("features.root")))
    assert np.flatnonzero(np.isnan(direct.score)).tolist() == [1]


def test_the_models_jet_definition_is_followed_or_demanded(cli, rows):
    for name, part in (("data", rows[:20]), ("template", rows[20:40]), ("test", rows[40:])):
        hepad.write_features(write_rows(Path(f"{name}.h5"), part), f"{name}.root", radius=0.6, jobs=1)
    cli("train", "--data", "data.root", "--template", "template.root", "--no-window", "--members", 1, "--output", "m")
    assert_same_columns(scored("m", "test.h5"), scored("m", "test.root"))
    hepad.write_features("test.h5", "wide.root", jobs=1)
    with pytest.raises(HepadError, match=r"wide\.root: its jets have radius 1\.0"):
        scored("m", "wide.root")
    assert "make them alike" in cli.refuses("train", "--data", "data.root", "--template", "wide.root", "--output", "n")


def test_scores_trace_to_the_first_files_and_keep_their_cut_flow(model, rows):
    inputs = [write_rows(Path(f"{k}.h5"), rows[20 * k : 20 * k + 20]) for k in range(3)]
    hepad.write_features(inputs[:2], "first.root", select="sr", jobs=1)
    hepad.write_features(inputs[2], "second.h5", select="sr", jobs=1)
    written = hepad.write_scores(model, ["second.h5", "first.root"], "scores.root")
    assert written.cutflow.steps["all"].events == 60 > written.rows
    paths, table = [source["path"] for source in written.provenance["sources"]], read_table("scores.root")
    whole = scored(model, inputs)
    assert table.mjj.tolist() == [whole.mjj[20 * int(Path(paths[row.source]).stem) + row.entry] for row in table]


def test_several_models_and_variations_in_one_pass(model, model_file, columns):
    Path("other.v2.hepad").write_bytes(model_file.read_bytes())
    shifted = {"heavy_mass": columns["heavy_mass"] * np.float32(1.1), "mjj": columns["mjj"] + 5}
    write_tree("in.root", columns | {f"{name}_jmsUp": values for name, values in shifted.items()})
    table = scored([model_file, "other.v2.hepad"], "in.root", variations=["jmsUp"])
    assert table.fields[-4:] == ["score_model", "score_model_jmsUp", "score_other_v2", "score_other_v2_jmsUp"]
    np.testing.assert_array_equal(table.score_other_v2, model.score(columns))
    np.testing.assert_array_equal(table.score_model_jmsUp, model.score(columns | shifted))
    np.testing.assert_array_equal(table.mjj_jmsUp, shifted["mjj"])
    with pytest.raises(HepadError, match="_jesUp"):
        scored(model, "in.root", variations=["jesUp"])


def test_a_variation_of_particles(model, events):
    write_tree("both.root", {"cand": ak.with_field(events, events.pt * 1.05, "pt_up")})
    write_tree("up.root", {"cand": ak.with_field(events, events.pt * 1.05, "pt")})
    both, up = scored(model, "both.root", variations=["up"]), scored(model, "up.root")
    assert (both.score_up.tolist(), both.mjj_up.tolist()) == (up.score.tolist(), up.mjj.tolist())
    assert both.score.tolist() != up.score.tolist()


@pytest.mark.parametrize("copies", [1, 2])
def test_copied_branches_keep_their_values_types_and_counters(model, columns, copies):
    count = len(columns["mjj"])
    muons = ak.unflatten(
        ak.zip({"pt": np.arange(2.0 * count), "id": np.ones(2 * count, np.int16)}), [1, 3] * (count // 2)
    )
    extra = {"Muon": muons, "event": np.full(count, 2**64 - 1, np.uint64), "source": np.full(count, 9)}
    extra |= {"fixed": np.ones((count, 2), np.float32), "tag": ak.Array(["é"] * count)}
    inputs = [write_tree(f"{k}.root", columns | extra) for k in range(copies)]
    scored(model, inputs, copy_branches=True)
    with uproot.open("0.root") as old, uproot.open("scores.root") as new:
        assert new["Events"].typenames() == old["Events"].typenames() | {"entry": "int64_t", "score": "double"}
        assert new["Events/Muon_id"].count_branch.name == "nMuon"
        assert ak.array_equal(new["Events"].arrays(old["Events"].keys())[-count:], old["Events"].arrays())
    Path("scores.root").rename("once.root")
    with pytest.raises(HepadError, match="`column=`"):
        scored(model, "once.root", copy_branches=True)
    again = scored(model, "once.root", copy_branches=True, column="again")
    assert again.again.tolist() == again.score.tolist()


@pytest.mark.slow
def test_all_of_nanoaod_is_copied(model):
    path = reference("data/public/pfnano.root")
    with pytest.warns(hepad.HepadWarning, match="lack energy corrections"):
        hepad.write_scores(model, path, "scores.root", copy_branches=True)
    with uproot.open(path) as old, uproot.open("scores.root") as new:
        changed = dict(old["Events"].typenames().items() - new["Events"].typenames().items())
        assert all(name.startswith("n") and new["Events"][name].typename == "int32_t" for name in changed)
        names = ["PFCands_pt", "event", "HLT_PFJet500"]
        assert ak.array_equal(new["Events"].arrays(names), old["Events"].arrays(names))


def test_objects_that_cannot_be_copied_are_named(model):
    with pytest.warns(HepadWarning, match="cannot be copied: .*EFlowTrack"):
        table = scored(model, SAMPLES / "delphes.root", copy_branches=True)
    assert ak.all(ak.num(table.FatJet_PT) == table.FatJet_size)


def test_a_model_trained_in_python_keeps_its_jet_definition(rows, events):
    hepad.write_features(write_rows(Path("events.h5"), rows), "narrow.root", radius=0.4, trigger=0, jobs=1)
    quick = hepad.HGBDT(members=1, min_samples_leaf=2, random_state=0)
    for table in (read_table("narrow.root"), hepad.dijet_features(events, radius=0.4, trigger=0)):
        model = hepad.train(table[table.mjj > 3000], table[table.mjj < 3000], classifier=quick)
        assert model.provenance["jets"] == {"radius": 0.4, "axes": "one-pass"}
    unknown = hepad.train({"light_mass": np.arange(9.0)}, {"light_mass": np.arange(9.0)}, features="light_mass")
    with pytest.warns(HepadWarning, match="does not record its jets' radius"):
        scored(unknown, "events.h5")


def test_a_variation_of_an_event_column_beside_particles(events, features):
    met = np.linspace(0, 99, 60)
    data, template = (ak.with_field(features, met + shift, "MET") for shift in (50.5, 0.5))
    model = hepad.train(
        data, template, features="MET,light_mass", classifier=hepad.TMVABDTG(n_trees=20, random_state=0)
    )
    write_tree("in.root", {"cand": events, "MET": met, "MET_up": met + 50})
    write_tree("up.root", {"cand": events, "MET": met + 50})
    both = scored(model, "in.root", variations="up")
    assert both.score_up.tolist() == scored(model, "up.root").score.tolist() != both.score.tolist()


@pytest.mark.slow
def test_a_variation_moves_rows_out_of_the_window(cli, model_file, columns):
    write_tree("in.root", columns | {"mjj_up": columns["mjj"] * 1.05, "light_mass_up": columns["light_mass"]})
    inside = np.sum(columns["mjj"] * 1.05 < 3700)
    assert ak.sum(scored(model_file, "in.root", variations="up", column="2prong").in_sr_up) == inside < 3000
    curves = cli.json("evaluate", "--input", "scores.root")["curves"]
    assert {name: curve["cutflow"]["scored"]["events"] for name, curve in curves.items()} == {
        "_2prong": 3000,
        "_2prong_up": inside,
    }


def test_a_list_gets_a_counter_that_is_not_taken(model, columns):
    ak.to_parquet(ak.to_packed(ak.Array(columns | {"v": [[1.0]] * 3000, "nv": np.full(3000, 7)})), "in.parquet")
    assert scored(model, "in.parquet", copy_branches=True)[["v", "nv"]][0].tolist() == {"v": [1], "nv": 7}


def test_particles_in_the_wrong_unit_are_not_scored_in_silence(model, rows):
    with pytest.warns(HepadWarning, match="no event has two jets"):
        scored(model, write_rows(Path("events.h5"), rows), unit="MeV")
