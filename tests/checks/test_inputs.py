"""The mistakes that physicists make, through the commands and the Python functions."""

import warnings
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mishaps import heavy, mishaps, part, retyped, scaled, spiked
from support import write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning
from hepad.checks.values import lone_sentinels
from hepad.core.regions import SIGNAL_REGION
from hepad.features.sets import FEATURE_SETS
from hepad.features.table import open_table
from hepad.io.inputs import Input
from hepad.pipelines.evaluation import evaluate
from hepad.tables.doubts import summaries_by_input
from hepad.tables.loader import load
from hepad.tables.selection import TableRequest, select

QUICK = hepad.HGBDT(members=1, max_iter=10, random_state=0, n_jobs=1)
MASSES = ["light_mass", "heavy_mass"]
INPUTS = [*MASSES, "light_tau2_b1", "heavy_tau2_b1"]


@pytest.fixture(scope="module")
def unseen(labelled):
    """2000 background and 1000 signal rows that `model` was not trained on."""
    names = ["mjj", "label", *INPUTS, "light_tau1_b1", "heavy_tau1_b1"]
    order = np.random.default_rng(0).permutation(3000)
    return {name: ak.to_numpy(labelled[name])[1::2][order] for name in names}


@pytest.fixture(scope="module")
def scores(model, unseen):
    return {"score": model.score(unseen), "label": unseen["label"], "mjj": unseen["mjj"]}


def halves(table):
    return part(table, slice(0, None, 2)), part(table, slice(1, None, 2))


def train(cli, data, template, *flags):
    tables = {"data": data, "template": template}
    words = [
        word
        for side, parts in tables.items()
        for word in (f"--{side}", *(write_tree(f"{side}{k or ''}.root", one) for k, one in enumerate(parts)))
    ]
    return cli("train", *words, "--members", 1, "--output", "m", "--force", *flags).err


def evaluated(*tables, weight=None, folder=Path()):
    inputs = [Input(str(write_tree(folder / f"{k}.root", table))) for k, table in enumerate(tables)]
    return evaluate(inputs, weight=weight, window=SIGNAL_REGION, systematic=None)["score"]


def test_masses_in_another_unit_in_training(cli, unseen):
    data, template = halves(unseen)
    assert train(cli, [data], [template]) == ""
    said = train(cli, [data], [scaled(template, MASSES, 1e-3)])
    assert "template.root: the scale of 'light_mass', 'delta_mass', 'heavy_mass' is about 1000 times smaller" in said
    with pytest.warns(
        HepadWarning, match="the data: the scale of 'light_mass', 'delta_mass', 'heavy_mass' is about 1000 times larger"
    ):
        hepad.train(scaled(part(data, data["label"] == 1), MASSES, 1e3), template, classifier=QUICK)


def test_masses_in_mev_in_the_scored_table(cli, model, model_file, unseen):
    write_tree("good.root", halves(unseen)[0])
    write_tree("mev.root", mev := scaled(halves(unseen)[1], MASSES, 1e3))
    said = cli("score", "--model", model_file, "--input", "good.root", "mev.root", "--output", "scores.root").err
    assert said.count("\n") == 1
    assert (
        "mev.root: the scale of 'light_mass', 'delta_mass', 'heavy_mass' is about 1000 times larger than in the model's"
        in said
    )
    with pytest.warns(HepadWarning, match="its scores were doubtful: mev.root: the scale"):
        evaluate([Input("scores.root")], weight=None, window=None, systematic=None)
    for table in (mev, ak.zip(mev), part(mev, slice(0, 1))):
        with pytest.warns(HepadWarning, match="'light_mass'"):
            model.score(table)


def test_a_sentinel_late_in_a_long_scored_table(cli, model, unseen, monkeypatch):
    monkeypatch.setattr("hepad.pipelines.score_inputs.CHUNK_ROWS", 1000)
    table = unseen | {"light_mass": np.where(np.arange(3000) > 2980, -999, unseen["light_mass"])}
    with pytest.warns(HepadWarning, match=r"t\.root \(rows 2,000 to 2,999\): 'light_mass' is exactly -999 in 1\.9%"):
        hepad.write_scores(model, write_tree("t.root", table), "scores.root")
    unselected = write_tree("u.root", table | {"selected": table["light_mass"] > 0})
    assert hepad.write_scores(model, unselected, "quiet.root").provenance["doubts"] == []


def test_an_input_that_gives_no_row_is_named(cli, unseen, scores):
    (data, template), everything = halves(unseen), [name for name in unseen if name != "label"]
    first, second = halves(data)
    said = train(cli, [first, scaled(second, everything, 1e3), part(second, slice(0))], [template])
    assert "data1.root: it gives no usable row, as none passes the cut '3300 < mjj < 3700'" in said
    assert "data1.root: 750 rows have a mass 1000 times too large" in said
    assert "data2.root: it is empty" in said
    words = ["--input", "template.root", "data1.root", "--inject", 10, "--output", "parts"]
    assert "data1.root: it gives no usable row" in cli("split", *words).err
    with pytest.warns(HepadWarning) as caught:
        evaluated(halves(scores)[0], scaled(halves(scores)[1], ["mjj"], 1e-3))
    assert [str(warning.message)[:31] for warning in caught] == [
        "1.root: it gives no usable row,",
        "1.root: 1,500 rows have a mass ",
    ]


def test_particles_of_which_none_passes_the_trigger_are_named(cli, rows):
    soft = rows[10:20].copy()
    soft[:, :2100:3] /= 1000
    inputs = write_rows(Path("gev.h5"), rows[:10]), write_rows(Path("tev.h5"), soft)
    said = cli("features", "--input", *inputs, "--output", "all.root", "--jobs", 1).err
    assert said.startswith("hepad: warning: tev.h5: it gives no usable row, as none passes the cut 'two jets'")


def test_a_sentinel_in_the_data_only(cli, unseen):
    data, template = halves(unseen)
    said = train(cli, [spiked(data, "light_mass", -999)], [template], "--features", "light_mass,heavy_mass")
    assert "data.root: 'light_mass' is exactly -999 in 1% of the rows, but in none of template.root" in said
    assert (
        "likely a sentinel" in cli("split", "--input", "data.root", "template.root", "--inject", 9, "--output", "s").err
    )


@pytest.mark.parametrize("names", [["heavy_mass"], ["light_tau1_b1", "light_tau2_b1"]])
def test_a_sentinel_behind_a_derived_feature(model, unseen, names):
    data, template = halves(unseen)
    for name in names:
        data = spiked(data, name, -999)
    for use in (model.score, lambda table: hepad.train(table, template, classifier=QUICK)):
        with pytest.warns(HepadWarning) as caught:
            use(data)
        assert f"'{names[-1]}' is exactly -999 in 1%" in str(caught[-1].message)
    table = load([select(data, TableRequest(features=model.features))])
    (doubt,) = lone_sentinels(*summaries_by_input(table))
    assert sorted(doubt.columns) == names


def test_a_sentinel_among_the_scores(cli, scores):
    with pytest.warns(HepadWarning, match="'score' is exactly -999 in 1%"):
        evaluated(spiked(scores, "score", -999))


@pytest.mark.parametrize("value", [-999, 2, 0.5, np.nan])
def test_selected_must_be_a_flag(cli, model_file, unseen, scores, value):
    table = spiked(unseen | scores | {"selected": np.ones(3000)}, "selected", value)
    write_tree("t.root", table), write_tree("clean.root", unseen)
    for words in (
        ["train", "--data", "t.root", "--template", "clean.root", "--output", "m"],
        ["score", "--model", model_file, "--input", "t.root", "--output", "s.root"],
        ["evaluate", "--input", "t.root"],
        ["split", "--input", "t.root", "--inject", 1, "--output", "parts"],
    ):
        assert f"t.root: row 3 has 'selected' = {value:g}; it must be 0 or 1" in cli.refuses(*words)


def test_masked_events_are_not_selected(features):
    masked = ak.mask(features, np.arange(60) < 20)
    assert hepad.train(masked, features[30:], classifier=QUICK).provenance["data"]["rows"] == 20


def test_skims_must_cover_each_others_rows(cli, model, rows):
    def made(name, part, **options):
        events = write_rows(Path(f"{name}.h5"), part)
        hepad.write_features(events, f"{name}.root", n=[1, 2], beta=1, jobs=1, **options)
        return hepad.read_table(f"{name}.root")

    whole, data = made("whole", rows[:30]), made("data", rows[:30], select="sr", window=(2500, 3700))
    shifted = made("shifted", rows[30:], select="sr", window=(3000, 4500))
    sideband = made("sideband", rows[30:], select="sr", window=(3700, 9000))
    words = ["train", "--data", "whole.root", "--template", "shifted.root", "--members", 1, "--output", "m"]
    said = cli.refuses(*words, "--window", 2500, 3700)
    assert "shifted.root: it was skimmed to 3000 < mjj < 4500, but whole.root has masses from 25" in said
    assert cli(*words, "--window", 3000, 3700).err == ""

    with pytest.raises(HepadError, match="the data: it was skimmed to 2500 < mjj < 3700, but the template has masses"):
        hepad.train(data, shifted, classifier=QUICK)
    with pytest.warns(HepadWarning, match="unless those are meant as sidebands"):
        hepad.train(data, sideband, classifier=QUICK)
    assert hepad.train(whole[whole.mjj < 3000], shifted, classifier=QUICK).provenance["template"]["rows"] == len(
        shifted
    )

    with pytest.warns(HepadWarning, match="'in_sr' means"):
        hepad.write_scores(model, ["whole.root", "shifted.root"], "scores.root")
    assert "of which one was skimmed to 3000 <" in cli.refuses(
        "evaluate", "--input", "scores.root", "--window", 2500, 3700
    )


def test_one_heavy_row(cli, unseen, scores):
    with pytest.warns(HepadWarning, match=r"0\.root: the weights make the 2,000 rows of the background worth 1\.0 eff"):
        result = evaluated(heavy(scores, 1e6), weight="w")
    assert result.to_json()["effective_rows"] == pytest.approx({"signal": 1000, "background": 1.004}, abs=1e-3)
    data, template = halves(unseen)
    parts = heavy(halves(template)[0], 1), heavy(halves(template)[1], 1e9)
    said = train(cli, [heavy(data, 1)], parts, "--weight", "w")
    assert "template1.root: the weights make the 1,500 rows of the template worth 1.0 effective rows" in said


def test_copies(cli, unseen, scores):
    for table in (scores, {"score": scores["score"], "label": scores["label"]}):
        with pytest.warns(HepadWarning, match=r"1\.root: 3,0\d\d of [36],000 rows are copies of rows of 0\.root"):
            evaluated(table, table)
    data, template = halves(unseen)
    twice = np.arange(1500).repeat(2)
    said = train(cli, [part(data, twice)], [template])
    assert "data.root: 1,500 of 3,000 rows are copies of other rows, which a classifier learns by heart" in said
    assert "share events" in cli("split", "--input", "data.root", "--inject", 9, "--output", "parts").err

    smeared = scaled(part(template | {"eventNumber": np.arange(1500)}, twice), INPUTS, np.tile([1, 1.002], 1500))
    with pytest.warns(HepadWarning, match="the template: 1,500 of 3,000 rows are copies"):
        hepad.train(data, smeared, classifier=QUICK)


def test_a_study_checks_its_tables(cli, unseen):
    Path("s.toml").write_text("[settings]\nrepeats = 1\nmembers = 1\n")
    background, signal = (part(unseen, unseen["label"] == label) for label in (0, 1))
    files = [write_tree(f"{name}.root", background) for name in ("qcd", "copy")]
    tables = {"background": files, "signal": write_tree("signal.root", scaled(signal, MASSES, 1e3))}
    with pytest.warns(HepadWarning) as caught:
        hepad.study("s.toml", tables=tables, jobs=1)
    scale, copies = (str(warning.message) for warning in caught)
    assert "signal.root: the scale of 'light_mass', 'delta_mass', 'heavy_mass' is about 1000 times larger" in scale
    assert "copy.root: 2,000 of 2,000 rows are copies" in copies


def assert_same_or_said(run, table, mishap):
    expected = run(table)  # in which a warning would be an error
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HepadWarning)
        try:
            found = run(mishap(table))
        except HepadError:
            return
    if not caught:
        np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.slow
@given(mishaps(INPUTS), st.booleans())
def test_no_mishap_changes_a_training_in_silence(unseen, mishap, is_in_data):
    ours, other = halves(retyped(unseen, bool) | {"w": np.ones(3000)})
    with open_table(part(unseen, slice(200))) as first:
        probe = first.matrix(FEATURE_SETS["baseline"], 0, 200)

    def run(table):
        tables = (table, other) if is_in_data else (other, table)
        model = hepad.train(*tables, weight="w", classifier=QUICK)
        return model._classifier.score(probe)

    assert_same_or_said(run, ours, mishap)


@pytest.mark.slow
@given(mishaps(INPUTS))
def test_no_mishap_changes_a_score_in_silence(model, unseen, tmp_path_factory, mishap):
    def run(table):
        np.savez(path := tmp_path_factory.getbasetemp() / "mishap.npz", **table)
        written = hepad.write_scores(model, path, path.with_suffix(".parquet"), force=True, jobs=1)
        return ak.to_numpy(hepad.read_table(written.output).score)[:3000].round(12)

    single = {name: values.astype(np.float64) for name, values in unseen.items()}
    assert_same_or_said(run, single, mishap)
    assert_same_or_said(lambda table: model.score(table)[:3000], single, mishap)


@pytest.mark.slow
@given(mishaps(["score"]))
def test_no_mishap_changes_an_evaluation_in_silence(scores, tmp_path_factory, mishap):
    def run(table):
        np.savez(path := tmp_path_factory.getbasetemp() / "evaluated.npz", **table)
        curve = evaluate([Input(str(path))], weight="w", window=SIGNAL_REGION, systematic=None)["score"].curve
        return curve.max_sic, curve.auc

    assert_same_or_said(run, scores | {"w": np.ones(3000)}, mishap)
