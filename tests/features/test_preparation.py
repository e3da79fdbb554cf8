"""`cut=` and `define=` in every command that reads rows, luminosity masks, and events that come twice."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, assert_same_columns, write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning
from hepad.features.preparation import Preparation
from hepad.io.root import RootSource
from hepad.pipelines.repeats import IDENTITY, Repeats

TRAIN = ("--members", 1, "--no-window")


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    """The columns of pairs.root, a table of pairs of muons."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    columns = {"run": rng.integers(100, 104, 600), "luminosityBlock": rng.integers(1, 9, 600), "event": np.arange(600)}
    columns |= {name: rng.exponential(20, 600) for name in ("pt1", "pt2", "M")}
    write_tree("pairs.root", columns := columns | {name: rng.choice([-1, 1], 600) for name in ("Q1", "Q2")})
    return columns


def test_read_table_cuts_and_defines_from_the_needed_branches_alone(pairs, monkeypatch):
    asked, read = set(), RootSource._read
    monkeypatch.setattr(RootSource, "_read", lambda self, names, *rows: asked.update(names) or read(self, names, *rows))
    define = ["m = 2*M", "ratio = m / pt1"]  # names that differ only in case stay apart
    table = hepad.read_table("pairs.root", columns=["M", "ratio"], cut=["Q1 != Q2", "ratio > 1"], define=define)
    ratio = 2 * pairs["M"] / pairs["pt1"]
    kept = (pairs["Q1"] != pairs["Q2"]) & (ratio > 1)
    assert_same_columns(table, ak.Array({"M": pairs["M"][kept], "ratio": ratio[kept]}))
    assert asked == {"M", "pt1", "Q1", "Q2"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cut": "ptt1 > 3"}, "pairs.root: it has no column 'ptt1', which 'ptt1 > 3' reads; did you mean 'pt1'"),
        ({"cut": "HLT_Mu50"}, r"Alt\$\(HLT_Mu50, 0\)"),
        ({"define": "pt1 = 2*pt1"}, "has a column 'pt1' already"),
        ({"define": ["a = b", "b = a"]}, "no column 'b'"),
        ({"define": "pt1 == 2"}, "NAME=EXPRESSION"),
        ({"define": ["a=1", "a=2"]}, "defined twice"),
        ({"define": {"pi": "3"}}, "cannot name a column"),
        ({"define": {f"x{k}": "1" for k in range(101)}}, "the limit is 100"),
        ({"cut": np.ones(600, bool)}, "takes text"),
        ({"cut": "absent.json"}, "absent.json: No such file"),
    ],
)
def test_faults_are_named(pairs, keywords, message):
    with pytest.raises(HepadError, match=message):
        hepad.read_table("pairs.root", **keywords)


def test_a_trigger_that_a_file_lacks_is_said(pairs):
    with pytest.warns(HepadWarning, match="no column 'HLT_New', so Alt"):
        table = hepad.read_table("pairs.root", cut="Alt$(HLT_New, 0) || Q1 > 0")
    assert len(table) == np.sum(pairs["Q1"] > 0)


@given(
    st.dictionaries(
        st.integers(1, 5),
        st.lists(st.lists(st.integers(1, 9), min_size=2, max_size=2).map(sorted), min_size=1),
        min_size=1,
    )
)
def test_a_luminosity_mask_includes_both_ends(tmp_path_factory, good):
    (path := tmp_path_factory.mktemp("mask") / "golden.json").write_text(json.dumps(good), encoding="utf-8-sig")
    run, block = (axis.ravel() for axis in np.mgrid[0:7, 0:11])
    expected = [any(a <= b <= z for a, z in good.get(r, [])) for r, b in zip(run, block, strict=True)]
    assert Preparation.of(path).cuts[0].passes({"run": run, "luminosityBlock": block}, len(run)).tolist() == expected


def test_a_luminosity_mask_spares_simulation_and_refuses_other_files(pairs):
    Path("golden.json").write_text('{"101": [[2, 4]]}')
    expected = (pairs["run"] == 101) & np.isin(pairs["luminosityBlock"], (2, 3, 4))
    assert hepad.read_table("pairs.root", cut="golden.json").event.tolist() == np.flatnonzero(expected).tolist()
    write_tree("simulated.root", pairs | {"run": np.ones(600, int), "genWeight": np.ones(600)})
    with pytest.warns(HepadWarning, match="it is simulation"):
        assert len(hepad.read_table("simulated.root", cut="golden.json")) == 600
    for text in ('{"101": [2, 4]}', '{"101": [[4, 2]]}', '{"qcd": ["a.root"]}', "{}", "[", '{"101": [[1.5, 2]]}'):
        Path("golden.json").write_text(text)
        with pytest.raises(HepadError, match=r"golden\.json: .*luminosity mask"):
            hepad.read_table("pairs.root", cut="golden.json")


def test_features_cut_before_and_after_clustering(cli, rows, features):
    write_rows("events.h5", rows)
    words = ["--define", "balance=light_pt/heavy_pt", "--cut", "balance > 1", "--cut", "light_tau21_b1 < 0.7"]
    words += ["--cut", "entry % 2 == 0", "--n", "1-2", "--beta", 1, "--select", "sr", "--window", 2000, 3500]
    result = cli.json("features", "--input", "events.h5", "--output", "out.root", *words)
    balance = ak.to_numpy(features.light_pt / features.heavy_pt)
    masks = [balance > 1, features.light_tau2_b1 / features.light_tau1_b1 < 0.7, np.arange(60) % 2 == 0]
    masks = np.logical_and.accumulate([*masks, features.selected, (features.mjj > 2000) & (features.mjj < 3500)])
    assert [step["events"] for step in result["cutflow"].values()] == [60, 60, *masks.sum(axis=1)]
    assert list(result["cutflow"])[2:4] == ["balance > 1", "light_tau21_b1 < 0.7"]
    assert result["settings"]["define"] == {"balance": "light_pt/heavy_pt"}
    table = hepad.read_table("out.root")
    assert table.entry.tolist() == np.flatnonzero(masks[-1]).tolist() != []
    np.testing.assert_allclose(table.balance, balance[masks[-1]], rtol=1e-6)
    assert "did you mean 'delta_eta'" in cli.refuses("features", "--input", "events.h5", "--cut", "deltaeta < 1")


def test_definitions_and_cuts_travel_with_a_model(cli, labelled, rows):
    for name, part in (("signal", labelled[labelled.label == 1][::4]), ("qcd", labelled[labelled.label == 0][::4])):
        ak.to_parquet(part, f"{name}.parquet")
    words = ["--define", "r=light_tau2_b1/light_mass", "--define", "x=log(r)", "--cut", "heavy_mass > 150"]
    words += ["--data", "signal.parquet", "--template", "qcd.parquet", "--features", "x,heavy_mass", *TRAIN]
    record = cli.json("train", *words, "--output", "model.hepad")
    assert record["template"]["cutflow"]["heavy_mass > 150"]["events"] == record["template"]["rows"] < 1000

    model, unseen = hepad.load_model("model.hepad"), labelled[1::4]
    by_hand = {"x": np.log(ak.to_numpy(unseen.light_tau2_b1).astype(float) / unseen.light_mass.to_numpy())}
    expected = model.score(by_hand | {"heavy_mass": unseen.heavy_mass})
    assert expected.std() > 0.1
    np.testing.assert_array_equal(model.score(unseen), expected)

    ak.to_parquet(ak.with_field(unseen, unseen.light_mass * 2, "light_mass_up"), "unseen.parquet")
    score = ("score", "--model", "model.hepad", "--force", "--output", "scores.root", "--input")
    assert "rows fail the cuts" in cli(*score, "unseen.parquet", "--variations", "up").err
    scores = hepad.read_table("scores.root")
    np.testing.assert_allclose(scores.score, expected, rtol=1e-6)
    np.testing.assert_allclose(scores.score_up, model.score(ak.with_field(unseen, unseen.light_mass * 2, "light_mass")))
    assert scores.passes_cuts.tolist() == (unseen.heavy_mass > 150).tolist()
    assert "fail" not in cli(*score, "unseen.parquet", "--cut", "heavy_mass>150").err
    assert hepad.read_table("scores.root").entry.tolist() == np.flatnonzero(unseen.heavy_mass > 150).tolist()
    assert "its 'r' is defined as '1', but" in cli.refuses(*score, "unseen.parquet", "--define", "r=1")

    cli("features", "--input", write_rows("events.h5", rows[:20]), "--output", "made.root", "--n", 2, "--beta", 1)
    cli(*score, "made.root", "--cut", "delta_eta < 1")
    from_table = hepad.read_table("scores.root")
    cli(*score, "events.h5", "--cut", "delta_eta < 1")
    assert_same_columns(hepad.read_table("scores.root"), from_table, ["entry", "score", "passes_cuts"])
    assert 0 < len(from_table) < 20


def test_a_cut_follows_a_variation(cli, model_file, labelled):
    table = labelled[1::2]
    ak.to_parquet(ak.with_field(table, table.light_mass * 1.2, "light_mass_up"), "table.parquet")
    cli(
        "score",
        "--model",
        model_file,
        "--input",
        "table.parquet",
        "--output",
        "s.root",
        "--variations",
        "up",
        "--cut",
        "light_mass > 100",
    )
    scores = hepad.read_table("s.root")
    assert scores.entry[scores.selected].tolist() == np.flatnonzero(table.light_mass > 100).tolist()
    assert scores.entry[scores.selected_up].tolist() == np.flatnonzero(table.light_mass * 1.2 > 100).tolist()


@pytest.mark.slow
def test_the_other_commands_cut(cli, labelled):
    path, kept = DATA / "all_taus.parquet", labelled[labelled.light_mass * 2 > 150]
    words = ("--define", "twice=2*light_mass", "--cut", "twice > 150")
    assert sum(cli.json("inspect", path, *words)["labels"].values()) == len(kept)
    cli("split", "--input", path, "--inject", 50, "--output", "parts", *words)
    parts = hepad.read_table("parts/*.root")
    assert sorted(parts.twice.tolist()) == sorted((2 * kept.light_mass).tolist())
    result = cli.json("evaluate", "--input", path, "--column", "twice", *words)
    assert result["auc"] == hepad.sic_curve(kept.light_mass[kept.label == 1], kept.light_mass[kept.label == 0]).auc
    assert "no row is left after the cut 'mjj < 0'" in cli.refuses(
        "split", "--input", path, "--inject", 0, "--output", "none", "--cut", "mjj < 0"
    )

    settings = "data = 2000\ntemplate = 1000\ntest = 1000\ninject = 10\ntest_signal = 100\nrepeats = 1\nmembers = 1"
    Path("study.toml").write_text(f'[tables]\nbackground = "{path}"\nsignal = "{path}"\n[settings]\n{settings}')
    assert f"{np.sum(kept.label == 0):,} background rows" in cli.refuses("study", "study.toml", "--dry-run", *words)


def test_events_that_come_twice_are_written_once(cli, events):
    def write(name, rows, numbers):
        ids = {"run": np.full(len(numbers), 7), "luminosityBlock": numbers // 9, "event": numbers}
        return write_tree(name, ids | {"part": events[rows]})

    # The third file reuses ids for other events, as simulation does.
    files = write("a.root", slice(0, 10), np.arange(10)), write("b.root", slice(6, 16), np.arange(6, 16))
    files += (write("c.root", slice(20, 25), np.arange(5)),)
    for select in ("all", "trigger"):
        words = ("--input", *files, "--output", f"{select}.root", "--n", 1, "--select", select, "--jobs", 1)
        assert "b.root: 4 events have come before" in cli("features", *words).err
        assert hepad.read_table(f"{select}.root").event.tolist() == [*range(16), *range(5)]
        with uproot.open(f"{select}.root") as file:
            steps = dict(zip(file["cutflow"].axis().labels(), file["cutflow"].values(), strict=True))
        assert (steps["all"], steps["not a repeat"], steps["trigger"]) == (25, 21, 21 if select == "all" else 25)


@given(st.lists(st.lists(st.integers(0, 30), max_size=12), max_size=12))
def test_repeats_are_found_across_any_chunks(chunks):
    repeats, kept = Repeats(), []
    for chunk in chunks:
        kept += repeats.without({IDENTITY: np.array(chunk, np.uint64)}, "file")[IDENTITY].tolist()
    keys = [key for chunk in chunks for key in chunk]
    assert kept == [key for place, key in enumerate(keys) if not key or key not in keys[:place]]
    assert repeats.count == len(keys) - len(kept)
