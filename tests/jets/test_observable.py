"""An observable that is defined outside the package, through the real pipeline."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from support import assert_same_columns, write_rows

import hepad
from hepad import HepadError, HepadWarning, read_table
from hepad.jets import built_in

QUICK = hepad.HGBDT(members=1, min_samples_leaf=2, random_state=0)
FEW_TAUS = {"n": [1, 2], "beta": 1}


class Moments:
    name, columns = "moments", ("Sum_pt", "m2")

    def __init__(self, power=1):
        self.settings = {"power": power}

    def compute(self, constituents):
        total = ak.sum(constituents, axis=1)
        return {"Sum_pt": ak.sum(constituents.pt ** self.settings["power"], axis=1), "m2": total.mass2}


def changed(**attributes):
    observable = Moments()
    vars(observable).update(attributes)
    return observable


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(rows, observable, features):
    for name, part in (("data", rows[:20]), ("template", rows[20:40]), ("test", rows[40:])):
        events = write_rows(Path(f"{name}.h5"), part)
        hepad.write_features(events, f"{name}.root", observables=[observable], jobs=1, **FEW_TAUS)
    hepad.train(read_table("data.root"), read_table("template.root"), features=features, classifier=QUICK).save("m")
    return hepad.load_model("m")


def scored(model, table, **options):
    return read_table(hepad.write_scores(model, table, "scores.root", force=True, jobs=1, **options).output)


def test_each_jet_gets_its_own_values_and_nothing_else_changes(events, features):
    table = hepad.dijet_features(ak.concatenate([events, events[:1, :1]]), observables=["tau", Moments(power=0)])
    assert table.fields == [*features.fields, "light_Sum_pt", "light_m2", "heavy_Sum_pt", "heavy_m2"]
    assert_same_columns(table[:-1], features)
    for jet in ("light", "heavy"):
        np.testing.assert_array_equal(table[f"{jet}_Sum_pt"], [*features[f"{jet}_n"], np.nan])
        np.testing.assert_allclose(table[f"{jet}_m2"][:-1], features[f"{jet}_mass"] ** 2, rtol=1e-6)


def test_it_is_never_asked_about_no_jets(events):
    refusing = changed(compute=lambda jets: pytest.fail("it was called"))
    assert np.isnan(hepad.dijet_features(events[:2, :1], observables=refusing).heavy_m2.to_numpy()).all()


def test_none_is_nan(events):
    missing = changed(columns=["x"], compute=lambda jets: {"x": [None, 3] * (len(jets) // 2)})
    (row,) = hepad.dijet_features(events[:1], observables=[missing])
    np.testing.assert_array_equal(np.sort([row.light_x, row.heavy_x]), [3, np.nan])


def test_from_features_through_training_to_scores(cli, rows):
    model = trained(rows, Moments(), "light_Sum_pt,heavy_sum_pt,heavy_tau21_b1")
    recorded = {"columns": ["Sum_pt", "m2"], "settings": {"power": 1}, "built_in": False}
    assert cli.json("inspect", "data.root")["provenance"][0]["feature_settings"]["observables"]["moments"] == recorded
    assert model.provenance["feature_settings"]["observables"]["moments"] == recorded

    direct = scored(model, "test.h5", observables=[Moments()])
    assert_same_columns(direct, scored(model, "test.root"))
    assert len(set(direct.score.tolist())) > 3

    with pytest.raises(HepadError, match=r"""test\.h5: .*observable 'moments' with the settings \{"power": 1\}"""):
        scored(model, "test.h5")
    assert "hepad.write_scores" in cli.refuses("score", "--model", "m", "--input", "test.h5", "--output", "new.root")
    difference = r"""'moments' with \{"power": 2\}, but in the model from 'moments' with \{"power": 1\}"""
    with pytest.raises(HepadError, match=difference):
        scored(model, "test.h5", observables=[Moments(2)])
    hepad.write_features("test.h5", "other.root", observables=[Moments(2)], jobs=1)
    with pytest.raises(HepadError, match=difference):
        scored(model, "other.root")
    with pytest.raises(HepadError, match=difference):
        model.score(read_table("other.root"))
    with pytest.raises(HepadError, match="power"):
        hepad.train(read_table("data.root"), read_table("other.root"), features="light_m2")


def test_a_model_needs_only_the_observables_that_it_reads(rows):
    model = trained(rows, Moments(), "baseline")
    assert list(model.provenance["feature_settings"]["observables"]) == ["tau"]
    assert_same_columns(scored(model, "test.h5"), scored(model, "test.root"))
    with pytest.warns(HepadWarning, match="no model reads the observables moments"):
        scored(model, "test.h5", observables=[Moments()])


@pytest.mark.slow
def test_it_travels_to_worker_processes(rows):
    inputs = [write_rows(Path(f"{k}.h5"), rows[k::2]) for k in range(2)]

    class Local:
        name, columns, settings = "local", ("top",), {}

        def compute(self, constituents):
            return {"top": ak.max(constituents.pt, axis=1)}

    for jobs in (1, 2):
        hepad.write_features(inputs, f"{jobs}.root", observables=[Local()], jobs=jobs, **FEW_TAUS)
    assert_same_columns(read_table("2.root"), read_table("1.root"))


class Count:
    __module__ = "hepad.jets.built_in.count"
    name, columns = "count", ("hard",)

    def __init__(self, above=5):
        self.settings = {"above": above}

    def compute(self, constituents):
        return {"hard": ak.sum(constituents.pt > self.settings["above"], axis=1)}


def build_count(settings, columns=None):
    return Count(**settings) if columns is None or "hard" in columns else None


def test_a_new_kind_takes_a_class_and_one_entry(rows, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(built_in.KINDS, "count", build_count)
        assert built_in.by_name("Count").settings == {"above": 5}
        model = trained(rows, built_in.by_name("count", {"above": 20}), "light_hard,heavy_hard")
        assert_same_columns(scored(model, "test.h5"), scored(model, "test.root"))
    with pytest.raises(HepadError, match="'count' of a newer hepad"):
        scored(model, "test.h5")


@pytest.mark.parametrize(
    ("observables", "cause"),
    [
        (["taus"], "did you mean 'tau'"),
        (["..cluster"], "has no observable"),
        ([Moments], "is a class"),
        ([len], "len is no observable, as it lacks name, columns"),
        ([changed(name=None)], "name must be text"),
        ([changed(columns="m2")], "give a list of names"),
        ([changed(columns=["a.b"])], "give a list of names"),
        ([changed(settings={"f": len})], "cannot be recorded"),
        ([changed(settings={"cut": np.nan})], "cannot be recorded"),
        ([Moments(), Moments(2)], "2 observables are named 'moments'"),
        ([changed(columns=["Mass"])], "'Mass', which is taken"),
        ([changed(columns=["tau1_b1"])], "'tau1_b1', which is taken"),
        ([changed(columns=["m2"])], "gave the columns Sum_pt, m2"),
        ([changed(columns=["x"], compute=lambda jets: {"x": jets.pt})], "not one number for each of 4 jets"),
        ([changed(columns=["x"], compute=lambda jets: {"x": np.ones(3)})], "not one number for each of 4 jets"),
        ([changed(columns=["x"], compute=lambda jets: {"x": 1.0})], "not one number for each of 4 jets"),
    ],
)
def test_what_breaks_the_contract_is_named(events, observables, cause):
    with pytest.raises(HepadError, match=cause):
        hepad.dijet_features(events[:2], observables=observables)
