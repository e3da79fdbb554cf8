import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, optional_module

import hepad
from hepad.studies.fits import rotated
from hepad.studies.result import Band
from hepad.studies.samples import Sizes, draw_background, draw_signal

TABLE = (DATA / "all_taus.parquet").as_posix()
CONFIG = f"""
[tables]
background = "{TABLE}"
signal = "{TABLE}"

[settings]
members = 2
repeats = 3
data = 1000
template = 1500
test = 1500
test_signal = 500
supervised_signal = 1000
"""


def config(more="", name="study.toml"):
    Path(name).write_text(CONFIG + more, encoding="utf-8")
    return name


def sics(result):
    return {tuple(point.scanned.values()): point.numbers["max_sic"].values for point in result.points}


def test_more_signal_and_the_truth_help(cli):
    result = hepad.study(config('[[series]]\nscan.inject = [0, 300]\n[[series]]\nmode = "supervised"'), jobs=1)
    none, some, supervised = (point.numbers["auc"].median for point in result.points)
    assert none < 0.75 < 0.85 < some < supervised
    spread = result.points[1].numbers["max_sic"]
    assert len(set(spread.values)) == 3
    assert spread[:3] == pytest.approx(np.percentile(spread.values, [50, 16, 84]))
    drawn = hepad.plot.sic(result).axes[0].lines[1]
    np.testing.assert_array_equal(drawn.get_ydata(), result.points[1].sic.median)


@pytest.mark.slow
def test_a_killed_run_resumes_and_an_added_point_changes_no_other(cli):
    def kill(done, total):
        if done == 4:
            raise KeyboardInterrupt

    path = config("[scan]\ninject = [100, 200]")
    whole = hepad.study(path, jobs=1)
    with pytest.raises(KeyboardInterrupt):
        hepad.study(path, output="out", jobs=1, progress=kill)
    next(Path("out/points").iterdir()).write_text("{")
    resumed = hepad.study(path, output="out", jobs=1)
    assert (resumed.trained, sics(resumed)) == (3, sics(whole))

    more = config("[scan]\ninject = [50, 200, 100]")
    assert sics(hepad.study(more, jobs=1)).items() >= sics(whole).items()
    assert [cli.json("study", more, "--output", "out", "--jobs", 1)["trained"] for _ in range(2)] == [3, 0]
    assert hepad.study(more, output="out", jobs=1, settings={"seed": 1}).trained == 9


def test_changed_rows_are_trained_anew(cli, labelled):
    def trained(rows):
        ak.to_parquet(rows, "own.parquet", extensionarray=False)
        tables = dict.fromkeys(("background", "signal"), "own.parquet")
        return hepad.study(config("inject = 100"), output="out", tables=tables, jobs=1).trained

    assert [trained(rows) for rows in (labelled, labelled, labelled[::-1])] == [3, 0, 3]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")
def test_workers_change_nothing(cli):
    path = config("inject = 200\nnoise = 1\nrotate = true\nredraw = true")
    serial = sics(hepad.study(path, jobs=1))
    assert sics(hepad.study(path, jobs=2)) == serial
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with optional_module("distributed").LocalCluster(**options) as cluster:
        assert sics(hepad.study(path, scheduler=cluster.scheduler_address)) == serial


def test_a_dry_run_counts_and_writes_nothing(cli):
    plan = cli.json("study", config("[scan]\ninject = [100, 200]"), "--dry-run", "--output", "out")
    assert [plan[key] for key in ("points", "fits", "stored", "members")] == [2, 6, 0, 12]
    assert plan["seconds"] > 0
    assert not Path("out").exists()


def test_other_tables_keep_the_significance(cli):
    tables = dict.fromkeys(("background", "signal"), TABLE)
    Path("paper.toml").write_text("[settings]\nmembers = 1\nrepeats = 1")
    sizes = hepad.study("paper.toml", tables=tables, jobs=1).points[0].sizes
    assert sizes["signal"] / np.sqrt(sizes["data"]) == pytest.approx(772 / np.sqrt(121_352), rel=0.02)
    assert sizes["template"] / sizes["data"] == pytest.approx(272_858 / 121_352, rel=0.01)
    assert 3997 <= sizes["data"] + sizes["template"] + sizes["test"] <= 4000


@given(st.tuples(*[st.integers(1, 40)] * 4), st.booleans(), st.integers(0, 30), st.integers(0, 99))
def test_no_row_is_in_two_parts(counts, before_window, spare, seed):
    sizes, rng = Sizes(*counts, before_window, 10), np.random.default_rng(seed)
    background = draw_background(sizes, sum(counts[:3]) + spare, rng)
    assert tuple(map(len, background)) == counts[:3]
    inside = rng.permutation(np.arange(70 + spare) < 50)
    trained, test = draw_signal(sizes, inside, rng)
    assert len(trained) <= sizes.signal if before_window else len(trained) == sizes.signal
    assert max(*trained, *test) < 50
    for rows in map(np.concatenate, (background, (trained, test))):
        assert len(set(rows)) == len(rows)


def test_a_rotation_keeps_standardised_distances():
    X = np.random.default_rng(0).normal([5, 0, 0], [100, 1, 0.1], (500, 3))
    turned, standard = rotated(X, X, np.random.default_rng(1)), (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(np.linalg.norm(turned, axis=1), np.linalg.norm(standard, axis=1))
    assert np.abs(turned - standard).mean() > 0.3


def test_curves_too_good_to_measure_raise_the_median():
    curves = [[1.0] * 200, [2.0] * 200, [None] * 200]
    assert Band.of(curves, test_rows=10**8).median[-1] == 2
    assert np.isnan(Band.of([*curves, curves[2]], test_rows=10**8).median).all()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("inject = 1900", "2,000 signal rows are in the window, but 1,900 to train + 500 to test = 2,400"),
        ("[scan]\ndata = [1001]", "4,000 background rows are in the window, but 1,001 data + 1,500 template"),
        ("injekt = 5", "'injekt' is unknown; did you mean 'inject'"),
        ('inject = "many"', "inject = 'many' is not valid"),
        ("inject = 1\ns_over_sqrt_b = 1", "keep one"),
        ('features = "label"', "the truth"),
        ('features = "nothing"', "nothing"),
        ('classifier = "xgboost"', "no classifier 'xgboost'"),
        ("parameters.depth = 3", "'depth' is not a setting"),
        ("parameters.max_bins = 1", "max_bins"),
        ("[scan]\nnoise = 3", "needs a list"),
        (f"[scan]\nnoise = {[*range(50)]}\ninject = {[*range(50)]}", "limit of 2,000 points"),
        ('[plot]\nx = "features"', "must be a number"),
        ('signal = "other"', "needs a table 'other'"),
        ("[scan]\nrows = [200, 400]", "svm-toy"),
        ("[scan]\nparameters = [{ max_bins = 16 }]", "one by one"),
        ("inject = 1,5", "not valid TOML"),
    ],
    ids=lambda text: text[:25],
)
def test_a_bad_config_gets_one_line(cli, more, cause):
    assert cause in cli.refuses("study", config(more), "--output", "out")


def test_series_without_labels_stay_apart(cli):
    series = "".join(f"[[series]]\nclassifier = 'tmva-bdt'\nnoise = {noise}\n" for noise in (1, 5))
    path = config(f"parameters.n_trees = 3\n{series}[scan]\ninject = [100, 200]\n[plot]\nx = 'inject'")
    lines = hepad.plot.sic(hepad.study(path, jobs=1)).axes[0].lines
    assert [line.get_label() for line in lines] == ["noise = 1", "noise = 5"]
    assert "did you mean 'members'" in cli.refuses("study", path, "--dry-run", "--set", "nn.membrs=5")


def test_a_series_that_continues_a_scan_needs_no_label(cli):
    path = config("inject = 200\n[[series]]\nscan.noise = [0]\n[[series]]\nmembers = 3\nscan.noise = [2]")
    assert [point.label for point in hepad.study(path, jobs=1).points] == ["", ""]


def test_a_config_as_windows_saves_it(cli):
    path = config('inject = 200\nclassifier = "HGBDT"\nmode = "IAD"')
    Path("saved.toml").write_bytes(b"\xef\xbb\xbf" + Path(path).read_bytes().replace(b"\n", b"\r\n"))
    assert sics(hepad.study("saved.toml", jobs=1)) == sics(hepad.study(config("inject = 200"), jobs=1))


def test_a_title_stays_text_and_a_foreign_file_stays(cli):
    cli("study", config("inject = 200"), "--output", "out", "--jobs", 1, "--title", r"$\oops{ 5$")
    Path("out/study.json").write_text(json.dumps({"mine": 1}))
    assert "--force" in cli.refuses("study", "study.toml", "--output", "out")


def test_a_change_may_count_the_signal_the_other_way(cli):
    (point,) = hepad.study(config("[scan]\ninject = [100, 200]"), settings={"s_over_sqrt_b": 3}, jobs=1).points
    assert point.sizes["signal"] == round(3 * 1000**0.5)


def test_the_toy_refuses_what_it_would_ignore(cli):
    Path("toy.toml").write_text("[settings]\nmode = 'svm-toy'\n[plot]\nx = 'rows'")
    assert "'noise' has no effect" in cli.refuses("study", "toy.toml", "--dry-run", "--set", "noise=3")
    assert "leave out the scheduler" in cli.refuses("study", "toy.toml", "--output", "out", "--scheduler", "unused")
