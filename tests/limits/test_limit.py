"""One limit from the command line, and all that it writes."""

import json
import shutil
from contextlib import chdir
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import yaml
from datacard_reader import Card
from support import SAMPLES, optional_module, write_tree

import hepad
from hepad.cli.main import run
from hepad.io.checkpoints import Checkpoints

pytestmark = pytest.mark.slow
FAMILY = "<i>$W_{ # '"
SEARCH = """
input = "data.root"
features = "a,b"
window = [3300, 3700]
classifier = "hgbdt"
members = 1
folds = 2
efficiencies = [0.03]
"""
LIMIT = f"""
search = "search.toml"
luminosity = 10
repeats = 3

[[systematic]]
name = "luminosity"
rate = 0.05

[[systematic]]
name = "shower"
weight = {{ down = "less", up = "more" }}

[[signal]]
table = "signal.root"
mass = 3500
generated = 1000
family = "{FAMILY}"
theory = 50
varied.scale = {{ down = "down.root", up = "up.root" }}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small, peak):
    folder, signal = tmp_path_factory.mktemp("limit"), peak()
    write_tree(folder / "data.root", small["table"])
    write_tree(folder / "signal.root", signal | {"less": np.full(600, 0.7), "more": np.full(600, 1.3)})
    for name, scale in (("down", 0.99), ("up", 1.01)):
        write_tree(folder / f"{name}.root", signal | {"mjj": signal["mjj"] * scale})
    (folder / "search.toml").write_text(SEARCH)
    (folder / "limit.toml").write_text(LIMIT)
    with chdir(folder.parent):  # paths are relative to the config
        assert run(["limit", str(folder / "limit.toml"), "--output", str(folder / "out"), "--jobs", "1"]) == 0
    return folder


@pytest.fixture(scope="module")
def point(folder):
    return json.loads((folder / "out/limit.json").read_text())["points"][0]


def test_the_limit_is_consistent_with_its_efficiency_and_beats_the_spectrum(point):
    assert point["expected"] == sorted(point["expected"])
    assert point["expected"][2] < point["inclusive_expected"] / 1.5
    assert point["expected"][2] < point["three_sigma"] * 1.3 < point["five_sigma"] * 1.3
    logs = np.log([np.interp(point["observed"], point["injected"], own) for own in np.transpose(point["efficiencies"])])
    assert sum(point["bins"]["signal"]) == pytest.approx(10 * point["acceptance"] * np.exp(logs.mean()))
    assert point["impacts"]["shower"] > point["impacts"]["luminosity"] > 0
    assert list(point["impacts"].values()) == sorted(point["impacts"].values(), reverse=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Values in x were outside bounds")
def test_pyhf_and_the_datacard_exclude_just_our_limit(folder, point):
    pyhf, fit = optional_module("pyhf"), folder / "out/fits/i_W_3500"
    model = (space := pyhf.Workspace(json.loads((fit / "workspace.json").read_text()))).model()
    cls = [pyhf.infer.hypotest(point["observed"] * k, space.data(model), model) for k in (0.99, 1.01)]
    assert cls[0] > 0.05 > cls[1]
    observed, _, z = Card(fit / "datacard.txt").results([ours := point["observed"] / point["datacard_unit"]], [])
    assert (observed, z) == pytest.approx((ours, point["local_z"]), rel=0.02, abs=0.01)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_hepdata_takes_the_submission(folder, point):
    validator = optional_module("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    assert validator.validate(archive=str(folder / "out/hepdata.zip")), validator.get_messages()
    observed, expected, *_ = yaml.safe_load((folder / "out/hepdata/table_1.yaml").read_text())["dependent_variables"]
    assert observed["values"][0]["value"] == pytest.approx(point["observed"], rel=1e-4)
    (median,) = expected["values"]
    assert median["value"] + median["errors"][1]["asymerror"]["plus"] == pytest.approx(point["expected"][4], rel=1e-4)


def test_the_report_stands_alone_and_names_stay_text(folder):
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda *tag: tags.append(tag), texts.append
    page.feed((folder / "out/report.html").read_text("utf-8"))
    assert FAMILY in texts
    assert f"The theory of {FAMILY} is excluded at 3500 GeV (expected: 3500 GeV)." in texts
    assert not {"script", "i"} & {name for name, _ in tags}
    links = [value for _, attributes in tags for key, value in attributes if key in ("src", "href")]
    assert (len(links), all(link.startswith("data:") for link in links)) == (7, True)


def test_the_kept_models_score_the_data_as_the_search_does(folder, point):
    kept = hepad.load_folds(folder / "out/models/window_3300_3700").score(folder / "data.root")
    searched = hepad.search(hepad.SearchConfig.read(folder / "search.toml"), jobs=1)
    for name in ("fold", "score", "tail"):
        np.testing.assert_array_equal(kept[name], searched.scores[name])
    assert sum(point["bins"]["observed"]) == searched.best.best_point.observed


def test_it_resumes_from_the_config_that_it_wrote_and_a_blind_run_shows_no_count(folder, point, cli, monkeypatch):
    shutil.copytree(folder / "out", "again")
    assert "--force" in cli.refuses("limit", folder / "limit.toml", "--output", "again")
    assert "also an input" in cli.refuses("limit", "again/limit.toml", "--output", "again", "--force")
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", lambda *_, **__: pytest.fail("a finished injection was run again"))
        steps = []
        result = hepad.limit("again/limit.toml", output="again", progress=lambda *step: steps.append(step))
    assert result.to_json()["points"] == [point]
    assert steps[-1][0] == steps[-1][1] > 10

    blind = cli.json("limit", folder / "limit.toml", "--output", "again", "--blind", "--force", "--jobs", 1)
    (own,) = blind["points"]
    assert {own["observed"], own["inclusive_observed"], own["local_z"], own["bins"]["observed"]} == {None}
    assert blind["excluded"] == {}
    assert not [*Path("again").glob("models/*"), *Path("again").glob("significance.pdf")]
    space = json.loads(Path("again/fits/i_W_3500/workspace.json").read_text())
    assert space["observations"][0]["data"] == own["bins"]["background"]


def test_a_cluster_gives_the_same_result(folder, point):
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with optional_module("distributed").Client(host="127.0.0.1", protocol="tcp://", **options) as client:
        assert hepad.limit(folder / "limit.toml", scheduler=client).points[0].to_json() == point


def test_a_strong_signal_in_the_data_is_seen_and_not_excluded(limit_of, small, peak):
    data = {name: np.r_[small["table"][name], values] for name, values in peak(120, seed=5).items()}
    found = limit_of(peak(), search={"table": data})
    assert found.local_z > 4
    assert 20 < found.observed < 40  # 120 events are 20 fb at this acceptance


def test_a_signal_like_the_background_gets_the_limit_of_the_spectrum(limit_of, small, peak):
    like = small["table"]["mjj"].argsort()[3700:4300]
    found = limit_of(peak() | {name: small["table"][name][like] + 1e-3 for name in "ab"}, search={})
    assert (found.cut, found.expected[2]) == (None, found.inclusive_expected)
    assert "features_not_used" in found.flags


def test_stored_folds_of_format_1_score_as_they_did(tmp_path):
    shutil.unpack_archive(SAMPLES / "folds_1.zip", tmp_path)
    scores = hepad.load_folds(tmp_path).score(table := json.loads((tmp_path / "values.json").read_text()))
    np.testing.assert_allclose([scores["score"], scores["tail"]], [table["score"], table["tail"]], atol=1e-9)
    (tmp_path / "folds.zip").write_bytes((tmp_path / "fold_0.hepad").read_bytes())
    with pytest.raises(hepad.HepadError, match="damaged"):
        hepad.load_folds(tmp_path)
