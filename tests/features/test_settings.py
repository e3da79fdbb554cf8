"""Every setting of `features` travels with tables and models, and a difference is named."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from support import assert_same_columns, write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning, read_table
from hepad.features.settings import FeatureSettings
from hepad.features.table import open_table
from hepad.io.inputs import Input

QUICK = hepad.HGBDT(members=1, min_samples_leaf=2, random_state=0)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(source, output, **options):
    return read_table(hepad.write_features(source, output, n=[1, 2], beta=1, jobs=1, **options).output)


def model_of(source, **options):
    """Trained on the first 40 events."""
    whole = table(source, "training.root", **options)
    hepad.train(whole[:20], whole[20:40], classifier=QUICK).save("m")
    return hepad.load_model("m")


def scored(model, source, **options):
    return read_table(hepad.write_scores(model, source, "scores.root", force=True, jobs=1, **options).output)


def write_candidates(path, events, scale=1.0):
    """PFCands whose PUPPI weights matter, and a second collection of the harder ones."""
    particles = ak.with_field(events, events.pt * scale, "pt")
    weighted = ak.with_field(particles, ak.where(events.pt > 5, 1.0, 0.3), "puppiWeight")
    return write_tree(path, {"PFCands": weighted, "Gen": particles[events.pt > 10]})


@pytest.mark.parametrize(
    "options",
    [
        {"puppi": False},
        {"trigger": 1500, "window": (3000, 3400)},
        {"particles": "Gen"},
        {"branches": {"pt": "Gen_pt", "eta": "Gen_eta", "phi": "Gen_phi"}},
        {"radius": 0.6, "axes": "kt"},
    ],
)
def test_particles_are_scored_as_the_models_tables_were_made(cli, events, options):
    model = model_of(write_candidates("old.root", events), **options)
    write_candidates("new.root", events[40:])
    table("new.root", "alike.root", **options)
    cli("score", "--model", "m", "--input", "new.root", "--output", "direct.root", "--jobs", 1)
    direct = read_table("direct.root")
    assert_same_columns(direct, scored(model, "alike.root"))
    usual = table("new.root", "usual.root")
    assert direct[["mjj", "selected", "in_sr"]].tolist() != usual[["mjj", "selected", "in_sr"]].tolist()


@pytest.mark.parametrize(("unit", "scale"), [("MeV", 1e3), ("TeV", 1e-3)])
def test_the_models_unit_is_taken_unless_the_file_is_plainly_in_gev(events, unit, scale):
    model = model_of(write_candidates("old.root", events, scale), unit=unit)
    same, gev = write_candidates("same.root", events[40:], scale), write_candidates("gev.root", events[40:])
    expected = table(gev, "features.root").mjj
    for source in (same, gev):
        np.testing.assert_allclose(scored(model, source).mjj, expected, rtol=1e-6)


def test_a_file_without_the_models_collection_is_read_as_usual(events, rows):
    model = model_of(write_candidates("old.root", events), particles="Gen")
    slots = write_rows(Path("slots.h5"), rows[40:])
    assert scored(model, slots).mjj.tolist() == table(slots, "features.root").mjj.tolist()


@pytest.mark.parametrize(
    ("options", "flags", "keywords"),
    [
        ({"trigger": 1400}, "template.root: it is made with --trigger 1400, but data.root with 1200", "`trigger=1400`"),
        ({"puppi": False}, "template.root: its particles are not (--no-puppi) scaled", "`puppi=False`"),
    ],
)
def test_tables_that_were_made_differently_are_refused(cli, events, options, flags, keywords):
    data = table(write_candidates("a.root", events[:30]), "data.root")
    template = table(write_candidates("b.root", events[30:]), "template.root", **options)
    assert flags in cli.refuses("train", "--data", "data.root", "--template", "template.root", "--output", "m")
    with pytest.raises(HepadError, match=keywords):
        hepad.train(data[data.mjj > 0], ak.with_field(template, 1, "more"))
    Path("both.txt").write_text("data.root\ntemplate.root\n")
    with pytest.raises(HepadError, match=keywords):
        read_table("both.txt")


def test_arrays_from_particles_remember_their_trigger(events):
    with pytest.raises(HepadError, match="the template: it is made with `trigger=1400`, but the data with 1200"):
        hepad.train(hepad.dijet_features(events[:3]), hepad.dijet_features(events[3:6], trigger=1400))


def test_what_contradicts_the_model_is_refused_or_warned_of(events):
    model = model_of(write_candidates("old.root", events))
    new = write_candidates("new.root", events[40:])
    with pytest.raises(HepadError, match=r"new\.root: its particles are not .* but those of the model are"):
        scored(model, new, puppi=False)
    with pytest.raises(HepadError, match="PUPPI"):
        model.score(table(new, "bare.root", puppi=False))
    with pytest.warns(HepadWarning, match="`trigger=1500`, but the model with 1200"):
        assert ak.sum(scored(model, new, trigger=1500).selected) < 20
    write_tree("unweighted.root", {"PFCands": events[40:], "Gen": events[40:]})
    with pytest.warns(HepadWarning, match="from 'Gen_pt', but those of the model from 'PFCands_pt'"):
        scored(model, "unweighted.root", particles="Gen")


def test_joined_tables_whose_in_sr_differs_are_warned_of(model, rows):
    table(write_rows(Path("a.h5"), rows[:9]), "a.root")
    table(write_rows(Path("b.h5"), rows[9:18]), "b.root", window=(2000, np.inf))
    with pytest.warns(HepadWarning, match=r"b\.root: its 'in_sr' means 2000 < mjj < inf, but that of a\.root means 33"):
        scored(model, ["a.root", "b.root"])


def test_a_table_of_the_first_release_tells_its_settings(frozen):
    with open_table(Input(str(frozen / "features.root"))) as old:
        assert old.settings == FeatureSettings(radius=1, axes="one-pass", trigger=1200, window=(3300, 3700))


@pytest.mark.parametrize("damage", [{"trigger": "high"}, {"skims": [1]}, {"observables": {"x": {}}}, [1]])
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(HepadError, match=r"t\.root: its record .* is damaged"):
        FeatureSettings.from_record({"feature_settings": damage}, "t.root")
