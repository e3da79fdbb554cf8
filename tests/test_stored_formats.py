"""Files that the releases wrote open whole, and give what they gave then."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import uproot
from support import DATA, SAMPLES, assert_same_columns, write_rows

import hepad
from hepad.io.checkpoints import Checkpoints
from hepad.io.formats import open_source
from hepad.io.inputs import expand
from hepad.limits import config as limit_config
from hepad.models.file import read_archive
from hepad.searches import config_file


@pytest.fixture(scope="module")
def values(frozen):
    return json.loads((frozen / "values.json").read_text())


@pytest.mark.parametrize("kind", ["hgbdt", "anomaly", "tmva-bdt", "nn", "svm"])
def test_models(frozen, values, kind):
    model, name = hepad.load_model(frozen / f"{kind}.hepad"), f"score_{kind.replace('-', '_')}"
    np.testing.assert_allclose(model.score(hepad.read_table(frozen / "features.root")), values[name], atol=1e-6)
    assert model.provenance["classifier"]["settings"]["random_state"] == 0
    assert hepad.read_table(frozen / "scores.root")[name].tolist() == values[name]
    with pytest.warns(hepad.HepadWarning, match="trained on about 300 of"):
        model.score(hepad.read_table(DATA / "features.parquet"))


@pytest.mark.parametrize("suffix", ["root", "parquet", "h5"])
def test_feature_tables(cli, frozen, values, features, suffix):
    table = hepad.read_table(path := frozen / f"features.{suffix}")
    assert [table[name].tolist() for name in ("mjj", "heavy_tau2_b1")] == [values["mjj"], values["heavy_tau2_b1"]]
    assert len(table.fields) == 23
    assert_same_columns(table, features[:12], set(table.fields) - {"source", "entry", "label"}, rtol=1e-5)
    about = cli.json("inspect", path)
    assert [step["events"] for step in about["cutflow"].values()] == [12, 12, 12, 2]
    assert about["provenance"][0]["jets"] == {"radius": 1.0, "axes": "one-pass"}


def test_configs(frozen):
    tables = dict.fromkeys(("background", "signal"), DATA / "all_taus.parquet")
    result = hepad.study(frozen / "study.toml", tables=tables, jobs=1)
    assert [point.name for point in result.points] == [
        f"Left, BDT, noise = {noise}, features = {name}" for noise in (0, 1) for name in ("baseline", "extended1")
    ]
    assert (result.title, result.points[0].sizes["signal"]) == ("Frozen", 126)


def test_checkpoints(frozen):
    (path,) = (frozen / "points").iterdir()
    assert Checkpoints(path.parent).load(path.stem) == json.loads(path.read_text())["result"]


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """The folder of what release 0.2.0 wrote. Its configs name their tables by full paths, which are moved with it."""
    shutil.unpack_archive(SAMPLES / "formats_0_2.zip", folder := tmp_path_factory.mktemp("formats_0_2"))
    for config in folder.glob("*/*.toml"):
        config.write_text(config.read_text().replace("/samples/", f"{folder}/"))
    return folder


def read_json(path):
    return json.loads(path.read_text())


def test_the_tables_of_0_2_have_every_column(later):
    tables = read_json(later / "values.json")["sums"]
    assert len(tables) == 6
    for name, sums in tables.items():
        table = hepad.read_table(later / name)
        assert {key: np.nansum(table[key].to_numpy(), dtype=float) for key in table.fields} == pytest.approx(sums), name


@pytest.mark.parametrize("suffix", ["root", "parquet", "h5"])
def test_the_feature_tables_of_0_2_keep_their_settings(cli, later, suffix):
    about = cli.json("inspect", path := later / f"features.{suffix}")
    assert [step["events"] for step in about["cutflow"].values()] == [12, 12, 9, 7, 2]
    assert about["provenance"][0]["feature_settings"]["cuts"] == ["mjj>2500"]
    scores = hepad.load_model(later / "model.hepad").score(hepad.read_table(path))
    stored = hepad.read_table(later / "scores.parquet")
    np.testing.assert_allclose(scores, stored.score[hepad.read_table(path).entry], atol=1e-6)


def test_a_table_of_stored_jets_of_0_2_keeps_its_settings(cli, later):
    settings = cli.json("inspect", later / "stored_jets.parquet")["provenance"][0]["feature_settings"]
    assert (settings["collection"], settings["jet_cut"]) == ("FatJet", "pt>300")


def test_a_model_of_0_2_makes_its_features_as_it_was_trained(cli, later, rows):
    """Its soft drop, its trigger and its defined column are not the defaults, so they must come from the file."""
    cli("score", "--model", later / "model.hepad", "--input", write_rows("e.h5", rows[:12]), "--output", "s.parquet")
    expected = read_json(later / "values.json")["score"]
    np.testing.assert_allclose(hepad.read_table("s.parquet").score, expected, atol=1e-6)


def test_the_configs_of_0_2(later):
    search = hepad.SearchConfig.read(later / "search/search.toml")
    assert config_file.config_text(search) == (later / "search/search.toml").read_text()
    limit, _ = limit_config.config_of(later / "limit/limit.toml", {})
    stored = tomllib.loads((later / "limit/limit.toml").read_text())
    new = {"format": 2, "method": "injection", "interpolate": True}
    assert tomllib.loads(limit_config.config_text(limit)) == stored | new
    assert limit_config.config_of(later / "limit.toml", {})[0].method == "tagger"  # it states no format
    by_hand, _ = limit_config.config_of(later / "limit.toml", {"method": "injection"})
    assert limit_config.config_text(by_hand) == limit_config.config_text(limit)
    assert config_file.config_text(by_hand.search, for_limit=True) == (later / "limit/search.toml").read_text()


def test_a_limit_of_format_2(tmp_path):
    shutil.unpack_archive(SAMPLES / "limit_2.zip", tmp_path)
    config, _ = limit_config.config_of(tmp_path / "limit.toml", {})
    assert (config.method, [signal.width for signal in config.signal]) == ("tagger", [None, None, 0.05])
    result = hepad.load_result(tmp_path)
    assert [len(point.categories) for point in result.points] == [2, 2, 1]
    assert (len(result.interpolated), result.points[0].folds.window) == (1, result.points[0].window)
    for point in result.points:
        assert [point.model.limit(), point.model.best_fit()] == pytest.approx(
            [point.observed, point.best_fit], abs=1e-3
        )


def test_an_analysis_of_0_3(tmp_path):
    shutil.unpack_archive(SAMPLES / "analysis_0_3.zip", tmp_path)
    search, limit = hepad.load_result(tmp_path / "search"), hepad.load_result(tmp_path / "limit")
    stored = read_json(tmp_path / "search/result.json")["candidates"][0]
    assert [(fit.era, fit.category, fit.signal_events) for fit in search.candidates[0].channels] == [
        (fit["era"], fit["category"], fit["signal_events"]) for fit in stored["channels"]
    ]
    assert [stack.category for stack in search.stacks] == [None, "tagged", "untagged", None, None]
    assert [flow.process for flow in search.cutflows] == ["Data", "Data", "QCD", "QCD"]
    (point,) = limit.points
    assert (len(point.categories), point.model.limit()) == (4, pytest.approx(point.observed, rel=1e-4))
    config, _ = limit_config.config_of(tmp_path / "analysis.toml", {})
    assert ([era.name for era in config.search.era], config.luminosity) == (["2016", "2017"], 100)
    written, _ = limit_config.config_of(tmp_path / "limit/limit.toml", {})
    assert (written.systematic, written.search.category) == (config.systematic, config.search.category)


def test_the_checkpoints_of_0_2(later):
    folders = [*later.glob("*/*toys"), *later.glob("*/injections")]
    assert len(folders) == 4
    for path in (path for folder in folders for path in folder.iterdir()):
        assert Checkpoints(path.parent).load(path.stem) == read_json(path)["result"]


def test_the_folds_of_0_2(later):
    scores = hepad.load_folds(later / "limit/models/window_3300_3700").score(later / "data.parquet")
    values = read_json(later / "values.json")
    for name in ("score", "tail"):
        np.testing.assert_allclose(scores[name][-20:], values[f"fold_{name}"], atol=1e-9)


def keys_of(value, path=""):
    """Every key of a JSON value, by its path. The keys under `region` and `flags` are findings, and no format."""
    if isinstance(value, list):
        return {path}.union(*(keys_of(item, path) for item in value))
    if not isinstance(value, dict) or path.endswith((".region", ".flags")):
        return {path}
    return {path}.union(*(keys_of(item, f"{path}.{key}") for key, item in value.items()))


def histograms_in(path):
    with uproot.open(path) as file:
        return {name: one.values().sum() for name, one in file.items(cycle=False, filter_classname="TH*")}


def test_the_histograms_of_0_2(later):
    files = read_json(later / "values.json")["histograms"]
    assert len(files) == 2
    for name, sums in files.items():
        assert histograms_in(later / name) == pytest.approx(sums)


def format_of(path):
    """The version that a file states."""
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text())["format"]
    if path.suffix == ".json":
        return read_json(path)["format"]
    if path.suffix in (".hepad", ".zip"):
        return read_archive(str(path))[0]["format"]
    if path.name == "histograms.root":
        with uproot.open(path) as file:
            return json.loads(file["provenance"])["format"]
    with open_source(expand(path, None)[0]) as source:
        return source.provenance[0]["format"]


def files_in(folder):
    """Without those whose formats belong to other programs, and without figures and pages."""
    foreign = ("workspace*.json", "datacard.txt", "shapes.root", "hepdata.zip", "*.yaml", "*.pdf", "*.html", "*.tex")
    return [path for path in folder.rglob("*.*") if not any(map(path.match, foreign))]


def test_each_file_of_0_2_states_its_format(later):
    tables = [*later.glob("features.*"), *(later / name for name in ("stored_jets.parquet", "scores.parquet"))]
    files = [*tables, later / "model.hepad", *files_in(later / "search"), *files_in(later / "limit")]
    assert (len(files), set(map(format_of, files))) == (37, {1})


@pytest.mark.slow
@pytest.mark.parametrize(("verb", "numbers"), [("search", "result.json"), ("limit", "limit.json")])
def test_a_folder_of_0_2_is_written_again_with_all_that_it_had(cli, later, verb, numbers):
    """Its config runs. Scripts that read the folder find each file and key, though the method may have improved."""
    old, new = later / verb, Path(verb)
    cli(verb, old / f"{verb}.toml", "--output", new, "--jobs", 1)
    missing = {path.relative_to(old) for path in old.rglob("*")} - {path.relative_to(new) for path in new.rglob("*")}
    # A checkpoint's name changes with the code, and only a blind search leaves a prediction.
    assert {path.name for path in missing if len(path.stem) != 32} <= {"prediction.json"}
    of_the_template = {".points.impacts.efficiency_slope", ".points.impacts.template_size"}  # the fit replaces it
    assert keys_of(read_json(old / numbers)) - of_the_template <= keys_of(read_json(new / numbers))
    assert all(format_of(path) >= 1 for path in files_in(new))
