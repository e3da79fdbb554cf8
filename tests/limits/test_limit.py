"""One limit with a tagger from the command line, and all that it writes."""

import json
import shutil
from contextlib import chdir
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import yaml
from datacard_reader import Card
from matplotlib.figure import Figure
from support import SAMPLES, optional_module, write_tree

import hepad
from hepad.cli.main import run

pytestmark = pytest.mark.slow
FAMILY = "<i>$W_{ # '"
SEARCH = """
input = "data.root"
features = "a,b"
window = [3300, 3700]
members = 1
folds = 2
"""
LIMIT = f"""
search = "search.toml"
luminosity = 10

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
    write_tree(folder / "signal.root", signal | {"less": np.full(600, 0.88), "more": np.full(600, 1.12)})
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


def test_the_tagger_beats_the_spectrum_and_its_categories_hold_all_events(point, small):
    assert point["from_toys"]
    assert point["expected"][1:] == pytest.approx(point["fixed_efficiency"]["expected"][1:], rel=0.4)
    assert point["expected"] == sorted(set(point["expected"]))
    assert point["expected"][2] < point["inclusive_expected"] / 4
    assert point["expected"][2] < point["three_sigma"] < point["five_sigma"]
    assert {point[name] for name in ("cut", "injected", "efficiencies")} == {None}
    assert [category["tails"] for category in point["categories"]] == [[0.1, 1], [0.02, 0.1], [0.008, 0.02], [0, 0.008]]
    fitted = np.histogram(small["table"]["mjj"], point["edges"])[0].sum()
    assert sum(sum(category["observed"]) for category in point["categories"]) == pytest.approx(fitted, abs=1)
    assert sum(point["bins"]["signal"]) == pytest.approx(10 * 600 / 1000, rel=1e-3)
    assert point["impacts"]["shower"] > point["impacts"]["luminosity"] > 0
    assert list(point["impacts"].values()) == sorted(point["impacts"].values(), reverse=True)


def test_the_fit_is_good_and_recovers_what_is_injected(point):
    assert min(point["fit_p"], *(category["fit_p"] for category in point["categories"])) > 0.01
    assert {"luminosity", "shower", "scale", "signal_size"} <= point["nuisances"].keys()
    for one in point["recoveries"]:
        assert one["fitted"] == pytest.approx(one["injected"], abs=0.4 * one["spread"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Values in x were outside bounds")
def test_pyhf_and_the_datacard_give_the_limit_of_the_export(folder, point):
    pyhf, fit = optional_module("pyhf"), folder / "out/fits/i_W_3500"
    exported = point["fixed_efficiency"]["observed"]
    assert exported == pytest.approx(point["observed"], rel=0.15)
    model = (space := pyhf.Workspace(json.loads((fit / "workspace.json").read_text()))).model()
    cls = [pyhf.infer.hypotest(exported * k, space.data(model), model) for k in (0.99, 1.01)]
    assert cls[0] > 0.05 > cls[1]

    # The card's likelihood is pyhf's, at any values of the background's parameters.
    card, rng = Card(fit / "datacard.txt"), np.random.default_rng(0)
    values = {name: rng.normal(0, 0.1) * name.startswith("background") for name in card.names}
    of_card = card.expected([1 / point["datacard_unit"], *list(values.values())[1:]])[0]
    of_pyhf = model.expected_actualdata([values.get(name, 1.0) for name in model.config.par_order])
    assert of_card == pytest.approx(of_pyhf, rel=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_hepdata_takes_the_submission(folder, point):
    validator = optional_module("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    assert validator.validate(archive=str(folder / "out/hepdata.zip")), validator.get_messages()
    observed, expected, *_ = yaml.safe_load((folder / "out/hepdata/table_1.yaml").read_text())["dependent_variables"]
    assert observed["values"][0]["value"] == pytest.approx(point["observed"], rel=1e-4)
    (median,) = expected["values"]
    assert median["value"] + median["errors"][1]["asymerror"]["plus"] == pytest.approx(point["expected"][4], rel=1e-4)
    files = "hepdata/workspace_i_W_3500.json", "fits/i_W_3500/workspace.json"
    assert json.loads((folder / "out" / files[0]).read_text()) == json.loads((folder / "out" / files[1]).read_text())


def test_the_report_stands_alone_and_names_stay_text(folder):
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda *tag: tags.append(tag), texts.append
    page.feed((folder / "out/report.html").read_text("utf-8"))
    assert FAMILY in texts
    assert f"The theory of {FAMILY} is excluded at 3500 GeV (expected: 3500 GeV)." in texts
    assert {"Fit's p-value", "Share of the generated signal", "Mean of the fits"} <= set(texts)
    assert any("a gap of" in text for text in texts)
    assert not {"script", "i"} & {name for name, _ in tags}
    links = [value for _, attributes in tags for key, value in attributes if key in ("src", "href")]
    assert (len(links), all(link.startswith("data:") for link in links)) == (10, True)


def test_the_kept_models_give_the_data_their_categories(folder, point, small):
    tail = hepad.load_folds(folder / "out/models/window_3300_3700").score(folder / "data.root")["tail"]
    tightest = point["categories"][-1]
    counts = np.histogram(small["table"]["mjj"][tail < 0.008], [*tightest["low"], tightest["high"][-1]])[0]
    assert counts.tolist() == tightest["observed"]


def test_the_written_config_gives_the_same_result_on_a_cluster(folder, point):
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with optional_module("distributed").Client(host="127.0.0.1", protocol="tcp://", **options) as client:
        assert hepad.limit(folder / "out/limit.toml", scheduler=client).points[0].to_json() == point


def test_a_blind_run_shows_no_count(folder, cli, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)  # test_blind.py looks at the figures
    shutil.copytree(folder / "out", "again")
    assert "--force" in cli.refuses("limit", folder / "limit.toml", "--output", "again")
    assert "also an input" in cli.refuses("limit", "again/limit.toml", "--output", "again", "--force")
    blind = cli.json("limit", folder / "limit.toml", "--output", "again", "--blind", "--force", "--jobs", 1)
    (own,) = blind["points"]
    assert {own[name] for name in ("observed", "inclusive_observed", "local_z", "best_fit", "fit_p")} == {None}
    assert {own["bins"]["observed"], *(category["observed"] for category in own["categories"])} == {None}
    assert blind["excluded"] == {}
    assert not [*Path("again").glob("models/*"), *Path("again").glob("significance.pdf")]
    space = json.loads(Path("again/fits/i_W_3500/workspace.json").read_text())
    assert space["observations"][0]["data"] == own["bins"]["background"]


def test_a_strong_signal_in_the_data_is_measured_and_not_excluded(limit_of, small, peak):
    data = {name: np.r_[small["table"][name], values] for name, values in peak(60, seed=5).items()}
    found = limit_of(peak(), search={"table": data})
    low, high = found.best_fit_interval
    assert found.local_z > 4.5
    assert low < 10 < high < found.observed < 15  # 60 events are 10 fb at this acceptance


def test_a_signal_like_the_background_gets_about_the_limit_of_the_spectrum(limit_of, small, peak):
    like = small["table"]["mjj"].argsort()[3700:4300]
    found = limit_of(peak() | {name: small["table"][name][like] + 1e-3 for name in "ab"}, search={})
    assert found.expected[2] == pytest.approx(found.inclusive_expected, rel=0.1)


def test_a_feature_that_tells_the_mass_carves_no_peak(limit_of, small, peak):
    rng = np.random.default_rng(0)
    data = small["table"] | {"x": small["table"]["mjj"] * rng.normal(1, 0.03, 6000)}
    found = limit_of(peak() | {"x": rng.normal(3500, 60, 600)}, search={"table": data, "features": "a,x"})
    assert "a cut on x would carve a peak" in found.flags["features_tell_mass"]
    assert (found.folds.models[0].features, found.local_z < 2) == (("a",), True)


def test_too_few_signal_rows_give_the_limit_of_the_spectrum(limit_of, peak):
    found = limit_of(peak(45), search={}, generated=45)
    assert "but a tagger needs 50" in found.flags["features_not_used"]
    assert found.expected[2] == found.inclusive_expected


def test_stored_folds_of_format_1_score_as_they_did(tmp_path):
    shutil.unpack_archive(SAMPLES / "folds_1.zip", tmp_path)
    scores = hepad.load_folds(tmp_path).score(table := json.loads((tmp_path / "values.json").read_text()))
    np.testing.assert_allclose([scores["score"], scores["tail"]], [table["score"], table["tail"]], atol=1e-9)
    (tmp_path / "folds.zip").write_bytes((tmp_path / "fold_0.hepad").read_bytes())
    with pytest.raises(hepad.HepadError, match="damaged"):
        hepad.load_folds(tmp_path)
