"""A column wins over a constant of its name, wherever an expression is read."""

import awkward as ak
import numpy as np
import pytest
from support import write_tree

import hepad
from hepad import HepadError, read_table

VALUES = np.array([0.0, 0.5, 4.0])


def write_jets(path, **others):
    parts = {"pt": [900.0, 700.0, 500.0], "eta": [0.0, 0.0, 0.0], "phi": [0.0, 3.0, 3.1], "mass": [90.0, 80.0, 70.0]}
    write_tree(path, {f"FatJet_{name}": ak.Array([values] * 3) for name, values in parts.items()} | others)
    return path


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("column", "typed"), [("M_PI", "M_PI"), ("m_pi", "M_PI"), ("Inf", "inf"), ("kTRUE", "ktrue")])
def test_in_cuts_and_definitions(column, typed):
    write_tree("a.root", {column: VALUES})
    table = read_table("a.root", cut=f"{typed} > 0.2", define=f"y = {typed} + np.pi - TMath::Pi() + 0 * pi()")
    assert table.y.tolist() == pytest.approx([0.5, 4])


@pytest.mark.parametrize("options", [{"cut": "x < pi"}, {"define": "y = 2 * pi"}])
@pytest.mark.parametrize("order", [1, -1])
def test_files_of_which_only_some_have_the_column_are_refused(options, order):
    files = [write_jets("a.root", x=VALUES, pi=VALUES), write_jets("b.root", x=VALUES)][::order]
    with pytest.raises(HepadError, match="'pi' is a column of one, and a constant in the other"):
        read_table(files, columns=["x"], **options)
    with pytest.raises(HepadError, match="'pi' is a column of one, and a constant in the other"):
        hepad.write_features(files, "out.root", jets="FatJet", jobs=1, **options)


def test_in_features_of_stored_jets():
    write_jets("a.root", PI=VALUES, FatJet_true=ak.Array([[True, False, True]] * 3))
    options = {"jets": "FatJet", "jet_cut": "true", "cut": "pi * mjj > 1", "define": "y = pi * light_mass"}
    written = hepad.write_features("a.root", "out.root", jobs=1, **options)
    assert read_table("out.root").y.tolist() == [35, 280]
    assert written.cutflow.steps["pi * mjj > 1"].events == 2
    recorded = written.provenance["feature_settings"]
    assert (recorded["jet_cut"], recorded["definitions"]) == ("`true`", {"y": "`pi` * light_mass"})


def trained(rng, **others):
    data, template = ({"x": rng.normal(mean, 1, 400)} | others for mean in (1, 0))
    classifier = hepad.HGBDT(members=1, n_jobs=1, random_state=0)
    hepad.train(data, template, features=["y"], define="y = x * pi", classifier=classifier).save("model.hepad")
    return hepad.load_model("model.hepad")


def test_a_model_reads_each_name_as_its_training_did():
    rng = np.random.default_rng(0)
    x, signs = rng.normal(0, 1, 50), rng.choice([-3.0, 3.0], 400)
    of_constant, of_column = trained(rng), trained(rng, pi=signs)
    table = {"x": x, "pi": signs[:50]}
    assert of_constant.score(table).tolist() == of_constant.score({"y": x * np.pi}).tolist()
    assert of_column.score(table).tolist() == of_column.score({"y": x * signs[:50]}).tolist()
    with pytest.raises(HepadError, match="no column 'pi'"):
        of_column.score({"x": x})
